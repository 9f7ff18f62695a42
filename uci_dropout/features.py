"""From a table's columns to what a network sees."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

SOFT_LIMIT = 3.0  # deviations, beyond which a value grows only as its logarithm
SMALLEST_VARIANCE = 1e-8  # whitening leaves out directions with less: they are rounding
MOST_BINS = 256  # over all columns
BLOCK_ROWS = 4096  # bounds the float64 temporaries


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray) -> "Scaling":
        """An empty cell (NaN) counts as its column's mean, here and in `apply`."""
        columns = fill_empty(columns, column_means(columns))
        # Found by its range: rounding can give a constant column a tiny deviation.
        constant = np.ptp(columns, axis=0) == 0
        return cls(
            np.where(constant, columns[0], columns.mean(0)), np.where(constant, 1, columns.std(0))
        )

    def standardise(self, columns: np.ndarray) -> np.ndarray:
        return fill_empty((columns - self.centre) / self.spread, 0.0)

    def apply(self, columns: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.standardise(columns), np.float32)


def column_means(columns: np.ndarray) -> np.ndarray:
    known = ~np.isnan(columns)
    return np.sum(columns, 0, where=known) / np.maximum(known.sum(0), 1)


def fill_empty(columns: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    empty = np.isnan(columns)
    return np.where(empty, values, columns) if empty.any() else columns


@dataclass(frozen=True, eq=False)
class View:
    """Standardised columns with outliers softened, and optionally more inputs made from them."""

    scaling: Scaling
    whitening: np.ndarray  # columns x directions of unit variance
    bins: np.ndarray  # a row for each bin: its column, its lower edge and its upper edge

    @classmethod
    def of(cls, x: np.ndarray, whitened: bool = False, bins: int = 0) -> "View":
        """Whitening shows a network small differences between collinear columns, and ramps over
        up to `bins` quantile ranges of each column let it fit sharp changes.
        """
        scaling = Scaling.of(x)
        z, columns = scaling.standardise(x), x.shape[1]
        whitening = np.empty((columns, 0))
        if whitened:
            variances, directions = np.linalg.eigh(np.einsum("ri,rj->ij", z, z) / len(z))
            real = variances > SMALLEST_VARIANCE
            whitening = directions[:, real] / np.sqrt(variances[real])
        levels = np.linspace(0, 1, min(bins, MOST_BINS // columns) + 1)
        edges = (
            [np.unique(np.quantile(column, levels, method="nearest")) for column in z.T]
            if bins
            else []
        )
        ramps = [
            (i, *pair) for i, each in enumerate(edges) if len(each) > 2 for pair in pairwise(each)
        ]
        return cls(scaling, whitening, np.reshape(ramps, (-1, 3)))

    def apply(self, x: np.ndarray) -> np.ndarray:
        return np.vstack([self._apply(x[i : i + BLOCK_ROWS]) for i in range(0, len(x), BLOCK_ROWS)])

    def _apply(self, x: np.ndarray) -> np.ndarray:
        z = self.scaling.standardise(x)
        # einsum, since BLAS rounds a row differently according to the rows around it.
        linear = np.hstack([z, np.einsum("ri,ij->rj", z, self.whitening)])
        column, low, high = self.bins.T
        ramps = np.clip((z[:, column.astype(int)] - low) / (high - low), 0, 1) - 0.5
        return np.hstack([SOFT_LIMIT * np.arcsinh(linear / SOFT_LIMIT), ramps], dtype=np.float32)
