"""A user's table as training data, or as rows to predict."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uci_dropout.datasets.cells import as_numbers
from uci_dropout.datasets.columns import Column, encode, interpret
from uci_dropout.datasets.tables import Layout, Sheet, key, read_table
from uci_dropout.errors import InputError, as_list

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
    y = as_numbers(table, target)
    if (unknown := np.isnan(y)).any():
        log.info("Leaving out %d rows with no %r.", unknown.sum(), target)
        table, y = replace(table, cells=table.cells[~unknown]), y[~unknown]
    if len(y) < FEWEST_ROWS:
        raise InputError(
            f"{path} has {len(y)} rows with a target, and at least {FEWEST_ROWS} are needed"
        )
    if np.ptp(y) == 0:
        raise InputError(
            f"{path}: the target {target!r} is constant, so there is nothing to predict"
        )
    if np.isclose(y[-1], y[:-1].sum(), rtol=1e-4, atol=0) and abs(y[-1]) > 2 * np.abs(y[:-1]).max():
        raise InputError(
            f"{table.where(target, -1)} is the total of the rows above; delete that row"
        )
    _require_one_scale(table, target, y)
    left_out = {key(name) for name in (target, *ignore)}
    names = [table.titles[name] for name in table.cells if name not in left_out]
    columns = interpret(table, names, categorical)
    x = encode(table, columns)
    for column, first in zip(columns, first_features(columns), strict=True):
        if column.kind != "category":
            _require_one_scale(table, column.name, x[:, first])
    described = [f"{each.name!r} ({each.width})" for each in columns if each.categories]
    log.info(
        "%s: %d rows, %d columns%s.",
        path,
        len(y),
        len(columns),
        f"; categories in {', '.join(described)}" * bool(described),
    )
    return Examples(x, y, columns)


def first_features(columns: Sequence[Column]) -> list[int]:
    return list(accumulate((column.width for column in columns[:-1]), initial=0))


def _require_one_scale(table: Sheet, name: str, values: np.ndarray) -> None:
    """A placeholder such as 1e30 would standardise every other value to the same number."""
    distinct = np.unique(values[~np.isnan(values)])
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75], method="lower")
    distances = np.nan_to_num(np.abs(values - middle))
    if high > low and distances.max() > FARTHEST * (high - low):
        position = int(distances.argmax())
        raise InputError(
            f"{table.where(name, position)}: "
            f"{values[position]:g} is over a million times further out than "
            "the other values. Empty it if it marks a missing value, or take the column's logarithm"
        )
