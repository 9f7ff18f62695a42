"""Both CPU engines against autograd, on their own batches and masks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from helpers import (
    ByFormula,
    flat,
    fused_steps,
    initial_parameters,
    make_fit,
    plain_forward,
    plain_loss,
    plain_training,
    stacked_steps,
)
from hypothesis import example, given
from hypothesis import strategies as st

from uci_dropout.engines.contract import MixtureMember, Optimizer, ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.cpu.sampling import draw_keep
from uci_dropout.engines.likelihoods import mixture_parts
from uci_dropout.engines.network import Network
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.engines.torch.stack import Stack
from uci_dropout.engines.torch.stepper import Stepper
from uci_dropout.rules import RULES

ENGINES = {"fused": (FusedEngine(), fused_steps), "torch": (TorchEngine(), stacked_steps)}


@st.composite
def fits(draw):
    is_mixture = draw(st.booleans())
    hidden = draw(st.lists(st.integers(1, 70), min_size=1, max_size=3))
    outputs = draw(st.integers(1, 3)) * (3 if is_mixture else 1)
    return make_fit(
        (draw(st.integers(1, 37)), *hidden, outputs),
        rows=draw(st.integers(1, 400)),
        batch_size=draw(st.sampled_from([7, 16, 100, 128, 129, 300])),
        rates=draw(st.tuples(*[st.sampled_from([0, 0.005, 0.1, 0.5])] * 2)),
        activation=draw(st.sampled_from(["relu", "relu", "silu", "step"])),
        seed=draw(st.integers(0, 1000)),
        scale_floor=0.05 if is_mixture else None,
        weigh_by_scale=draw(st.booleans()),
    )


@pytest.mark.parametrize("name", ENGINES)
@given(fit=fits())
@example(fit=make_fit((13, 50, 1), rows=364, batch_size=128))
@example(fit=make_fit((1, 1, 1), rows=3, batch_size=1))
@example(fit=make_fit((5, 5, 6), rows=3, batch_size=1))
@example(fit=make_fit((70, 150, 81, 1), rows=37, batch_size=16))
@example(fit=make_fit((9, 64, 64, 9), rows=200, activation="silu", scale_floor=1e-3))
@example(fit=make_fit((9, 20, 6), scale_floor=1e-3, weigh_by_scale=False))
def test_loss_and_gradient_match_autograd(name, fit):
    objective = ENGINES[name][0].objective(fit)
    for number, step in zip(range(fit.batches + 1), ENGINES[name][1](fit), strict=False):
        parameters = initial_parameters(fit)
        expected = plain_loss(fit, parameters, step)
        gradient = flat(torch.autograd.grad(expected, parameters))
        objective.start_step(number)
        losses, gradients = objective.evaluate(fit.network.initial_weights(fit.seed)[None], True)
        assert losses[0] == pytest.approx(expected.item(), rel=1e-4)
        np.testing.assert_allclose(gradients[0], gradient, atol=1e-4 * np.abs(gradient).max())


@pytest.mark.parametrize("name", ENGINES)
@given(fit=fits())
def test_several_adam_steps_match_autograd(name, fit):
    engine, steps = ENGINES[name]
    # Adam would turn a gradient that is 0 but for rounding into a full step; eps damps that.
    fit = replace(fit, optimizer=Optimizer(options={"eps": 1e-4}))
    weights, losses = plain_training(fit, steps(fit), partial(ByFormula, "adam", eps=1e-4))
    (trained,) = engine.train([fit], ignore)
    np.testing.assert_allclose(trained.weights, weights, atol=5e-5)
    np.testing.assert_allclose(trained.losses, losses, rtol=1e-3)


@given(fit=fits(), passes=st.sampled_from([1, 17, 200]))
@example(fit=make_fit((3, 20, 1), rows=700), passes=170)
def test_fused_passes_match_a_plain_forward(fit, passes):
    network, theta = fit.network, fit.network.initial_weights(fit.seed) + np.float32(0.01)
    keep = [mask[:, None] for mask in draw_keep(network, passes, fit.seed)]
    parameters = network.tensors(torch.tensor(theta, dtype=torch.float64))
    expected = plain_forward(network, parameters, fit.x, keep).permute(2, 1, 0).numpy()
    found = np.concatenate(list(FusedEngine().sampler(network, theta, passes, fit.seed)(fit.x)), 1)
    close = np.isclose(np.sort(found), np.sort(expected), atol=1e-4 * np.abs(expected).max())
    assert close.mean() > (0.99 if network.activation == "step" else 1 - 1e-12)


@pytest.mark.parametrize("name", ENGINES)
@given(first=fits(), second=fits(), passes=st.integers(1, 5))
@example(first=make_fit((3, 20, 6), rows=700), second=make_fit((9, 4, 5, 3), rows=700), passes=3)
def test_an_ensembles_components_are_those_of_its_members_passes(name, first, second, passes):
    engine, floor, rows = ENGINES[name][0], 0.3, min(len(first.x), len(second.x))
    views, members, expected = [first.x[:rows], second.x[:rows]], [], []
    for view, fit in ((1, second), (0, first), (1, second)):
        network = replace(
            fit.network,
            sizes=(*fit.network.sizes[:-1], 6),
            activation=fit.network.activation.replace("step", "silu"),
        )
        seed, noise = (len(members),), 0.2 + len(members)
        weights = network.initial_weights(seed) + np.float32(0.01)
        members.append(MixtureMember(network, weights, passes, seed, noise, view))
        outputs = np.concatenate(
            list(engine.sampler(network, weights, passes, seed)(views[view])), 1
        )
        means, scales, shares = mixture_parts(outputs.transpose(1, 2, 0), floor)
        expected.append([means, (noise * scales).clip(min=floor), shares / passes / 3])
    expected = np.concatenate(expected, axis=2).reshape(3, rows, -1)
    found = np.concatenate(list(engine.mixture_sampler(members, floor)(views)), axis=1)
    np.testing.assert_allclose(np.sort(found), np.sort(expected), rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(found.prod(0).sum(1), expected.prod(0).sum(1), rtol=2e-3, atol=1e-3)


def test_both_engines_sample_one_distribution():
    fit = make_fit((4, 30, 20, 1), rows=5)
    arguments = fit.network, fit.network.initial_weights((0,)), 40_000, (0,)
    fused, stacked = (next(engine.sampler(*arguments)(fit.x))[0] for engine, _ in ENGINES.values())
    assert (np.abs(fused.mean(1) - stacked.mean(1)) < 4 * fused.std(1) * (2 / 40_000) ** 0.5).all()
    np.testing.assert_allclose(fused.std(1), stacked.std(1), rtol=0.03)


def test_a_rows_passes_do_not_depend_on_its_neighbours():
    fit = make_fit(rows=150)
    sample = FusedEngine().sampler(fit.network, fit.network.initial_weights((0,)), 5000, (0,))
    together = np.concatenate(list(sample(fit.x)), 1)
    for row in (0, 70, 149):
        np.testing.assert_array_equal(next(sample(fit.x[[row]]))[:, 0], together[:, row])


@given(first=fits(), second=fits())
@example(first=make_fit((70, 150, 81, 1)), second=make_fit((1, 1, 1), activation="silu"))
def test_a_fused_ensemble_gives_a_lone_row_what_it_gives_it_among_others(first, second):
    members, views = [], []
    for view, fit in enumerate((first, second)):
        network = replace(fit.network, sizes=(*fit.network.sizes[:-1], 9))
        weights = network.initial_weights(fit.seed) + np.float32(0.01)
        members.append(MixtureMember(network, weights, 2, fit.seed, 1.0, view))
        views.append(np.resize(fit.x, (65, network.sizes[0])))  # the last goes through alone
    sample = FusedEngine().mixture_sampler(members, 0.1)
    forwards, backwards = next(sample(views)), next(sample([x[::-1] for x in views]))
    np.testing.assert_array_equal(forwards, backwards[:, ::-1])
    np.testing.assert_array_equal(next(sample([x[7:8] for x in views])), forwards[:, 7:8])


def test_a_stack_trains_each_network_as_if_alone():
    options = [{"lr": 1e-3, "eta": 0.1}, {"lr": 1e-2, "eta": 0.5}, {"lr": 1e-3, "eta": 1.0}]
    fits = [
        make_fit(seed=seed, rates=(0.1 * seed, 0.05), optimizer=Optimizer(RULES["adams"], each))
        for seed, each in enumerate(options)
    ]
    for fit, stacked in zip(fits, TorchEngine().train(fits, ignore), strict=True):
        (alone,) = TorchEngine().train([fit], ignore)
        np.testing.assert_allclose(stacked.weights, alone.weights, atol=1e-4)


@pytest.mark.parametrize("name", ENGINES)
def test_divergence_is_reported_and_all_steps_are_counted(name):
    fit = make_fit(epochs=30, optimizer=Optimizer(RULES["sgd"], {"lr": 1e6}))
    ticks = []
    (trained,) = ENGINES[name][0].train([fit], ticks.append)
    assert trained.diverged
    assert sum(ticks) == fit.steps


def test_dead_units_leave_no_denormal_weights():
    fit = make_fit(epochs=20_000, rows=8, optimizer=Optimizer(RULES["sgd"], {"lr": 0.1}))
    fit = replace(fit, x=0 * fit.x, penalty=1.0)
    weights = np.abs(FusedEngine().train([fit], ignore)[0].weights)
    assert not ((weights > 0) & (weights < 1e-19)).any()


def test_initial_weights_are_glorot_uniform_with_zero_biases():
    network = Network((300, 200, 1), 0, 0)
    weights, biases, *_ = network.tensors(network.initial_weights((0,)))
    limit = (6 / 500) ** 0.5
    assert 0.999 * limit < np.abs(weights).max() <= limit
    assert weights.std() == pytest.approx(limit / 3**0.5, rel=0.01)
    assert not biases.any()


@pytest.mark.parametrize("rule", RULES)
def test_a_torch_step_stays_on_its_device_and_never_reads_it(rule):
    """Meta tensors hold no values: reading one, or mixing in a CPU tensor, raises."""
    fit = make_fit((5, 8, 6, 1), optimizer=Optimizer(RULES[rule]))
    stepper = Stepper(Stack([fit, replace(fit, seed=(1,))], "meta", 2**12))
    next(stepper.stack.segments())
    stepper.step()
    assert stepper.stack.theta.is_meta
    assert stepper.losses.is_meta


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("algorithm", [RULES["adam"], torch.optim.Adam])
def test_a_snapshot_is_what_a_shorter_training_ends_with(name, algorithm):
    start = np.linspace(-0.3, 0.3, make_fit().network.size, dtype=np.float32)
    fit = make_fit(epochs=4, optimizer=Optimizer(algorithm), initial_weights=start)
    fits = [replace(fit, snapshots=(3, 9)), replace(fit, epochs=1), replace(fit, epochs=3), fit]
    watched, *shorter, whole = (ENGINES[name][0].train([each], ignore)[0] for each in fits)
    np.testing.assert_array_equal(
        [each.weights for each in watched.snapshots], [each.weights for each in shorter]
    )
    np.testing.assert_array_equal(watched.weights, whole.weights)
    assert 0 < np.abs(watched.snapshots[0].weights - start).max() < 4e-3  # three steps of 0.001


@pytest.mark.parametrize("name", ENGINES)
@given(fit=fits())
def test_a_forward_pass_over_stacked_weights(name, fit):
    network = replace(fit.network, activation=fit.network.activation.replace("step", "relu"))
    weights = np.array([network.initial_weights((seed,)) + 0.01 for seed in range(3)])
    found = ENGINES[name][0].forward(network, weights, fit.x)
    plain = replace(network, input_dropout=0, hidden_dropout=0)
    for i, theta in enumerate(torch.tensor(weights, dtype=torch.float64)):
        expected = plain_forward(plain, network.tensors(theta), fit.x, [1] * 4).numpy().T
        np.testing.assert_allclose(found[..., i], expected, atol=1e-5 * np.abs(expected).max())


def test_a_million_passes_are_scored_a_few_rows_at_a_time():
    fit = make_fit((2, 3, 1), rows=20)
    blocks = FusedEngine().sampler(fit.network, fit.starting_weights(), 10**6, (0,))(fit.x)
    assert [block.shape for block in blocks] == [(1, 2, 10**6)] * 10
