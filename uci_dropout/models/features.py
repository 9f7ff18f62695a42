"""From a table's columns to what a network sees."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

SOFT_LIMIT = 3.0  # deviations, beyond which a value grows only as its logarithm
SMALLEST_VARIANCE = 1e-8  # whitening leaves out directions with less: they are rounding
MOST_BINS = 256  # over all columns
BLOCK_ROWS = 512  # keeps the float64 temporaries in cache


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
        centre = np.where(constant, columns[0], columns.mean(0))
        return cls(centre, np.where(constant, 1, columns.std(0)))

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
        ramps = []
        for i in range(columns) if bins else ():
            edges = np.unique(np.quantile(z[:, i], levels, method="nearest"))
            ramps += [(i, *pair) for pair in pairwise(edges) if len(edges) > 2]
        return cls(scaling, whitening, np.reshape(ramps, (-1, 3)))

    def apply(self, x: np.ndarray) -> np.ndarray:
        linear = x.shape[1] + self.whitening.shape[1]
        inputs = np.empty((len(x), linear + len(self.bins)), np.float32)
        for first in range(0, len(x), BLOCK_ROWS):
            z = self.scaling.standardise(x[first : first + BLOCK_ROWS])
            block = inputs[first : first + BLOCK_ROWS]
            block[:, : x.shape[1]] = _softened(z)
            if self.whitening.size:
                # einsum, since BLAS rounds a row differently according to the rows around it.
                block[:, x.shape[1] : linear] = _softened(np.einsum("ri,ij->rj", z, self.whitening))
            if self.bins.size:
                column, low, high = self.bins.T
                ramps = (z[:, column.astype(int)] - low) / (high - low)
                block[:, linear:] = ramps.clip(0, 1) - 0.5
        return inputs


def _softened(z: np.ndarray) -> np.ndarray:
    return SOFT_LIMIT * np.arcsinh(z / SOFT_LIMIT)
