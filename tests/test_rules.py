"""The contract: every built-in optimizer, on every engine, against an independent definition."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from helpers import ByFormula, by_torch, fused_steps, make_fit, plain_training, stacked_steps

from uci_dropout.engines.contract import Optimizer, ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.methods.sghmc import SCALE_ADAPTED
from uci_dropout.methods.vi import BAYES_BY_BACKPROP
from uci_dropout.portable import absolute, maximum
from uci_dropout.rules import RULES, Rule
from uci_dropout.rules.schedules import Schedule

TORCH = {
    "adamw": torch.optim.AdamW,
    "sgd": torch.optim.SGD,
    "rmsprop": torch.optim.RMSprop,
    "adagrad": torch.optim.Adagrad,
}
CASES = [
    *((name, {}) for name in RULES),
    ("adam", {"lr": 0.01, "betas": (0.8, 0.5), "eps": 0.01, "weight_decay": 0.1, "amsgrad": True}),
    ("adamw", {"lr": 0.01, "betas": (0.8, 0.5), "eps": 0.01, "weight_decay": 0.5, "amsgrad": True}),
    ("sgd", {"lr": 0.05, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("sgd", {"lr": 0.05, "momentum": 0.9, "nesterov": True}),
    (
        "rmsprop",
        {"alpha": 0.9, "eps": 0.01, "momentum": 0.5, "centered": True, "weight_decay": 0.1},
    ),
    ("adagrad", {"lr_decay": 0.2, "initial_accumulator_value": 0.1, "weight_decay": 0.1}),
    ("adams", {"eta": 2.0, "weight_decay": 0.5, "decoupled_weight_decay": True}),
    ("adamucb", {"eta": 0.5, "weight_decay": 0.1, "amsgrad": True, "betas": (0.8, 0.5)}),
    ("adamcb", {"eta": 0.5, "weight_decay": 0.1}),
]


@pytest.fixture(params=["fused", "torch", "triton"])
def engine_and_steps(request):
    if request.param == "triton":
        pytest.importorskip("triton")
        from uci_dropout.engines.gpu.engine import TritonEngine

        return TritonEngine("cpu"), stacked_steps
    return (
        (FusedEngine(), fused_steps) if request.param == "fused" else (TorchEngine(), stacked_steps)
    )


@pytest.mark.parametrize(("name", "options"), CASES)
def test_rule_follows_its_definition(engine_and_steps, name, options):
    engine, steps = engine_and_steps
    fit = make_fit(epochs=3, optimizer=Optimizer(RULES[name], options))
    definition = (
        by_torch(TORCH[name], **options) if name in TORCH else partial(ByFormula, name, **options)
    )
    weights, losses = plain_training(fit, steps(fit), definition)
    (trained,) = engine.train([fit], ignore)
    moved = np.abs(weights - fit.network.initial_weights(fit.seed)).max()
    np.testing.assert_allclose(trained.weights, weights, atol=2e-3 * moved)
    np.testing.assert_allclose(trained.losses, losses, rtol=1e-4)


def test_schedule_and_layer_scales_reach_the_rule(engine_and_steps):
    engine, steps = engine_and_steps
    fit = make_fit(optimizer=Optimizer(RULES["sgd"], {"lr": 0.05}, Schedule("cosine"), (0.25, 2.0)))

    def definition(parameters):
        groups = [{"params": parameters[:2], "lr": 0.0125}, {"params": parameters[2:], "lr": 0.1}]
        optimizer = torch.optim.SGD(groups)
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, fit.steps)
        return lambda loss, step: (optimizer.step(), scheduler.step())

    weights, _ = plain_training(fit, steps(fit), definition)
    np.testing.assert_allclose(engine.train([fit], ignore)[0].weights, weights, atol=1e-6)


@pytest.mark.parametrize("rule", [*RULES.values(), BAYES_BY_BACKPROP, SCALE_ADAPTED])
def test_only_adams_reads_its_noise(rule):
    assert rule.reads_noise({}) == (rule is RULES["adams"])


@pytest.mark.parametrize(
    "use", [lambda z: z, lambda z: 0 * z, lambda z: z > 0, absolute, partial(maximum, 1.0)]
)
def test_any_use_of_the_noise_is_seen(use):
    def coefficients(memory, options, lr, loss, noise):
        return memory, (lr, use(noise))

    assert replace(RULES["sgd"], coefficients=coefficients).reads_noise({})


def test_updating_tensors_together_changes_nothing(monkeypatch):
    fit = make_fit((5, 9, 7, 1), epochs=5)
    (one,) = FusedEngine().train([fit], ignore)
    monkeypatch.setattr(Rule, "reads_noise", lambda *_: True)
    (other,) = FusedEngine().train([fit], ignore)
    np.testing.assert_array_equal([one.weights, *one.state], [other.weights, *other.state])


def test_training_in_pieces_changes_nothing(monkeypatch):
    fit = make_fit(epochs=10, optimizer=Optimizer(RULES["adams"], schedule=Schedule("cosine")))
    whole = [engine.train([fit], ignore)[0] for engine in (FusedEngine(), TorchEngine())]
    monkeypatch.setattr("uci_dropout.engines.cpu.training.MOST_STEPS_PER_CALL", 7)
    monkeypatch.setattr("uci_dropout.engines.torch.stack.MOST_STEPS_PER_SEGMENT", 10)
    for engine, expected in zip((FusedEngine(), TorchEngine()), whole, strict=True):
        (trained,) = engine.train([fit], ignore)
        np.testing.assert_array_equal(trained.weights, expected.weights)
        np.testing.assert_allclose(trained.losses, expected.losses)


def scheduler_for(name, warmup, optimizer, total):
    kinds = torch.optim.lr_scheduler
    if name == "one-cycle":
        return kinds.OneCycleLR(
            optimizer, 1.0, total, pct_start=warmup or 0.3, cycle_momentum=False
        )
    rising = int(warmup * total)
    rest = total - rising
    main = {
        "constant": lambda: kinds.ConstantLR(optimizer, 1.0),
        "step": lambda: kinds.StepLR(optimizer, -(-rest // 3), 0.1),
        "exponential": lambda: kinds.ExponentialLR(optimizer, 0.01 ** (1 / rest)),
        "cosine": lambda: kinds.CosineAnnealingLR(optimizer, rest),
    }[name]
    if not rising:
        return main()
    return kinds.SequentialLR(
        optimizer, [kinds.LinearLR(optimizer, 1 / (rising + 1), 1, rising), main()], [rising]
    )


@pytest.mark.parametrize("total", [17, 200])
@pytest.mark.parametrize("warmup", [0, 0.15])
@pytest.mark.parametrize("name", ["constant", "step", "exponential", "cosine", "one-cycle"])
def test_schedules_match_torch(name, warmup, total):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    scheduler, expected = scheduler_for(name, warmup, optimizer, total), []
    for _ in range(total):
        expected.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    np.testing.assert_allclose(
        Schedule(name, warmup).factors(range(total), total), expected, rtol=1e-7
    )
