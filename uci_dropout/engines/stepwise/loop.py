"""Optimizers that run in Python, and ask an engine for one step's loss and gradient at a time."""

from collections.abc import Callable

import numpy as np

from uci_dropout.engines.contract import FitSpec, History, Objective, Tick, TrainedWeights

STEPS_PER_CHECK = 50


def run_steps(
    fit: FitSpec,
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
