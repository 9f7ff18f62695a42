"""The numbers that stand for a table's cells."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uci_dropout.errors import InputError, counted
from uci_dropout.tables.categories import EMPTY, UNSEEN, category_numbers
from uci_dropout.tables.column import Column, spans
from uci_dropout.tables.dates import read_dates, read_times
from uci_dropout.tables.numbers import read_numbers
from uci_dropout.tables.sheet import MOST_CELLS, Sheet

log = logging.getLogger(__name__)


class Quantity(NamedTuple):
    values: np.ndarray
    column: Column  # with the spelling that was found
    remark: str


def read_quantity(sheet: Sheet, column: Column, hint: str = "", is_learnt: bool = True) -> Quantity:
    """A column of numbers, dates or times. It is read once, to interpret it and to encode it."""

    def read() -> Quantity:
        if column.kind == "number":
            values, decimal, unit, remark = read_numbers(
                sheet, column.name, column if is_learnt else None, hint
            )
            return Quantity(values, replace(column, decimal=decimal, unit=unit), remark)
        if column.kind == "date":
            values, order, remark = read_dates(sheet, column.name, column.date_order, hint)
            return Quantity(values, replace(column, date_order=order), remark)
        return Quantity(read_times(sheet, column.name, hint).values, column, "")

    return sheet.once((read_quantity, column.name), read)


def encode(sheet: Sheet, columns: Sequence[Column]) -> np.ndarray:
    """Rows x features. An empty cell is NaN, and a category that is not known has only zeros."""
    rows, width = len(sheet), sum(column.width for column in columns)
    if rows * width > MOST_CELLS:
        raise InputError(
            f"{sheet.source} makes {rows:,} rows of {width:,} features, over the limit of "
            f"{MOST_CELLS:,} cells"
        )
    x = np.empty((rows, width))
    for column, span in zip(columns, spans(columns), strict=True):
        if column.kind == "category":
            empty = _encode_categories(sheet, column, x[:, span])
        else:
            x[:, span.start] = values = read_quantity(sheet, column).values
            empty = np.isnan(values)
        if empty.any():
            log.info("Column %r has %s.", column.name, counted(empty.sum(), "empty cell"))
    return x


def _encode_categories(sheet: Sheet, column: Column, block: np.ndarray) -> np.ndarray:
    """Fill `block`, and say which cells are empty."""
    numbers = category_numbers(sheet, column.name, column.categories)
    block[:] = numbers[:, None] == np.arange(column.width)
    block[numbers == EMPTY] = np.nan
    if (unseen := numbers == UNSEEN).any():
        labels = sheet.text(column.name).filter(unseen).unique()[:5].to_pylist()
        log.info(
            "Column %r has %s in categories unseen in training (%s).",
            column.name,
            counted(unseen.sum(), "cell"),
            ", ".join(map(repr, labels)),
        )
    return numbers == EMPTY
