"""The predictive distribution: for each row, a mixture of Gaussians. Every method is scored by it.

Its arrays are NumPy's or torch's, so that a GPU's samples are reduced where they are. What goes in
and comes out of its methods is NumPy float64, in the target's own units.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from array_api_compat import array_namespace, to_device

from uci_dropout.network import Array

GROUPS = 64  # components of a condensed mixture
ROOT_2PI = math.sqrt(2 * math.pi)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Component k of row i is `offset + unit * Normal(means[i, k], scales[i, k]^2)`."""

    means: Array  # rows x components
    scales: Array  # broadcasts against `means`
    weights: Array | None = None  # broadcasts too, and sums to 1 along a row; None if equal
    offset: float = 0.0  # these two keep float32 components precise for any target
    unit: float = 1.0

    def __len__(self) -> int:
        return len(self.means)

    def mean(self) -> np.ndarray:
        return self.offset + self.unit * _host(self._centre[:, 0])

    def model_std(self) -> np.ndarray:
        """The spread of the components' means: what more data would shrink."""
        return self.unit * np.sqrt(_host(self._average((self.means - self._centre) ** 2)))

    def noise_std(self) -> np.ndarray:
        variance = self.scales[:, 0] ** 2 if self._shares_scale else self._average(self.scales**2)
        return self.unit * np.sqrt(_host(variance)) * np.ones(len(self))

    def std(self) -> np.ndarray:
        return np.hypot(self.model_std(), self.noise_std())

    def log_density(self, y: np.ndarray) -> np.ndarray:
        xp = self._xp
        # The hottest lines of scoring, hence in place.
        logs = self.means - self._place(y)
        logs *= logs
        logs *= -0.5 / self.scales**2
        factors = 1 / self.scales if self.weights is None else self.weights / self.scales
        if factors.shape[1] > 1:
            logs += xp.log(factors)
        largest = xp.max(logs, axis=1, keepdims=True)
        logs -= largest
        totals = _host(xp.sum(xp.exp(logs, out=logs), axis=1)) / (
            logs.shape[1] if self.weights is None else 1
        )
        shared = 1.0 if factors.shape[1] > 1 else _host(factors[:, 0])
        return _host(largest[:, 0]) + np.log(totals * shared / ROOT_2PI) - math.log(self.unit)

    def component_means(self, chosen: np.ndarray) -> np.ndarray:
        """The mean of one chosen component for each row."""
        rows = self._xp.arange(len(self), device=self.means.device)
        picked = self.means[rows, self._xp.asarray(chosen, device=self.means.device)]
        return self.offset + self.unit * _host(picked)

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Rows x count draws of the target."""
        parts = self.means, self.scales, self._array(1.0) if self.weights is None else self.weights
        means, scales, weights = np.broadcast_arrays(*map(_host, parts))
        chosen = np.array([random.choice(len(row), count, p=row / row.sum()) for row in weights])
        mean, scale = (np.take_along_axis(each, chosen, 1) for each in (means, scales))
        return self.offset + self.unit * random.normal(mean, scale)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        few = self.condensed
        return _host(few._average(_normal_cdf((few._place(y) - few.means) / few.scales)))

    def quantiles(self, levels: Any) -> np.ndarray:
        """Rows x levels, by Newton's method within a shrinking bracket."""
        xp, few = self._xp, self.condensed
        level = few._array(levels)[:, None, None]
        z = few._array([NormalDist().inv_cdf(float(each)) for each in levels])[:, None, None]
        own = few.means + z * few.scales  # the mixture's quantile lies among its components'
        low, high = xp.min(own, axis=2, keepdims=True), xp.max(own, axis=2, keepdims=True)
        guess = few._average(own)[..., None]
        for _ in range(100):
            distance = (guess - few.means) / few.scales
            excess = few._average(_normal_cdf(distance))[..., None] - level
            unsettled = xp.abs(excess) > 1e-8 * xp.minimum(level, 1 - level)
            if not xp.any(unsettled):
                break
            low, high = xp.where(excess < 0, guess, low), xp.where(excess > 0, guess, high)
            density = few._average(_normal_pdf(distance) / few.scales)[..., None]
            newton = guess - excess / (density + 1e-300)
            better = xp.where((low < newton) & (newton < high), newton, (low + high) / 2)
            guess = xp.where(unsettled, better, guess)
        return self.offset + self.unit * _host(guess[..., 0]).T

    def crps(self, y: np.ndarray) -> np.ndarray:
        """E|X - y| - E|X - X'| / 2, where each term is a sum over Gaussians."""
        xp, few = self._xp, self.condensed
        assert few.weights is not None
        i, j = (
            xp.asarray(index, device=self.means.device)
            for index in np.triu_indices(few.means.shape[1], 1)
        )
        variances = few.scales**2
        apart = _mean_absolute(
            few.means[:, i] - few.means[:, j], xp.sqrt(variances[:, i] + variances[:, j])
        )
        spread = xp.sum(few.weights[:, i] * few.weights[:, j] * apart, axis=1)
        spread += xp.sum(few.weights**2 * few.scales, axis=1) / math.sqrt(math.pi)
        return self.unit * _host(
            few._average(_mean_absolute(few.means - few._place(y), few.scales)) - spread
        )

    @cached_property
    def condensed(self) -> "Mixture":
        """The same distribution in float64 and, for many passes, in few components.

        Sorted passes are pooled into groups, finest in the tails, and each group becomes one
        Gaussian with its mean and variance. CRPS would otherwise take 10^8 terms a row.
        """
        xp, count = self._xp, self.means.shape[1]
        scales = self._array(self.scales)
        if count <= GROUPS or self.weights is not None or not self._shares_scale:
            weights = self._array([[1 / count] * count] if self.weights is None else self.weights)
            means = self._array(self.means)
            return replace(
                self, means=means, scales=xp.broadcast_to(scales, means.shape), weights=weights
            )
        edges = np.unique(
            np.round(count * np.sin(np.linspace(0, np.pi / 2, GROUPS + 1)) ** 2)
        ).astype(int)
        ordered = self._array(xp.sort(self.means - self._centre, axis=1, stable=False))
        sizes = self._array(np.diff(edges)[None])
        means, squares = (_sums_between(power, edges) / sizes for power in (ordered, ordered**2))
        scales = xp.sqrt(scales**2 + xp.clip(squares - means**2, min=0.0))
        return replace(
            self, means=means + self._array(self._centre), scales=scales, weights=sizes / count
        )

    @cached_property
    def _xp(self) -> Any:
        return array_namespace(self.means)

    @cached_property
    def _centre(self) -> Array:
        return self._average(self.means)[:, None]

    @property
    def _shares_scale(self) -> bool:
        return bool(self.scales.shape[1] == 1)

    def _average(self, values: Array) -> Array:
        if self.weights is None:
            return self._xp.mean(values, axis=-1)
        return self._xp.sum(values * self.weights, axis=-1)

    def _array(self, values: Any) -> Array:
        return self._xp.asarray(values, dtype=self._xp.float64, device=self.means.device)

    def _place(self, y: np.ndarray) -> Array:
        standardised = (np.asarray(y, float)[:, None] - self.offset) / self.unit
        return self._xp.asarray(standardised, dtype=self.means.dtype, device=self.means.device)


