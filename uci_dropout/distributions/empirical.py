"""Distributions that are known only by some draws, or by some quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uci_dropout.distributions.contract import Distribution, Unavailable


@dataclass(frozen=True, eq=False)
class Draws(Distribution):
    """Draws of the target, noise included. They have no density.

    Parameters
    ----------
    values : rows x draws.
    weights : of the same shape, if the draws are not equally likely.
    """

    values: np.ndarray
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def mean(self) -> np.ndarray:
        return np.average(self.values, 1, self._weights)

    def std(self) -> np.ndarray:
        return np.sqrt(np.average((self.values - self.mean()[:, None]) ** 2, 1, self._weights))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.average(self.values <= y[:, None], 1, self._weights)

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        if self.weights is None:
            return np.quantile(self.values, levels, axis=1).T
        return np.quantile(self.values, levels, 1, method="inverted_cdf", weights=self._weights).T

    def crps(self, y: np.ndarray) -> np.ndarray:
        """E|X - y| - E|X - X'| / 2, where the second term follows from the draws' order."""
        order = np.argsort(self.values, axis=1)
        below = np.take_along_axis(self._weights, order, 1).cumsum(1)[:, :-1]
        gaps = np.diff(np.take_along_axis(self.values, order, 1))
        errors = np.average(np.abs(self.values - y[:, None]), 1, self._weights)
        return errors - np.sum(gaps * below * (1 - below), 1)

    @cached_property
    def _weights(self) -> np.ndarray:
        weights = np.broadcast_to(1.0 if self.weights is None else self.weights, self.values.shape)
        return weights / weights.sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Quantiles(Distribution):
    """Some quantiles of the target. Nothing is interpolated between them.

    Parameters
    ----------
    levels : each between 0 and 1.
    values : rows x levels.
    means : for each row, if they are known too.
    """

    levels: Sequence[float]
    values: np.ndarray
    means: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def mean(self) -> np.ndarray:
        if self.means is None:
            raise Unavailable("a mean")
        return self.means

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """NaN at a level that was not given."""
        is_same = np.isclose(np.array(levels)[:, None], self.levels, rtol=0, atol=1e-6)
        return np.where(is_same.any(1), self.values[:, is_same.argmax(1)], np.nan)

    def pinball(self, y: np.ndarray) -> np.ndarray:
        errors = y[:, None] - self.values
        return np.mean(errors * (np.array(self.levels) - (errors < 0)), axis=1)
