"""Training a network with a swarm: each particle is one set of its weights.

All particles meet the same batch and masks. Whatever a step compares, the best particle or the
last cloud, is evaluated on that batch too.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from uci_dropout._base.seeds import Stream, generator
from uci_dropout.engines.contract import Objective, Tick, TrainedWeights, Training
from uci_dropout.engines.stepwise.loop import Parameters, run_steps
from uci_dropout.errors import require_choice, require_positive, require_whole
from uci_dropout.swarm.directions import DIRECTIONS, FORCES, Cloud
from uci_dropout.swarm.motion import Motion, has_diverged, variance
from uci_dropout.swarm.schemes import Survey

# Chosen on data outside the benchmark; see docs/swarm.md.
_WITH_GRADIENTS = {
    "particles": 8,
    "scheme": "euler_adaptive",
    "lr": 0.02,
    "restart": 50,
    "spread": 0.05,
}
DEFAULTS: dict[str, dict[str, Any]] = {
    "gradient": _WITH_GRADIENTS,
    "gradient_descent": _WITH_GRADIENTS,
    "gradient_free": {"particles": 32, "scheme": "euler", "lr": 0.1, "restart": 4, "spread": 0.03},
}


@dataclass(frozen=True)
class Swarm:
    motion: Motion
    particles: int
    spread: float  # the deviation of each weight across a new cloud
    restart: int  # steps after which the scheme starts again

    @classmethod
    def of(cls, options: Mapping[str, Any], has_gradient: bool = True) -> "Swarm":
        method = options.get("method", "gradient" if has_gradient else "gradient_free")
        chosen = DEFAULTS[require_choice("swarm method", method, DIRECTIONS)] | dict(options)
        for name in chosen:
            require_choice("swarm option", name, ["method", *DEFAULTS[method], *FORCES["gradient"]])
        coefficients = {name: chosen[name] for name in FORCES["gradient"] if name in chosen}
        motion = Motion(method, chosen["scheme"], chosen["lr"], coefficients)
        return cls(
            motion,
            require_whole("particles", chosen["particles"], 2 if motion.interacts else 1, 10_000),
            require_positive("spread", chosen["spread"]),
            require_whole("restart", chosen["restart"], 1, 10**9),
        )


def train(
    fit: Training, parameters: Parameters, objective: Objective, tick: Tick
) -> TrainedWeights:
    swarm = Swarm.of(fit.optimizer.options, parameters.has_gradient)
    # One BLAS thread: joblib fills the other cores.
    with threadpool_limits(1), np.errstate(all="ignore"):
        return _train(fit, parameters, swarm, objective, tick)


def _train(
    fit: Training, parameters: Parameters, swarm: Swarm, objective: Objective, tick: Tick
) -> TrainedWeights:
    motion, random = swarm.motion, generator(fit.seed, Stream.NOISE)

    def scatter(centre: np.ndarray) -> np.ndarray:
        offsets = swarm.spread * random.standard_normal((swarm.particles, len(centre)), np.float32)
        return centre + offsets - offsets.mean(0)

    def survey(x: np.ndarray, epoch: int) -> Survey:
        values, gradients = objective.evaluate(x, motion.needs_gradients)
        return motion.survey(Cloud(x, values, gradients, x[values.argmin()]), epoch)

    x = last = scatter(parameters.theta)
    start, scheme = variance(x), motion.new_scheme()

    def take_step(step: int, factor: float) -> float:
        nonlocal x, last, scheme
        epoch, before = step // fit.batches, None
        if step % swarm.restart:
            before = partial(survey, last, epoch)
        else:
            scheme = motion.new_scheme()
            # Values alone only move a cloud within the few dimensions that it spans.
            x = x if motion.needs_gradients else scatter(x.mean(0))
        now = survey(x, epoch)
        last, x = x, scheme.move(x, now, before, factor)
        return now.values.mean()

    def weights() -> np.ndarray:
        return parameters.finish(x)

    return run_steps(fit, objective, take_step, weights, tick, lambda: has_diverged(x, start))
