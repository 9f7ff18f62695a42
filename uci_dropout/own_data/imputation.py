"""What an unknown cell could be, given the rest of its row.

Numbers are drawn from the Gaussian that has the training rows' means and covariances, conditioned
on the row's other cells. Categories are drawn as often as they occurred.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from uci_dropout._base.arrays import some_rows
from uci_dropout.models.features import Scaling
from uci_dropout.own_data.inputs import Inputs

DRAWS = 32
MOST_ROWS = 20_000  # that the covariances are taken from


@dataclass(frozen=True, eq=False)
class Imputer:
    """It works on what `Inputs.apply` gives."""

    inputs: Inputs
    scaling: Scaling
    precision: np.ndarray  # of the standardised inputs

    @classmethod
    def of(cls, inputs: Inputs, x: np.ndarray) -> Self:
        x = x[some_rows(len(x), MOST_ROWS)]
        scaling = Scaling.of(x)
        z = scaling.standardise(x)
        # Shrunk, since with few rows for each input the others would seem to settle it exactly.
        shrinkage = min(1, 1e-4 + z.shape[1] / len(z))
        if shrinkage == 1:
            return cls(inputs, scaling, np.eye(z.shape[1], dtype=np.float32))
        covariance = (1 - shrinkage) * (z.T @ z) / len(z) + shrinkage * np.eye(z.shape[1])
        return cls(inputs, scaling, np.linalg.inv(covariance).astype(np.float32))

    def slopes(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of a linear regression of `y` on each column, which takes the same precision matrix."""
        some = some_rows(len(x), MOST_ROWS)
        z, y = self.scaling.standardise(x[some]), y[some] - y[some].mean()
        return self.inputs.by_column(self.precision @ (y @ z) / len(y) / self.scaling.spread)

    def wanted(self, x: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """The cells to draw: the unknown ones, unless the networks have learnt that emptiness."""
        is_learnt = self.inputs.often_empty & ~unseen
        wanted = np.isnan(x)
        wanted[:, : len(self._columns)] &= ~is_learnt[:, self._columns]
        return wanted

    def complete(self, x: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Rows x DRAWS x inputs. The same row always gets the same draws."""
        used = len(self._columns)
        is_label = np.pad(~np.isnan(self._labels[0]), (0, x.shape[1] - used))
        labels = np.pad(self._labels, [(0, 0), (0, x.shape[1] - used)])
        completed = np.where((wanted & is_label)[:, None], labels, x[:, None])
        numeric = np.flatnonzero((wanted & ~is_label).any(1))
        patterns, pattern_of = np.unique(wanted[numeric], axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rows, cells = numeric[pattern_of.ravel() == number], np.flatnonzero(pattern)
            draws = self._draws(x[rows], cells)[..., ~is_label[cells]]
            completed[np.ix_(rows, np.arange(DRAWS), cells[~is_label[cells]])] = draws
        return completed

    def _draws(self, x: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Rows x DRAWS x cells, from the Gaussian."""
        z = self.scaling.standardise(x).clip(-10, 10)  # 0 in those cells
        covariance = np.linalg.inv(self.precision[np.ix_(cells, cells)].astype(float))
        means = -z @ self.precision[:, cells] @ covariance
        spread = self._normals[:, cells] @ np.linalg.cholesky(covariance).T
        draws = (means[:, None] + spread) * self.scaling.spread[cells] + self.scaling.centre[cells]
        return draws.clip(*(limit[self.inputs.used][cells] for limit in self._limits))

    @property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs.low, self.inputs.high

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.inputs.column_of[self.inputs.used]

    @cached_property
    def _levels(self) -> np.ndarray:
        """DRAWS x features: evenly spaced probabilities, in another order for each column."""
        levels = np.tile((np.arange(DRAWS)[:, None] + 0.5) / DRAWS, len(self.inputs.columns))
        order = np.random.RandomState(0).rand(*levels.shape).argsort(0)  # it never changes
        return np.take_along_axis(levels, order, 0)[:, self._columns]

    @cached_property
    def _normals(self) -> np.ndarray:
        from scipy.special import ndtri

        normals = ndtri(self._levels)
        return normals / normals.std(0)

    @cached_property
    def _labels(self) -> np.ndarray:
        """DRAWS x features: a drawn category in each column that has them, and NaN elsewhere."""
        labels = np.full(self._levels.shape, np.nan)
        for i, column in enumerate(self.inputs.columns):
            if column.categories and len(own := np.flatnonzero(self._columns == i)):
                shares = self.scaling.centre[own].cumsum()
                drawn = np.searchsorted(shares, shares[-1] * self._levels[:, own[0]])
                labels[:, own] = drawn[:, None] == np.arange(len(own))
        return labels
