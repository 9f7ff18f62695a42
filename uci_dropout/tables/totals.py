"""Rows that only summarise the others: totals, subtotals, averages and the like."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from uci_dropout.tables.cells import Cells, is_text, matches
from uci_dropout.tables.sheet import Sheet

TOTAL = r"(?:.* )?(?:sub-?)?totals?(?: .*)?|sum|summe|gesamt|somme|totale|suma|totaal"
STATISTIC = r"average|avg\.?|mean|median|min(?:imum)?|max(?:imum)?|count|st(?:an)?d\.? ?(?:dev\w*)?"
RARE = 3  # rows, above which a word such as Average is a category
ENDS = 3  # rows at the top and at the bottom, where an unlabelled average may stand


def summary_rows(sheet: Sheet, target: str, y: np.ndarray) -> np.ndarray:
    """Which rows look like a summary and have a target that is one. `y` has no NaN."""
    features = [name for name in sheet.columns if name != sheet.title(target)]
    is_total, is_labelled = _labels(sheet, features)
    suspects = is_labelled | _without_features(sheet, features)
    found = _subtotals(y, is_total, suspects)
    rest = y[~suspects]
    if len(rest) < 3:
        return found
    # An unlabelled total has sums in its other cells too, and towers over the rest.
    top = np.flatnonzero(~suspects)[np.abs(rest).argmax()]
    others = np.delete(rest, np.abs(rest).argmax())
    middles = _rows_of_means(sheet, features, y, suspects, top)
    for data in (others, y[~suspects & ~middles & (np.arange(len(y)) != top)]):
        if _equal(y[top], data.sum()) and abs(y[top]) > 2 * np.abs(data).max():
            found[top] = True
    found |= middles
    # Some suspects may be true rows, so the statistics are tried with and without the others.
    for i in np.flatnonzero(suspects & ~found)[:100]:
        for left_out in (suspects, is_labelled, np.zeros_like(suspects)):
            data = y[~(left_out | found | (np.arange(len(y)) == i))]
            statistics = [data.sum(), data.mean()]
            if is_labelled[i]:
                statistics += [np.median(data), data.min(), data.max(), len(data)]
                statistics += [data.std(), data.std(ddof=1)]
            found[i] |= any(_equal(y[i], each) for each in statistics)
    return found


def _equal(cell: float, statistic: float) -> bool:
    """As far as the cell's own digits go."""
    decimals = len(np.format_float_positional(cell, trim="-").partition(".")[2])
    return abs(cell - statistic) <= max(0.5 * 10.0**-decimals, 1e-4 * abs(statistic))


def _labels(sheet: Sheet, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows with a cell that says total, and those with that or any other statistic's name."""
    is_total, is_statistic = np.zeros((2, len(sheet)), bool)
    for cells in filter(is_text, map(sheet.cells, names)):
        # Most cells of most columns start with a digit, which is far quicker to see.
        places = np.flatnonzero(pc.greater_equal(cells, "A").fill_null(False))
        worded = cells.take(places).dictionary_encode()
        words, codes = worded.dictionary, np.asarray(worded.indices)
        is_rare = np.bincount(codes, minlength=len(words)) <= RARE
        is_total[places] |= matches(words, f"(?:{TOTAL}):?")[codes]
        is_statistic[places] |= (matches(words, f"(?:{STATISTIC}):?") & is_rare)[codes]
    is_total &= is_total.mean() < 0.3
    return is_total, is_total | is_statistic


def _without_features(sheet: Sheet, names: list[str]) -> np.ndarray:
    empty = np.ones(len(sheet), bool)
    for cells in map(sheet.cells, names):
        empty &= _is_empty(cells)
    return empty


def _is_empty(cells: Cells) -> np.ndarray:
    return np.asarray(cells.is_null()) if is_text(cells) else np.isnan(cells)


def _subtotals(y: np.ndarray, is_total: np.ndarray, suspects: np.ndarray) -> np.ndarray:
    """The labelled rows that add up the run of rows just above them, or just below."""
    found, places = np.zeros(len(y), bool), np.flatnonzero(suspects)
    runs = np.split(np.where(suspects, 0, y), places)
    for i, above, below in zip(places, runs, runs[1:], strict=False):
        found[i] = is_total[i] and any(
            run.any() and _equal(y[i], run.sum()) for run in (above, below)
        )
    return found


def _rows_of_means(
    sheet: Sheet, names: list[str], y: np.ndarray, suspects: np.ndarray, top: int
) -> np.ndarray:
    """Rows at either end with the others' mean in each column of plain numbers, and no more."""
    found, rows = np.zeros(len(y), bool), np.arange(len(y))
    for data in (~suspects, ~suspects & (rows != top)):
        is_mean = ((rows < ENDS) | (rows >= len(y) - ENDS)) & _is_mean(y, data)
        for name in names:
            if is_mean.any():
                is_mean &= _is_empty(sheet.cells(name)) | _is_mean(_floats(sheet, name), data)
        found |= is_mean & ~suspects
    return found


def _is_mean(values: np.ndarray, data: np.ndarray) -> np.ndarray:
    known = values[data & ~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values), bool)
    return np.abs(values - known.mean()) <= 0.005 * known.std()


def _floats(sheet: Sheet, name: str) -> np.ndarray:
    """All NaN, unless the column has only plain numbers."""
    cells = sheet.cells(name)
    try:
        values = np.asarray(cells.cast(pa.float64())) if is_text(cells) else cells
    except pa.ArrowInvalid:
        return np.full(len(cells), np.nan)
    return values if values.dtype.kind == "f" else np.full(len(cells), np.nan)
