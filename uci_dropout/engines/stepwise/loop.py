"""Optimizers that run in Python, and ask an engine for one step's loss and gradient at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from uci_dropout.engines.contract import FitSpec, History, Objective, Tick, TrainedWeights, Training

STEPS_PER_CHECK = 50


class Parameters(NamedTuple):
    """What is being trained: one of our networks, or a user's module."""

    theta: np.ndarray  # at the start
    tensors: Callable[[np.ndarray], list[np.ndarray]]  # views of such a vector, shaped as in torch
    layers: Sequence[int]  # of each tensor
    finish: Callable[[np.ndarray], np.ndarray] = np.copy  # from theta to the weights that are kept
    has_gradient: bool = True

    @classmethod
    def of(cls, fit: FitSpec) -> "Parameters":
        def tensors(vector: np.ndarray) -> list[np.ndarray]:
            return [tensor.T for tensor in fit.network.tensors(vector)]

        has_gradient = fit.network.activation != "step"
        return cls(fit.starting_weights(), tensors, fit.network.layers, has_gradient=has_gradient)


def run_steps(
    fit: Training,
    objective: Objective,
    take_step: Callable[[int, float], float],
    weights: Callable[[], np.ndarray],
    tick: Tick,
    has_diverged: Callable[[], bool] = lambda: False,
) -> TrainedWeights:
    """`take_step` is given a step's number and its rate's multiplier, and returns its loss."""
    history = History(fit)
    for steps, factors in fit.segments(STEPS_PER_CHECK):
        losses = []
        for step, factor in zip(steps, factors.tolist(), strict=True):
            objective.start_step(step)
            losses.append(take_step(step, factor))
            tick(1)
        if not np.isfinite(losses[-1]) or has_diverged():
            tick(fit.steps - steps.stop)
            break
        history.record(steps, np.array(losses), weights)
    return history.result(weights())