def from_samples(means: np.ndarray, scales: np.ndarray) -> Iterator[Mixture]:
    """Blocks of an equal mixture. `scales` is rows x 1, or like `means`."""
    pairs = means.shape[1] if scales.shape[1] == 1 else means.shape[1] ** 2  # what CRPS will hold
    rows = max(1, 2**20 // max(pairs, GROUPS**2))
    for first in range(0, len(means), rows):
        yield Mixture(means[first : first + rows], scales[first : first + rows])


def stack_rows(blocks: Sequence[Mixture]) -> Mixture:
    """Blocks with the same units and number of components, as one mixture in NumPy arrays."""

    def stacked(name: str) -> np.ndarray:
        parts = [np.asarray(to_device(getattr(block, name), "cpu")) for block in blocks]
        return np.vstack(
            [
                np.broadcast_to(part, (len(block), part.shape[1]))
                for part, block in zip(parts, blocks, strict=True)
            ]
        )

    weights = None if blocks[0].weights is None else stacked("weights")
    return replace(blocks[0], means=stacked("means"), scales=stacked("scales"), weights=weights)


def _host(values: Array) -> np.ndarray:
    return np.asarray(to_device(values, "cpu"), dtype=float)


def _sums_between(values: Array, edges: np.ndarray) -> Array:
    if isinstance(values, np.ndarray):
        return np.add.reduceat(values, edges[:-1], axis=1)
    running = values.cumsum(1)[:, (edges[1:] - 1).tolist()]
    return running.diff(dim=1, prepend=running.new_zeros(len(running), 1))


def _normal_cdf(z: Array) -> Array:
    if isinstance(z, np.ndarray):
        from scipy.special import ndtr

        return ndtr(z)
    return (z * -math.sqrt(0.5)).erfc() / 2


def _normal_pdf(z: Array) -> Array:
    return array_namespace(z).exp(-0.5 * z * z) / ROOT_2PI


def _mean_absolute(mean: Array, scale: Array) -> Array:
    """E|Normal(mean, scale^2)|."""
    z = mean / scale
    return 2 * scale * _normal_pdf(z) + mean * (2 * _normal_cdf(z) - 1)
