"""A distribution that is moved, stretched about its mean, and held within bounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uci_dropout.distributions.contract import Distribution

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
TAIL = 1e-4  # of probability, beyond which CRPS ignores a bound


@dataclass(eq=False)
class Adjusted(Distribution):
    """A draw is `centre + shift + stretch * (draw of base - centre)`, clipped to the bounds.

    What lies beyond a bound lands on it, so an interval can hold a target that is exactly there.
    The mean is clipped in the same way, since the networks were trained to predict it as it is.
    """

    base: Distribution
    centre: np.ndarray  # its mean
    spread: np.ndarray  # and its deviation
    shift: np.ndarray
    stretch: np.ndarray
    final_mean: np.ndarray  # after the adjustment, and within the bounds
    final_std: np.ndarray  # likewise
    bounds: Bounds = UNBOUNDED

    def __len__(self) -> int:
        return len(self.centre)

    def mean(self) -> np.ndarray:
        return self.final_mean.copy()  # a view would keep its neighbours in memory

    def std(self) -> np.ndarray:
        return self.final_std.copy()

    def model_std(self) -> np.ndarray:
        return self.final_std / self.spread * self.base.model_std()

    def noise_std(self) -> np.ndarray:
        return self.final_std / self.spread * self.base.noise_std()

    def log_density(self, y: np.ndarray) -> np.ndarray:
        inside = self.base.log_density(self._backward(y)) - np.log(self.stretch)
        return np.where((y < self.bounds[0]) | (y > self.bounds[1]), -np.inf, inside)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        inside = self.base.cdf(self._backward(y))
        return np.select([y < self.bounds[0], y >= self.bounds[1]], [0.0, 1.0], inside)

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        return self._forward(self.base.quantiles(levels))

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        return self._forward(self.base.sample(count, random))

    def one_pass(self, random: np.random.Generator) -> np.ndarray:
        return self._forward(self.base.one_pass(random)[:, None])[:, 0]

    def crps(self, y: np.ndarray) -> np.ndarray:
        """The integral of (CDF - step at y)^2, less its parts beyond the bounds."""
        inside = y.clip(*self.bounds)
        total = self.base.crps(self._backward(inside))
        nodes, weights = np.polynomial.legendre.leggauss(12)
        for side, bound in enumerate(self.bounds):
            if math.isfinite(bound):
                edge = self._backward(np.full(len(self), bound))
                end = self.base.quantiles([abs(side - TAIL)])[:, 0]
                half = (np.maximum if side else np.minimum)(end - edge, 0) / 2
                squares = [(self.base.cdf(edge + half * (1 + node)) - side) ** 2 for node in nodes]
                total -= np.abs(half) * (weights @ squares)
        return self.stretch * total + np.abs(y - inside)

    def _forward(self, values: np.ndarray) -> np.ndarray:
        centre = self.centre[:, None]
        moved = centre + self.shift[:, None] + self.stretch[:, None] * (values - centre)
        return moved.clip(*self.bounds)

    def _backward(self, y: np.ndarray) -> np.ndarray:
        return self.centre + (y - self.centre - self.shift) / self.stretch
