"""From a table's columns to what a network sees."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from uci_dropout.models.calendar import with_calendar

SOFT_LIMIT = 3.0  # deviations, beyond which a value grows only as its logarithm
SMALLEST_VARIANCE = 1e-8  # whitening leaves out directions with less: they are rounding
MOST_BINS = 320  # over all columns
BLOCK_ROWS = 512  # keeps the float64 temporaries in cache


class Lens(Hashable, Protocol):
    def apply(self, x: np.ndarray, /) -> np.ndarray:
        """What a network sees of these rows, in float32."""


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
        seen = np.empty(columns.shape, np.float32)
        for first in range(0, len(columns), 16 * BLOCK_ROWS):
            rows = slice(first, first + 16 * BLOCK_ROWS)
            seen[rows] = self.standardise(columns[rows])
        return seen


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
    dates: tuple[int, ...] = ()  # the columns that are followed by their calendar

    @classmethod
    def of(
        cls, x: np.ndarray, dates: tuple[int, ...] = (), whitened: bool = False, bins: int = 0
    ) -> "View":
        """Whitening shows a network small differences between collinear columns, and ramps over
        up to `bins` quantile ranges of each column let it fit sharp changes.
        """
        x = with_calendar(x, dates)
        scaling, low, high = Scaling.of(x), np.fmin.reduce(x), np.fmax.reduce(x)
        is_graded = ((low < x) & (x < high)).any(0)
        # By its own deviation, a rare category's rows would stand out as much as they are rare.
        spread = np.where(is_graded | ~(low < high), scaling.spread, (high - low) / 2)
        scaling, graded = Scaling(scaling.centre, spread), np.flatnonzero(is_graded)
        z = scaling.standardise(x)[:, graded] if whitened or bins else x[:, :0]
        whitening = np.zeros((x.shape[1], 0))
        if whitened and len(graded):
            variances, directions = np.linalg.eigh(np.einsum("ri,rj->ij", z, z) / len(z))
            real = variances > SMALLEST_VARIANCE
            whitening = np.zeros((x.shape[1], real.sum()))
            whitening[graded] = directions[:, real] / np.sqrt(variances[real])
        ramps = []
        if bins and len(graded):
            levels = np.linspace(0, 1, min(bins, MOST_BINS // len(graded)) + 1)
            for i, quantiles in zip(
                graded, np.quantile(z, levels, 0, method="nearest").T, strict=True
            ):
                edges = np.unique(quantiles)
                ramps += [(i, *pair) for pair in pairwise(edges) if len(edges) > 2]
        return cls(scaling, whitening, np.reshape(ramps, (-1, 3)), dates)

    @property
    def width(self) -> int:
        """Its first inputs: the columns and their calendar."""
        return len(self.whitening)

    def apply(self, x: np.ndarray) -> np.ndarray:
        linear = self.width + self.whitening.shape[1]
        inputs = np.empty((len(x), linear + len(self.bins)), np.float32)
        for first in range(0, len(x), BLOCK_ROWS):
            z = self.scaling.standardise(with_calendar(x[first : first + BLOCK_ROWS], self.dates))
            block = inputs[first : first + BLOCK_ROWS]
            block[:, : self.width] = softened(z)
            if self.whitening.size:
                # einsum, since BLAS rounds a row differently according to the rows around it.
                block[:, self.width : linear] = softened(np.einsum("ri,ij->rj", z, self.whitening))
            if self.bins.size:
                column, low, high = self.bins.T
                ramps = z.take(column.astype(int), axis=1)  # the costliest lines, hence in place
                ramps -= low
                ramps /= high - low
                np.subtract(ramps.clip(0, 1, out=ramps), 0.5, out=block[:, linear:])
        return inputs


def softened(z: np.ndarray) -> np.ndarray:
    """SOFT_LIMIT * arcsinh(z / SOFT_LIMIT), through float32's log, which is many times faster."""
    size = np.minimum(np.abs(z) / SOFT_LIMIT, 1e18).astype(np.float32)
    return np.copysign(SOFT_LIMIT * np.log(size + np.sqrt(size * size + 1)), z, dtype=np.float32)
