"""SciPy's and torch's distributions, and equal mixtures of them, under our contract."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uci_dropout.distributions.contract import Distribution, Unavailable

MOST_PASSES = 128  # that a pooled CDF is taken from
_TAILS = np.array([1e-9, 1e-7, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.15, 0.3])
KNOTS = (*_TAILS, 0.5, *(1 - _TAILS[::-1]))  # levels between which CRPS is integrated


class Parametric(Distribution):
    """Quantiles and CRPS follow from the CDF, which may be asked for points x rows at once."""

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """By bisection, from a bracket that is widened until it holds."""
        level = np.array(levels)[:, None]
        centre = np.zeros((len(level), len(self))) + self._typical()
        reach = np.abs(centre) / 64 + 1e-30
        for _ in range(120):
            is_short = (self.cdf(centre - reach) > level) | (self.cdf(centre + reach) < level)
            if not is_short.any():
                break
            reach[is_short] *= 8
        for _ in range(32):
            reach /= 2
            centre += np.where(self.cdf(centre) < level, reach, -reach)
        return centre.T

    def crps(self, y: np.ndarray) -> np.ndarray:
        """The integral of (CDF - step at y)^2, by Gauss's rule between quantiles and y."""
        knots = np.sort(np.vstack([self.quantiles(KNOTS).T, y]), axis=0)
        middles, halves = (knots[1:] + knots[:-1]) / 2, np.diff(knots, axis=0) / 2
        nodes, weights = np.polynomial.legendre.leggauss(6)
        squares = [(self.cdf(middles + node * halves) - (middles > y)) ** 2 for node in nodes]
        return np.sum(halves * np.tensordot(weights, squares, 1), axis=0)

    def _typical(self) -> np.ndarray | float:
        try:
            return self.mean()
        except Unavailable:
            return 0.0


@dataclass(frozen=True, eq=False)
class FromScipy(Parametric):
    """A frozen distribution, such as `stats.t(4, means, scales)`, or one like `stats.Normal`."""

    frozen: Any
    rows: int

    def __len__(self) -> int:
        return self.rows

    def mean(self) -> np.ndarray:
        return _existing(np.broadcast_to(self.frozen.mean(), self.rows), self)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        if self._is_discrete:
            raise Unavailable("a density")
        return np.asarray(self.frozen.logpdf(y))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(self.frozen.cdf(y))

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        inverse = getattr(self.frozen, "ppf", None) or self.frozen.icdf
        return inverse(np.array(levels)[:, None] + np.zeros(self.rows)).T

    def crps(self, y: np.ndarray) -> np.ndarray:
        if self._is_discrete:
            raise Unavailable("a CRPS")
        return super().crps(y)

    @property
    def _is_discrete(self) -> bool:
        from scipy.stats import rv_discrete

        kinds = [each.__name__ for each in type(self.frozen).__mro__]
        is_old_kind = isinstance(getattr(self.frozen, "dist", None), rv_discrete)
        return is_old_kind or "DiscreteDistribution" in kinds


@dataclass(frozen=True, eq=False)
class FromTorch(Parametric):
    """Of `offset + unit * draw`. What torch has not implemented for it is unavailable."""

    inner: Any  # with a batch of rows, or of rows x 1
    offset: float = 0.0
    unit: float = 1.0

    def __len__(self) -> int:
        return int(self.inner.batch_shape[0])

    def mean(self) -> np.ndarray:
        means = self._ask(lambda: self.inner.mean).reshape(len(self))
        return _existing(self.offset + self.unit * means, self)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        if self._is_discrete:
            raise Unavailable("a density")
        return self._at(self.inner.log_prob, y, -np.inf, -np.inf) - np.log(self.unit)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._at(self.inner.cdf, y, 0.0, 1.0)

    @property
    def _is_discrete(self) -> bool:
        return bool(self.inner.support.is_discrete)

    @cached_property
    def _draw(self) -> Any:
        """Some point of each row's support."""
        import torch

        with torch.random.fork_rng(devices=[]):
            return self.inner.sample().double()

    def _at(self, function: Any, y: np.ndarray, below: float, above: float) -> np.ndarray:
        """torch refuses a point outside the support, so such points get `below` or `above`."""
        shape = (*y.shape[:-1], *self.inner.batch_shape, *self.inner.event_shape)
        points = self._draw.new_tensor((y - self.offset) / self.unit).reshape(shape)
        inside = self.inner.support.check(points).reshape(shape)
        found = self._ask(lambda: function(points.where(inside, self._draw))).reshape(shape)
        outside = np.where((points < self._draw).cpu(), below, above)
        return np.where(inside.cpu(), found, outside).reshape(y.shape)

    def _ask(self, question: Callable[[], Any]) -> np.ndarray:
        from uci_dropout._base.torch_settings import unvalidated

        try:
            with unvalidated():
                return np.asarray(question().detach().cpu().double())
        except NotImplementedError:
            raise Unavailable(f"that of a {type(self.inner).__name__}") from None


@dataclass(frozen=True, eq=False)
class Pooled(Parametric):
    """The equal mixture of some passes' distributions."""

    passes: Sequence[Distribution]

    def __len__(self) -> int:
        return len(self.passes[0])

    def mean(self) -> np.ndarray:
        return np.mean([each.mean() for each in self.passes], axis=0)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        logs = [each.log_density(y) for each in self.passes]
        return np.logaddexp.reduce(logs, axis=0) - np.log(len(logs))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        some = self.passes[:MOST_PASSES]
        return np.asarray(sum(each.cdf(y) for each in some)) / len(some)


def _existing(means: np.ndarray, distribution: Distribution) -> np.ndarray:
    """Cauchy's distribution has no mean, and yet has not diverged."""
    if not np.isfinite(means).all() and not np.isnan(distribution.cdf(np.zeros(len(means)))).any():
        raise Unavailable("a mean")
    return means
