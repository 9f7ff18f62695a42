"""Standardised columns: the simplest of the ways in which a network may see a table."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

BLOCK_ROWS = 8192  # bounds the float64 temporaries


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
        for first in range(0, len(columns), BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            seen[rows] = self.standardise(columns[rows])
        return seen


def column_means(columns: np.ndarray) -> np.ndarray:
    known = ~np.isnan(columns)
    return np.sum(columns, 0, where=known) / np.maximum(known.sum(0), 1)


def fill_empty(columns: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    empty = np.isnan(columns)
    return np.where(empty, values, columns) if empty.any() else columns
