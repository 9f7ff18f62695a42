"""Learning-rate schedules, as a multiplier for each step. Each equals one of torch's schedulers."""

import math
from dataclasses import dataclass

import numpy as np

from uci_dropout.errors import require_choice, require_fraction

SCHEDULES = ("constant", "step", "exponential", "cosine", "one-cycle")


@dataclass(frozen=True)
class Schedule:
    name: str = "constant"
    warmup: float = 0.0  # the share of all steps over which the rate rises

    def __post_init__(self) -> None:
        require_choice("schedule", self.name, SCHEDULES)
        require_fraction("warmup", self.warmup)

    @property
    def is_constant(self) -> bool:
        return self == Schedule()

    def factors(self, steps: range, total: int) -> np.ndarray:
        """The multiplier at each of `steps`, counted from 0, in a run of `total` steps."""
        step = np.arange(steps.start, steps.stop, dtype=float)
        if self.name == "one-cycle":
            return _one_cycle(step, total, self.warmup or 0.3)
        rising = int(self.warmup * total)
        decayed = self._decay(np.maximum(step - rising, 0), total - rising)
        return np.where(step < rising, (step + 1) / (rising + 1), decayed)

    def _decay(self, step: np.ndarray, total: int) -> np.ndarray:
        if self.name == "step":
            return 0.1 ** (step // math.ceil(total / 3))
        if self.name == "exponential":
            return 0.01 ** (step / total)
        if self.name == "cosine":
            return _cosine(1, 0, step / total)
        return np.ones_like(step)


def _one_cycle(step: np.ndarray, total: int, rising_share: float) -> np.ndarray:
    first, last = 1 / 25, 1 / 25e4  # OneCycleLR's defaults
    peak = rising_share * total - 1
    rising = _cosine(first, 1, step / (peak or 1))
    return np.where(step < peak, rising, _cosine(1, last, (step - peak) / (total - 1 - peak)))


def _cosine(start: float, end: float, progress: np.ndarray) -> np.ndarray:
    return end + (start - end) * (1 + np.cos(np.pi * progress)) / 2
