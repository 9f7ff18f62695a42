"""For each row, a mixture of Gaussians: what every built-in method predicts.

Its arrays are NumPy's or torch's, so that a GPU's samples are reduced where they are. What goes in
and comes out of its methods is NumPy float64, in the target's own units.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from array_api_compat import to_device

from uci_dropout._base.arrays import Array, namespace_of, on_host
from uci_dropout.distributions import gaussians
from uci_dropout.distributions.contract import Distribution
from uci_dropout.distributions.gaussians import ROOT_2PI, Components

GROUPS = 64  # components of a condensed mixture
MOST_RUNS = 6  # of passes with one scale each, that it is condensed from


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    """Component k of row i is `offset + unit * Normal(means[i, k], scales[i, k]^2)`.

    Parameters
    ----------
    means : rows x components.
    scales : the components' deviations. It broadcasts against `means`.
    weights : broadcasts too, and sums to 1 along a row. None if they are equal.
    offset, unit : these keep float32 components precise for any target.
    """

    means: Array
    scales: Array
    weights: Array | None = None
    offset: float = 0.0
    unit: float = 1.0

    def __len__(self) -> int:
        return len(self.means)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Without what is cached."""
        return Mixture, (self.means, self.scales, self.weights, self.offset, self.unit)

    def components(self, dtype: Any = None) -> Components:
        """With a scale and a weight for each, before `offset` and `unit` are applied."""
        weights = 1 / self.means.shape[1] if self.weights is None else self.weights
        like = {"dtype": dtype or self.means.dtype, "device": self.means.device}
        parts = (self._xp.asarray(part, **like) for part in (self.means, self.scales, weights))
        return Components(*self._xp.broadcast_arrays(*parts))

    def mean(self) -> np.ndarray:
        return self.offset + self.unit * on_host(self._centre[:, 0])

    def model_std(self) -> np.ndarray:
        """The spread of the components' means: what more data would shrink."""
        return self.unit * np.sqrt(on_host(self._mean_square(self.means - self._centre)))

    def noise_std(self) -> np.ndarray:
        return self.unit * np.sqrt(on_host(self._noise_variance())) * np.ones(len(self))

    def std(self) -> np.ndarray:
        variance = self._mean_square(self.means - self._centre) + self._noise_variance()
        return self.unit * np.sqrt(on_host(variance))

    def log_density(self, y: np.ndarray) -> np.ndarray:
        xp = self._xp
        # The hottest lines of scoring, hence in place.
        logs = self.means - self._place(y, self.means.dtype)
        logs *= logs
        logs *= -0.5 / self.scales**2
        factors = 1 / self.scales if self.weights is None else self.weights / self.scales
        if factors.shape[1] > 1:
            logs += xp.log(factors)
        largest = xp.max(logs, axis=1, keepdims=True)
        logs -= largest
        totals = on_host(xp.sum(xp.exp(logs, out=logs), axis=1))
        totals /= logs.shape[1] if self.weights is None else 1
        shared = 1.0 if factors.shape[1] > 1 else on_host(factors[:, 0])
        return on_host(largest[:, 0]) + np.log(totals * shared / ROOT_2PI) - math.log(self.unit)

    def one_pass(self, random: np.random.Generator) -> np.ndarray:
        """The mean of one drawn component for each row: the reference's "standard" prediction."""
        if self.weights is None:
            chosen = random.integers(self.means.shape[1], size=len(self))
        else:
            chosen = self._draw_components(1, random)[:, 0]
        rows = self._xp.arange(len(self), device=self.means.device)
        picked = self.means[rows, self._xp.asarray(chosen, device=self.means.device)]
        return self.offset + self.unit * on_host(picked)

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Rows x count draws of the target."""
        means, scales = map(on_host, self.components()[:2])
        chosen = np.arange(len(self))[:, None], self._draw_components(count, random)
        return self.offset + self.unit * random.normal(means[chosen], scales[chosen])

    def _draw_components(self, count: int, random: np.random.Generator) -> np.ndarray:
        # Row i's cumulative weights run from i to i + 1, so that one search serves all rows.
        rows, width = np.arange(len(self))[:, None], self.means.shape[1]
        cumulative = on_host(self.components().weights).cumsum(1)
        ladder = (rows + cumulative / cumulative[:, -1:]).ravel()
        found = ladder.searchsorted(rows + random.random((len(self), count)), "right")
        return np.minimum(found - rows * width, width - 1)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return on_host(gaussians.cdf(self._condensed, self._place(y, self._xp.float64)))

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """Rows x levels."""
        return self.offset + self.unit * on_host(gaussians.quantiles(self._condensed, levels)).T

    def crps(self, y: np.ndarray) -> np.ndarray:
        return self.unit * on_host(
            gaussians.crps(self._condensed, self._place(y, self._xp.float64))
        )

    @cached_property
    def _condensed(self) -> Components:
        """The same distribution in float64 and, for many passes, in few components.

        Sorted passes are pooled into groups, finest in the tails, and each group becomes one
        Gaussian with its mean and variance.
        """
        xp, runs = self._xp, self._runs_of_one_scale()
        if self.means.shape[1] <= GROUPS or not runs:
            return self.components(xp.float64)
        pooled = [self._pooled(run, GROUPS // len(runs)) for run in runs]
        return Components(*(xp.concat(part, axis=1) for part in zip(*pooled, strict=True)))

    def _runs_of_one_scale(self) -> list[slice]:
        """The passes that can be pooled with each other, unless there are too many such runs."""
        if self.weights is not None or (len(self.scales) > 1 and not self._shares_scale):
            return []
        starts = 1 + np.flatnonzero(np.diff(on_host(self.scales[0])))
        edges = [0, *starts.tolist(), self.means.shape[1]]
        return list(starmap(slice, pairwise(edges))) if len(starts) < MOST_RUNS else []

    def _pooled(self, run: slice, groups: int) -> Components:
        xp, passes = self._xp, self.means[:, run]
        shares = np.sin(np.linspace(0, np.pi / 2, groups + 1)) ** 2
        edges = np.unique(np.round(passes.shape[1] * shares)).astype(int)
        ordered = self._array(xp.sort(passes - self._centre, axis=1, stable=False))
        sizes, scale = self._array(np.diff(edges)[None]), self._array(self.scales[:, run][:, :1])
        means, squares = (_sums_between(power, edges) / sizes for power in (ordered, ordered**2))
        scales = xp.sqrt(scale**2 + (squares - means**2).clip(min=0.0))
        means += self._array(self._centre)
        return Components(*xp.broadcast_arrays(means, scales, sizes / self.means.shape[1]))

    @property
    def _xp(self) -> Any:
        return namespace_of(self.means)

    @cached_property
    def _centre(self) -> Array:
        return self._average(self.means)[:, None]

    @property
    def _shares_scale(self) -> bool:
        return bool(self.scales.shape[1] == 1)

    def _average(self, values: Array) -> Array:
        if self.weights is None:
            return values.mean(-1)
        return self._xp.vecdot(values, self.weights)

    def _mean_square(self, values: Array) -> Array:
        if self.weights is None:
            return self._xp.vecdot(values, values) / values.shape[1]
        return self._average(values * values)

    def _noise_variance(self) -> Array:
        return self.scales[:, 0] ** 2 if self._shares_scale else self._mean_square(self.scales)

    def _array(self, values: Any) -> Array:
        return self._xp.asarray(values, dtype=self._xp.float64, device=self.means.device)

    def _place(self, y: np.ndarray, dtype: Any) -> Array:
        standardised = (np.asarray(y, float)[:, None] - self.offset) / self.unit
        return self._xp.asarray(standardised, dtype=dtype, device=self.means.device)


def from_samples(
    means: np.ndarray, scales: np.ndarray, weights: np.ndarray | None = None
) -> Iterator[Mixture]:
    """Blocks of a mixture. `scales` is rows x 1, or like `means`."""
    rows = max(1, 2**20 // max(means.shape[1], GROUPS**2))  # CRPS holds pairs of groups
    for block in (slice(first, first + rows) for first in range(0, len(means), rows)):
        yield Mixture(means[block], scales[block], None if weights is None else weights[block])


def stack_rows(blocks: Sequence[Mixture]) -> Mixture:
    """Blocks with the same units and number of components, as one mixture in NumPy arrays."""

    def for_each_row(values: Array, rows: int) -> np.ndarray:
        return np.broadcast_to(to_device(values, "cpu"), (rows, values.shape[1]))

    def stacked(name: str) -> np.ndarray:
        return np.vstack([for_each_row(getattr(block, name), len(block)) for block in blocks])

    weights = None if blocks[0].weights is None else stacked("weights")
    return replace(blocks[0], means=stacked("means"), scales=stacked("scales"), weights=weights)


def _sums_between(values: Array, edges: np.ndarray) -> Array:
    if isinstance(values, np.ndarray):
        return np.add.reduceat(values, edges[:-1], axis=1)
    running = values.cumsum(1)[:, (edges[1:] - 1).tolist()]
    return running.diff(dim=1, prepend=running.new_zeros(len(running), 1))
