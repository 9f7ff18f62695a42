"""What training saw of each column: which features the networks get, and what is new in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from uci_dropout.tables.column import ENOUGH_EMPTY, Column, spans

MARGIN = 0.1  # of a column's range: fresh rows often go this far beyond it
NO_ROWS = np.empty(0, int)


class Novelty(NamedTuple):
    """Each is rows x columns."""

    empty: np.ndarray
    unseen: np.ndarray  # a category
    later: np.ndarray  # a date
    outside: np.ndarray  # the range of training


@dataclass(frozen=True, eq=False)
class Inputs:
    columns: tuple[Column, ...]
    low: np.ndarray  # of each feature in training
    high: np.ndarray
    used: np.ndarray  # whether each feature varied. The others can have no effect.
    often_empty: np.ndarray  # for each column. That it is empty is then an input too.

    @classmethod
    def of(cls, x: np.ndarray, columns: Sequence[Column]) -> Self:
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        spread, size = high - low, np.fmax(np.abs(low), np.abs(high))
        used = spread > 1e-12 * size
        for i in np.flatnonzero(used & (spread < 3e-7 * size)):  # a float32's rounding, or real?
            used[i] = len(np.unique(x[:, i])) > 3
        empty = np.isnan(x[:, [span.start for span in spans(columns)]]).sum(0)
        return cls(tuple(columns), low, high, used, (empty >= ENOUGH_EMPTY) & (empty < len(x)))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The features that are used, NaN where not known, and then the marks of emptiness."""
        if len(self._categories) and (unseen := self._unseen(x)).any():
            x = np.where(unseen[:, self.column_of], np.nan, x)
        if self._is_plain:
            return x
        marks = np.isnan(x[:, self._starts[self.often_empty]])
        if len(self._categories):
            marks &= ~unseen[:, self.often_empty]
        inputs = np.hstack([x[:, self.used], marks])
        return inputs if inputs.shape[1] else np.zeros((len(x), 1))

    def novelty(self, x: np.ndarray) -> Novelty:
        """A column that has no effect has none."""
        first, low, high = x[:, self._starts], *self._limits
        unseen = self._unseen(x) if len(self._categories) else np.zeros(first.shape, bool)
        later = first > self._latest
        outside = ((first < low) | (first > high)) & ~later
        return Novelty(np.isnan(first) & self._matters, unseen, later, outside)

    def excess(self, x: np.ndarray) -> np.ndarray:
        """Rows x columns: how far each cell lies beyond the training range, with its sign."""
        first, (low, high) = x[:, self._starts], self._limits
        return np.nan_to_num(first - first.clip(low, np.minimum(high, self._latest)))

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """From a value for each input to that of each column's first feature, or 0 if unused."""
        by_feature = np.zeros(len(self.used))
        by_feature[self.used] = values[: self.used.sum()]
        return by_feature[self._starts]

    def novel_rows(self, x: np.ndarray) -> np.ndarray:
        """The positions of those in which `novelty` may find something. It is far quicker."""
        low, high = self._familiar_range
        is_familiar = (x >= low) & (x <= high)
        if self._categories:
            is_familiar[:, self._starts] &= ~self._unseen(x)
        if np.count_nonzero(is_familiar) == x.size:
            return NO_ROWS
        return np.flatnonzero(~is_familiar.all(1))

    def blank_row(self) -> np.ndarray:
        """What `apply` gives for a row of zeros, to try networks on."""
        return self.apply(np.zeros((1, len(self.column_of))))

    @property
    def dates(self) -> tuple[int, ...]:
        """Their places in what `apply` gives."""
        kinds = [self.columns[i].kind for i in self.column_of[self.used]]
        return tuple(place for place, kind in enumerate(kinds) if kind == "date")

    @cached_property
    def are_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    @cached_property
    def column_of(self) -> np.ndarray:
        """For each feature."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    def _unseen(self, x: np.ndarray) -> np.ndarray:
        unseen = np.zeros((len(x), len(self.columns)), bool)
        for i, span in self._categories:
            unseen[:, i] = x[:, span] @ (self.high[span] > 0) == 0
        return unseen

    @cached_property
    def _is_plain(self) -> bool:
        return bool(len(self.used) and self.used.all() and not self.often_empty.any())

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.array([span.start for span in spans(self.columns)], int)

    @cached_property
    def _matters(self) -> np.ndarray:
        varies = np.array([self.used[span].any() for span in spans(self.columns)], bool)
        return varies | self.often_empty

    @cached_property
    def _categories(self) -> list[tuple[int, slice]]:
        found = enumerate(zip(self.columns, spans(self.columns), strict=True))
        return [(i, span) for i, (column, span) in found if column.categories and self._matters[i]]

    @cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.low[self._starts], self.high[self._starts]
        is_ranged = self.used[self._starts] & [not column.categories for column in self.columns]
        margin = MARGIN * (high - low)
        return np.where(is_ranged, low - margin, -np.inf), np.where(
            is_ranged, high + margin, np.inf
        )

    @cached_property
    def _latest(self) -> np.ndarray:
        is_date = self.used[self._starts] & [column.kind == "date" for column in self.columns]
        return np.where(is_date, self.high[self._starts], np.inf)

    @cached_property
    def _familiar_range(self) -> tuple[np.ndarray, np.ndarray]:
        """For each feature."""
        low, high = self._limits
        return low[self.column_of], np.minimum(high, self._latest)[self.column_of]
