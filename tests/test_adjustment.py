"""The compiled last steps of a prediction, against `Mixture` and plain NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uci_dropout.distributions.adjusted import UNBOUNDED
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.own_data.adjustment import NO_ALLOWANCES, Adjustment, Allowance, Taming, stacked

ROWS, UNITS = 5, (100.0, 3.0)
UNTAMED = Taming()


def components(seed, count):
    random, shape = np.random.default_rng(seed), (ROWS, count)
    parts = random.normal(0, 2, shape), random.lognormal(0, 1, shape)
    return np.array([*parts, random.dirichlet(np.ones(count), ROWS)], np.float32)


def adjusted(parts, allowances=NO_ALLOWANCES, taming=UNTAMED, plateaus=UNBOUNDED, bounds=UNBOUNDED):
    return Adjustment(taming, 1.5, plateaus, bounds)(Mixture(*parts, *UNITS), allowances)


@given(st.integers(0, 999), st.integers(1, 70), st.sampled_from(["own", "rows", "passes", "one"]))
def test_a_familiar_row_has_its_mixtures_moments(seed, count, kind):
    means, scales, weights = components(seed, count)
    shared = {"own": scales, "rows": scales[:, :1], "passes": scales[:1], "one": scales[:1, :1]}
    parts = means, shared[kind], weights if kind == "own" else None
    found, plain = adjusted(parts), Mixture(*parts, *UNITS)
    np.testing.assert_allclose(found.mean(), plain.mean(), rtol=1e-6)
    np.testing.assert_allclose(found.std(), 1.5 * plain.std(), rtol=1e-5)
    np.testing.assert_allclose(
        found.model_std() ** 2 + found.noise_std() ** 2, found.std() ** 2, 1e-5
    )


@pytest.mark.parametrize("as_array", [np.array, np.asfortranarray, torch.tensor])
def test_a_far_row_keeps_its_means_but_not_its_scales(as_array):
    means, scales, weights = parts = components(0, 12)
    is_far = np.arange(ROWS) % 2 == 1
    found = adjusted(as_array(parts), stacked(Allowance(is_far)), Taming(-1, 0.5, 0.7, 2))
    held = np.where(is_far[:, None], means, means.clip(-1, 0.5))
    plain = Mixture(held, scales.clip(0.7, 2), weights, *UNITS)
    np.testing.assert_allclose([found.centre, found.spread], [plain.mean(), plain.std()], 1e-5)
    np.testing.assert_allclose(found.base.quantiles([0.1]), plain.quantiles([0.1]), 1e-6)


def test_unknown_cells_trends_and_plateaus_each_widen_a_row():
    parts = np.zeros((ROWS, 1)), np.ones((1, 1)), None  # so 100 ± 3, stretched to 4.5
    nan = np.nan
    allowance = Allowance(
        factor=np.array([2, 1, 1, 1, 1]),
        trend=np.array([0, 6, 0, 0, 0]),
        mean=np.array([nan, nan, 95, 122.0, 80]),
        deviation=np.array([nan, nan, 4, 10 / 3, 40]),
    )
    found = adjusted(parts, stacked(allowance), plateaus=(-np.inf, 110), bounds=(90, 190))
    np.testing.assert_allclose(found.mean(), [100, 100, 95, 110, 90])
    np.testing.assert_allclose(found.std(), [9, 7.5, 6, 13, 50])


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("plateaus", [UNBOUNDED, (0, 200)])
def test_a_mean_that_is_not_finite_shows_in_the_stretch(wild, plateaus):
    parts = components(0, 4)
    parts[0, 3, 1] = wild
    found = adjusted(parts, plateaus=plateaus, bounds=(0, 200))
    assert np.flatnonzero(~np.isfinite(found.stretch)).tolist() == [3]


def test_a_mean_keeps_no_other_array_alive():
    found = adjusted(components(0, 4))
    assert found.mean().base is found.std().base is None
