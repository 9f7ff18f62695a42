"""How far to move along a direction.

An adaptive scheme compares this step with the last. It asks `before` for the last cloud's survey,
so that a network can redo that on the current batch, where the comparison is fair.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SMALLEST_STEP, LARGEST_STEP = 1e-5, 1.0
MOMENTUM_PERIOD = 100


class Survey(NamedTuple):
    values: np.ndarray
    uphill: np.ndarray


Before = Callable[[], Survey] | None  # None at the first step


class Euler:
    def __init__(self, step: float) -> None:
        self.step = step

    def move(self, x: np.ndarray, now: Survey, before: Before, factor: float = 1.0) -> np.ndarray:
        """`factor` is a learning-rate schedule's."""
        return x - factor * self.step * now.uphill


class EulerAdaptive(Euler):
    """The step is 0.4 of the distance over which the direction would change by its own size."""

    def move(self, x: np.ndarray, now: Survey, before: Before, factor: float = 1.0) -> np.ndarray:
        if before and (change := float(np.abs(now.uphill - before().uphill).sum())) > 0:
            step = 0.4 * self._taken * float(np.abs(now.uphill).sum()) / change
            self.step = min(max(step, SMALLEST_STEP), LARGEST_STEP)
        self._taken: float = factor * self.step
        return super().move(x, now, before, factor)


class Nesterov(Euler):
    def __init__(self, step: float) -> None:
        super().__init__(step)
        self._lambda = np.ones((1, 1), np.float32)  # from 0, as in mlswarm, the first step is lost
        self._landed: np.ndarray | None = None

    def move(self, x: np.ndarray, now: Survey, before: Before, factor: float = 1.0) -> np.ndarray:
        last = x if self._landed is None else self._landed
        self._landed = super().move(x, now, before, factor)
        earlier, self._lambda = self._lambda, (1 + np.sqrt(1 + 4 * self._lambda**2)) / 2
        return self._landed + (earlier - 1) / self._lambda * (self._landed - last)


class NesterovAdaptive(Nesterov):
    """A particle whose value rose loses its momentum, and all do every hundred steps."""

    _steps = 0

    def move(self, x: np.ndarray, now: Survey, before: Before, factor: float = 1.0) -> np.ndarray:
        if before:
            stopped = (now.values > before().values) | (self._steps % MOMENTUM_PERIOD == 0)
            self._lambda = np.where(stopped[:, None], 1, self._lambda)
        self._steps += 1
        return super().move(x, now, before, factor)


SCHEMES: dict[str, type[Euler]] = {
    "euler": Euler,
    "euler_adaptive": EulerAdaptive,
    "nesterov": Nesterov,
    "nesterov_adaptive": NesterovAdaptive,
}
