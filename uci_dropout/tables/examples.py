"""A user's table as training data."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uci_dropout.errors import InputError, as_list, counted
from uci_dropout.tables.column import Column, spans
from uci_dropout.tables.encoding import encode
from uci_dropout.tables.interpretation import interpret
from uci_dropout.tables.numbers import read_numbers
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import FEWEST_ROWS, Layout, Sheet
from uci_dropout.tables.totals import summary_rows

log = logging.getLogger(__name__)

FARTHEST = 1e6  # times a column's usual spread: float32 could no longer tell the others apart


class Examples(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    columns: tuple[Column, ...]
    rows: np.ndarray  # their numbers in the source, for messages
    groups: np.ndarray | None = None  # rows with the same number belong together
    are_groups_learnt: bool = False  # they are a column, so a new row shows if its group is new

    @property
    def groups_to_keep_whole(self) -> np.ndarray | None:
        """In choosing a model. Where a row's group will not be known, it must suit new ones."""
        return None if self.are_groups_learnt else self.groups

    def numeric_features(self) -> np.ndarray:
        """Those of the columns that hold numbers, and enough of them to have a middle third."""
        pairs = zip(self.columns, spans(self.columns), strict=True)
        x = self.x[:, [span.start for column, span in pairs if column.kind == "number"]]
        return x[:, np.count_nonzero(~np.isnan(x), axis=0) > 3]

    def take(self, index: np.ndarray | slice) -> "Examples":
        groups = None if self.groups is None else self.groups[index]
        return self._replace(x=self.x[index], y=self.y[index], rows=self.rows[index], groups=groups)


def read_examples(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    group: str | None = None,
    **layout: Any,
) -> Examples:
    ignore, categorical, grouping = as_list(ignore), as_list(categorical), [group] if group else []
    sheet = read_table(path, Layout(**layout), [target, *ignore, *categorical, *grouping])
    left_out = set(map(sheet.title, [target, *ignore]))
    for name in left_out & set(map(sheet.title, [*categorical, *grouping])):
        raise InputError(f"column {name!r} is the target or is ignored, so it cannot be a feature")
    sheet, y = _with_targets(sheet, target)
    names = [name for name in sheet.columns if name not in left_out]
    examples = examples_of(sheet, y, names, categorical, group)
    columns = examples.columns
    kinds = ", ".join(f"{each.name!r} ({each.width})" for each in columns if each.categories)
    size = f"{len(y)} rows, {counted(len(columns), 'column')}"
    log.info("%s: %s%s.", path, size, kinds and f"; categories in {kinds}")
    return examples


def examples_of(
    sheet: Sheet,
    y: np.ndarray,
    names: Sequence[str],
    categorical: Sequence[str] = (),
    group: str | None = None,
) -> Examples:
    """The one way from cells to features, for files and frames alike."""
    columns, groups, are_groups_learnt = interpret(sheet, names, categorical, group)
    x = encode(sheet, columns)
    for column, span in zip(columns, spans(columns), strict=True):
        if column.kind == "number":
            _require_one_scale(sheet, column.name, x[:, span.start].copy())
    return Examples(x, y, columns, sheet.rows, groups, are_groups_learnt)


def _with_targets(sheet: Sheet, target: str) -> tuple[Sheet, np.ndarray]:
    """The rows that have a target of their own, and those targets."""
    y, *_, remark = read_numbers(sheet, target)
    if remark:
        log.info("The target %r is read as numbers: %s.", target, remark)
    if (unknown := np.isnan(y)).any():
        log.info("Leaving out %s with no %r.", counted(unknown.sum(), "row"), target)
        sheet, y = sheet.without(unknown), y[~unknown]
    if len(y) >= FEWEST_ROWS and (summaries := summary_rows(sheet, target, y)).any():
        numbers = ", ".join(map(str, sheet.rows[summaries][:10]))
        log.info("Leaving out row %s: a total or an average of other rows.", numbers)
        sheet, y = sheet.without(summaries), y[~summaries]
    if len(y) < FEWEST_ROWS:
        rows = counted(len(y), "row")
        raise InputError(
            f"{sheet.source} has {rows} with a target, and needs at least {FEWEST_ROWS}"
        )
    if np.ptp(y) == 0:
        raise InputError(
            f"{sheet.source}: the target {target!r} is constant, so cannot be predicted"
        )
    _require_one_scale(sheet, target, y)
    return sheet, y


def _require_one_scale(sheet: Sheet, name: str, values: np.ndarray) -> None:
    """A placeholder such as 1e30 would standardise every other value to the same number."""
    distinct = np.unique(values[~np.isnan(values)])
    low, middle, high = distinct[(len(distinct) - 1) * np.arange(1, 4) // 4]
    problem = (
        "is over a million times further out than the other values. "
        "Empty it if it marks a missing value, or take the column's logarithm"
    )
    if high > low:
        far = np.abs(values - middle) > FARTHEST * (high - low)
        sheet.refuse(name, far, problem)
