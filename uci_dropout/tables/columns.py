"""What a table's columns mean, and the numbers that stand for them."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd

from uci_dropout.errors import InputError, counted
from uci_dropout.tables.cells import as_days, as_numbers, as_words
from uci_dropout.tables.sheet import EMPTY, MOST_CELLS, Sheet, key

log = logging.getLogger(__name__)

MOST_CATEGORIES = 1000
MANY = 20  # distinct values

# What a cell looks like. These decide a column's kind; `cells` then reads it strictly.
TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
ISO_DATE = rf"\d{{4}}-\d\d(?:-\d\d(?:[T ]{TIME}(?:Z|[+-]\d\d:?\d\d)?)?)?"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WORDED_DATE = rf"\d\d?[ -]{MONTH}[ -]\d{{2,4}}|{MONTH} \d\d?,? \d{{4}}"
OTHER_DATE = rf"(?:\d{{1,4}}([./-])\d\d?\1\d{{1,4}}|{WORDED_DATE})(?:[T ,].*)?|{TIME}"
DATE = f"{ISO_DATE}|{OTHER_DATE}"
AMOUNT = r"[-+\u2212(']?[$€£¥]?\s?[-+\u2212]?[.,]?\d[\d.,'\u2019\s]*(?:e[-+]?\d+)?\s?[%$€£¥)-]?"
AMOUNT_WITH_UNIT = rf"(?:[a-z]{{3}}\s)?{AMOUNT}\s?[^\d\s]{{0,8}}\d?"
IDENTIFIER = (
    r"(?:.*[ _.-])?(?:id|uuid|key)|index|idx|no\.|nr|#|row ?(?:names?|number)?|unnamed:? \d+"
)


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # number, date or category
    categories: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        return len(self.categories) or 1


def interpret(
    table: Sheet, names: Sequence[str], categorical: Collection[str]
) -> tuple[Column, ...]:
    """The columns that can inform a prediction. It says which it leaves out, and why."""
    columns, labels = [], set(map(key, categorical))
    for name in names:
        column = _interpret(table, name, key(name) in labels)
        if isinstance(column, str):
            log.info("Leaving out column %r: %s.", name, column)
        else:
            columns.append(column)
    if not columns:
        raise InputError(f"{table.path} has no column to predict from")
    return tuple(columns)


def _interpret(table: Sheet, name: str, is_category: bool) -> Column | str:
    """The column, or the reason to leave it out."""
    cells = table[name]
    if is_category:
        return _as_category(table, name, as_words(cells, empty=()).value_counts(), insisted=True)
    if cells.dtype.kind in "iufMm":
        return _as_quantity(table, name, is_date=cells.dtype.kind == "M")
    counts = as_words(cells).value_counts()
    # A few values with a unit, such as "36 months", are labels. Many are measurements.
    amount = AMOUNT_WITH_UNIT if len(counts) > MANY else AMOUNT
    if _is_mostly(counts, f"{DATE}|{amount}"):
        return _as_quantity(table, name, is_date=_is_mostly(counts, DATE))
    return _as_category(table, name, counts, insisted=False)


def _as_quantity(table: Sheet, name: str, is_date: bool) -> Column | str:
    values = as_days(table, name) if is_date else as_numbers(table, name, is_feature=True)
    known = values[~np.isnan(values)]
    if not len(known) or np.ptp(known) == 0:
        return "it is constant" if len(known) else "it is empty"
    is_named_id = re.fullmatch(IDENTIFIER, key(name)) or re.search(r"[a-z](Id|ID)$", name)
    if is_named_id and not (known % 1).any() and len(np.unique(known)) > 0.9 * len(known):
        return "it is an identifier"
    if is_date:
        log.info("Column %r holds dates, which count as days since 1970.", name)
    elif len(known) > MANY and (np.diff(known) == 1).all():
        log.info("Column %r counts up by one. If it only numbers the rows, --ignore it.", name)
    return Column(name, "date" if is_date else "number")


def _as_category(table: Sheet, name: str, counts: pd.Series, insisted: bool) -> Column | str:
    count = len(counts)
    if count < 2:
        return "it is constant" if count else "it is empty"
    if not insisted and count > MANY // 2 and count > 0.9 * counts.sum():
        return "it is an identifier, with other text in nearly every row"
    if count > MOST_CATEGORIES:
        raise InputError(
            f"{table.path}: column {name!r} has {count:,} categories, over the limit of "
            f"{MOST_CATEGORIES:,}; --ignore it"
        )
    if lone := ", ".join(map(repr, counts.index[counts == 1][:5])):
        log.info("Column %r has categories seen only once, perhaps typos: %s.", name, lone)
    return Column(name, "category", tuple(sorted(counts.index)))


def _is_mostly(counts: pd.Series, pattern: str) -> bool:
    """Of the cells or of their distinct values, so that no repeated stray word can outvote them."""
    matches = map(re.compile(pattern, re.IGNORECASE).fullmatch, counts.index.tolist())
    matching = np.fromiter(map(bool, matches), bool)
    return len(counts) > 0 and max(matching.mean(), np.average(matching, weights=counts)) >= 0.5


def encode(table: Sheet, columns: Sequence[Column]) -> np.ndarray:
    """Rows x features, with one feature for each category, and NaN for what is not known."""
    rows, width = len(table.cells), sum(column.width for column in columns)
    if rows * width > MOST_CELLS:
        raise InputError(
            f"{table.path} makes {rows:,} rows of {width:,} features, over the limit of "
            f"{MOST_CELLS:,} cells"
        )
    x = np.empty((rows, width))
    for column, first in zip(columns, first_features(columns), strict=True):
        if column.kind == "category":
            empty = _encode_categories(table, column, x[:, first : first + column.width])
        else:
            read = as_days if column.kind == "date" else as_numbers
            x[:, first] = values = read(table, column.name)
            empty = int(np.isnan(values).sum())
        if empty:
            cells = counted(empty, "empty cell")
            log.info("Column %r has %s, filled in from the training rows.", column.name, cells)
    return x


def first_features(columns: Sequence[Column]) -> list[int]:
    return list(accumulate((column.width for column in columns[:-1]), initial=0))


def _encode_categories(table: Sheet, column: Column, block: np.ndarray) -> int:
    """Fill `block`, and count the empty cells."""
    empty = [word for word in EMPTY if key(word) not in column.categories]
    words = as_words(table[column.name], empty)
    codes = pd.Index(column.categories, object).get_indexer(words)
    block[:] = codes[:, None] == np.arange(column.width)
    block[codes < 0] = np.nan
    if len(unseen := words[codes < 0].dropna()):
        log.info(
            "Column %r has %s in categories unseen in training (%s); they count as empty.",
            column.name,
            counted(len(unseen), "cell"),
            ", ".join(map(repr, unseen.unique()[:5])),
        )
    return int((codes < 0).sum()) - len(unseen)
