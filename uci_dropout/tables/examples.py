"""A user's table as training data, or as rows to predict."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uci_dropout.errors import InputError, as_list, counted
from uci_dropout.tables.cells import as_numbers
from uci_dropout.tables.columns import Column, encode, first_features, interpret
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout, Sheet, key

log = logging.getLogger(__name__)

FEWEST_ROWS = 20
FARTHEST = 1e6  # times a column's usual spread: float32 could no longer tell the others apart


class Examples(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    columns: tuple[Column, ...]


def read_examples(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    **layout: Any,
) -> Examples:
    ignore, categorical = as_list(ignore), as_list(categorical)
    table = read_table(path, Layout(**layout), [target, *ignore, *categorical], categorical)
    table, y = _with_targets(table, target)
    left_out = {key(name) for name in (target, *ignore)}
    names = [table.titles[name] for name in table.cells if name not in left_out]
    columns = interpret(table, names, categorical)
    x = encode(table, columns)
    for column, first in zip(columns, first_features(columns), strict=True):
        if column.kind != "category":
            _require_one_scale(table, column.name, x[:, first].copy())
    kinds = ", ".join(f"{each.name!r} ({each.width})" for each in columns if each.categories)
    size = f"{len(y)} rows, {counted(len(columns), 'column')}"
    log.info("%s: %s%s.", path, size, kinds and f"; categories in {kinds}")
    return Examples(x, y, columns)


def _with_targets(table: Sheet, target: str) -> tuple[Sheet, np.ndarray]:
    """The rows that have a target, and those targets."""
    y = as_numbers(table, target)
    if (unknown := np.isnan(y)).any():
        log.info("Leaving out %s with no %r.", counted(unknown.sum(), "row"), target)
        table, y = replace(table, cells=table.cells[~unknown]), y[~unknown]
    if len(y) < FEWEST_ROWS:
        rows = counted(len(y), "row")
        raise InputError(f"{table.path} has {rows} with a target, and needs at least {FEWEST_ROWS}")
    if np.ptp(y) == 0:
        raise InputError(f"{table.path}: the target {target!r} is constant, so cannot be predicted")
    if np.isclose(y[-1], y[:-1].sum(), rtol=1e-4, atol=0) and abs(y[-1]) > 2 * np.abs(y[:-1]).max():
        raise InputError(f"{table.where(target, -1)} is the total of the rest; delete that row")
    _require_one_scale(table, target, y)
    return table, y


def _require_one_scale(table: Sheet, name: str, values: np.ndarray) -> None:
    """A placeholder such as 1e30 would standardise every other value to the same number."""
    distinct = np.unique(values[~np.isnan(values)])
    low, middle, high = distinct[(len(distinct) - 1) * np.arange(1, 4) // 4]
    problem = (
        "is over a million times further out than the other values. "
        "Empty it if it marks a missing value, or take the column's logarithm"
    )
    if high > low:
        far = np.abs(values - middle) > FARTHEST * (high - low)
        table.refuse(name, far, problem)
