"""Rows that only summarise others: totals, subtotals, averages and the like.

Such a row must look like one, and its target must be that summary. A category may be called
Average, and a true row may happen to have the mean.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from uci_dropout.tables.cells import Cells, is_text, matches
from uci_dropout.tables.numbers import read_plain
from uci_dropout.tables.sheet import Sheet

Statistic = Callable[[np.ndarray], Any]
LABELS: dict[str, list[Statistic]] = {
    r"(?:sub-?)?totals?|sum|summe|gesamt|somme|totale|suma|totaal": [np.sum],
    r"all|overall": [np.sum, np.mean],
    r"average|avg\.?|mean": [np.mean],
    r"median": [np.median],
    r"min(?:imum)?": [np.min],
    r"max(?:imum)?": [np.max],
    r"count": [len],
    r"st(?:an)?d\.? ?(?:dev\w*)?": [np.std, partial(np.std, ddof=1)],
}
RARE = 0.3  # of the rows, above which no word marks summaries
ENDS = 3  # rows at the top and at the bottom, where an unlabelled average may stand
MOST_SUSPECTS = 1000


def summary_rows(sheet: Sheet, target: str, y: np.ndarray) -> np.ndarray:
    """`y` has no NaN."""
    names = [name for name in sheet.columns if name != sheet.title(target)]
    claims, empties = _claims(sheet, names), np.zeros(len(y), int)
    for cells in map(sheet.cells, names):
        empties += _is_empty(cells)
    for row in np.flatnonzero(empties == len(names))[:MOST_SUSPECTS].tolist():
        claims[row] = [np.sum, np.mean]
    suspects = np.isin(np.arange(len(y)), list(claims))
    if (~suspects).sum() < 3:
        return np.zeros(len(y), bool)
    found = _unlabelled(sheet, names, y, suspects)
    has_gaps = (empties > np.median(empties)) & (empties < len(names))  # beside its label
    for row, statistics in claims.items():
        for data in _summarised(y, row, suspects, found):
            found[row] |= any(_is(y[row], each, data, has_gaps[row]) for each in statistics)
    return found


def _claims(sheet: Sheet, names: list[str]) -> dict[int, list[Statistic]]:
    """The rows with a label such as Total or North average, and what each would then hold."""
    claims: dict[int, list[Statistic]] = {}
    for name in names:
        if is_text(cells := sheet.cells(name)) and not read_plain(sheet, name):
            rows = np.flatnonzero(matches(cells, rf"(?:.* )?(?:{'|'.join(LABELS)})(?: .*|:)?"))
            for label, statistics in LABELS.items() if len(rows) else ():
                own = rows[matches(cells.take(rows), rf"(?:.* )?(?:{label})(?: .*|:)?")]
                if len(own) <= min(RARE * len(sheet), MOST_SUSPECTS):
                    claims |= dict.fromkeys(own.tolist(), statistics)
    return claims


def _summarised(
    y: np.ndarray, row: int, suspects: np.ndarray, found: np.ndarray
) -> Iterator[np.ndarray]:
    """The targets that a row might summarise: all, or the run just above it, or just below."""
    others = ~found & (np.arange(len(y)) != row)
    yield y[others & ~suspects]
    yield y[others]  # the other suspects may be true rows
    places = np.flatnonzero(~suspects)
    for run in (
        np.split(places, np.flatnonzero(np.diff(places) > 1) + 1) if suspects.sum() > 1 else ()
    ):
        if len(run) > 1 and (0 < row - run[-1] <= 2 or run[0] - row == 1):
            yield y[run]


def _is(cell: float, statistic: Statistic, data: np.ndarray, has_gaps: bool) -> bool:
    """Whether the cell is that statistic, to its own digits, where that is no matter of chance."""
    value, spread = float(statistic(data)), float(data.std())
    rounding = 0.5 * 10.0 ** -len(np.format_float_positional(cell, trim="-").partition(".")[2])
    if statistic is np.sum:  # each of its terms may have been rounded too
        allowed = max(2 * rounding * len(data) ** 0.5, 1e-4 * abs(value))
        is_beyond_chance = has_gaps or rounding < spread / 100 or abs(cell) > 2 * np.abs(data).max()
    else:
        allowed = max(rounding, 1e-6 * abs(value))
        is_beyond_chance = has_gaps or (rounding < spread / 200 and statistic is np.mean)
    return bool(is_beyond_chance and cell != 0 and abs(cell - value) <= allowed)


def _unlabelled(sheet: Sheet, names: list[str], y: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    """Rows with sums or means in their other cells too, and no label."""
    rows, found = np.arange(len(y)), np.zeros(len(y), bool)
    is_top = rows == np.where(suspects, 0, np.abs(y)).argmax()
    for data in (~suspects, ~suspects & ~is_top):
        is_mean = ((rows < ENDS) | (rows >= len(y) - ENDS)) & ~suspects & _is_mean(y, data)
        for name in names:
            if is_mean.any():
                is_mean &= _is_empty(sheet.cells(name)) | _is_mean(_floats(sheet, name), data)
        found |= is_mean
    (top,) = y[is_top]
    for data in (y[~suspects & ~is_top], y[~suspects & ~is_top & ~found]):
        found |= is_top & (abs(top) > 2 * np.abs(data).max()) & _is(top, np.sum, data, False)
    return found


def _is_empty(cells: Cells) -> np.ndarray | bool:
    if is_text(cells):
        return bool(cells.null_count) and np.asarray(cells.is_null())
    return np.isnan(cells)


def _is_mean(values: np.ndarray, data: np.ndarray) -> np.ndarray:
    known = values[data & ~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values), bool)
    return np.abs(values - known.mean()) <= 0.005 * known.std()


def _floats(sheet: Sheet, name: str) -> np.ndarray:
    """All NaN, unless the column has only plain numbers."""
    cells = sheet.cells(name)
    if is_text(cells):
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64()))
    elif cells.dtype.kind == "f":
        return np.asarray(cells)
    return np.full(len(sheet), np.nan)
