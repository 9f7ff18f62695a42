"""Masks and batches, statistically. Seeds are fixed, and bounds are about five deviations."""

from collections import Counter

import numpy as np
import pytest
import torch
from helpers import fused_steps, make_fit, stacked_steps
from scipy import stats

from uci_dropout._base.seeds import Stream
from uci_dropout.engines.cpu.randomness import new_generator
from uci_dropout.engines.cpu.sampling import _draw_masks, draw_keep
from uci_dropout.engines.network import Network
from uci_dropout.engines.torch.hashing import shuffled

each_engine = pytest.mark.parametrize("steps", [fused_steps, stacked_steps])


def deviations(dropped, rate):
    return abs(dropped.mean() - rate) / np.sqrt(rate * (1 - rate) / dropped.size)


@each_engine
@pytest.mark.parametrize("rate", [0.0003, 0.005, 0.05, 1 / 3, 0.5, 0.97])
def test_the_rate_is_unbiased(steps, rate):
    fit = make_fit((60, 70, 1), rows=200, batch_size=128, epochs=150, rates=(rate, rate / 2))
    inputs, hidden = (
        1 - np.vstack(layer) for layer in zip(*(step.keep for step in steps(fit)), strict=True)
    )
    assert deviations(inputs, rate) < 5
    assert deviations(hidden, rate / 2) < 5


@each_engine
def test_a_rate_of_zero_drops_nothing(steps):
    assert all(mask.all() for step in steps(make_fit(rates=(0, 0))) for mask in step.keep)


@each_engine
def test_masks_are_independent(steps):
    rate = 0.1
    fits = (
        make_fit((40, 40, 1), 128, 128, epochs=300, rates=(rate, rate), seed=seed)
        for seed in (0, 1)
    )
    dropped, other_seed = (
        1 - np.array([step.keep for step in steps(fit)], np.int8) for fit in fits
    )
    for axis in range(4):  # steps, layers, rows, units
        along = np.moveaxis(dropped, axis, 0)
        for lag in {1, 2, 8, 16, 32, 64} & set(range(len(along))):
            assert deviations(along[lag:] & along[:-lag], rate**2) < 6
        assert max(deviations(each, rate) for each in along) < 5
    assert deviations(dropped & other_seed, rate**2) < 5
    counts = np.bincount(np.minimum(dropped.sum(3).ravel(), 12))
    expected = np.r_[stats.binom.pmf(range(12), 40, rate), stats.binom.sf(11, 40, rate)]
    assert stats.chisquare(counts, expected * counts.sum()).pvalue > 1e-5


def test_a_tiny_rate_is_not_rounded_away():
    (keep, _) = draw_keep(Network((5000, 1, 1), 2e-6, 0), 20_000, (0,))
    assert abs(keep.size - np.count_nonzero(keep) - 200) < 5 * 200**0.5


def test_the_generator_is_numpys_sfc64():
    state = new_generator((0,), Stream.MASKS)
    theirs = np.random.SFC64()
    theirs.state = {**theirs.state, "state": {"state": state[:4, 3].copy()}}
    blocks = np.empty((1, 16), np.uint64)
    _draw_masks(state, np.uint64(2**63), blocks)  # a rate of one half drops on the first toss alone
    assert ~blocks[0, 3] == theirs.random_raw()


@each_engine
def test_each_epoch_is_a_new_order_of_all_rows(steps):
    fit = make_fit(rows=75, batch_size=32, epochs=5)
    batches = [step.rows for step in steps(fit)]
    assert [len(batch) for batch in batches[:3]] == [32, 32, 11]
    epochs = np.concatenate(batches).reshape(5, 75)
    assert (np.sort(epochs) == np.arange(75)).all()
    assert len(np.unique(epochs, axis=0)) == 5


def test_every_order_is_equally_likely():
    fused = [step.rows for step in fused_steps(make_fit(rows=4, epochs=6000))]
    keys, positions = torch.arange(6000, dtype=torch.int32), torch.arange(4, dtype=torch.int32)
    for orders in (fused, shuffled(keys[:, None], positions, 4).tolist()):
        counts = Counter(map(tuple, orders))
        assert len(counts) == 24
        assert stats.chisquare(list(counts.values())).pvalue > 1e-5


def test_the_stacked_engines_noise_is_standard_normal():
    noise = np.array([step.noise for step in stacked_steps(make_fit(rows=2, epochs=1500))])
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-5
    assert np.abs(np.corrcoef(noise.T) - np.eye(4)).max() < 5 / 1500**0.5
