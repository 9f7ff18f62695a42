"""What a table's columns mean, and the numbers that stand for them."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uci_dropout.datasets.dataset import LARGEST_VALUE
from uci_dropout.datasets.tables import EMPTY, MOST_CELLS, Sheet, key
from uci_dropout.errors import InputError

log = logging.getLogger(__name__)

MOST_CATEGORIES = 1000
MANY = 20  # distinct values
TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
ISO_DATE = rf"\d{{4}}-\d\d(?:-\d\d(?:[T ]{TIME}(?:Z|[+-]\d\d:?\d\d)?)?)?"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WORDED_DATE = rf"\d\d?[ -]{MONTH}[ -]\d{{2,4}}|{MONTH} \d\d?,? \d{{4}}"
OTHER_DATE = rf"(?:\d{{1,4}}([./-])\d\d?\1\d{{1,4}}|{WORDED_DATE})(?:[T ,].*)?|{TIME}"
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
    columns = []
    for name in names:
        column = _interpret(table, name, key(name) in map(key, categorical))
        if isinstance(column, str):
            log.info("Leaving out column %r: %s.", name, column)
        else:
            columns.append(column)
    if not columns:
        raise InputError(f"{table.path} has no column to predict from")
    return tuple(columns)


def _interpret(table: Sheet, name: str, is_category: bool) -> Column | str:
    words = (
        None
        if _is_typed(table[name]) and not is_category
        else _words(table[name], () if is_category else EMPTY)
    )
    if words is not None and (
        is_category
        or not _is_mostly(
            words, AMOUNT_WITH_UNIT if words.nunique() > MANY else AMOUNT, ISO_DATE, OTHER_DATE
        )
    ):
        return _as_category(table, name, words, is_category)
    is_date = (
        table[name].dtype.kind == "M" if words is None else _is_mostly(words, ISO_DATE, OTHER_DATE)
    )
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


def _as_category(table: Sheet, name: str, words: pd.Series, insisted: bool) -> Column | str:
    count = words.nunique()
    if count < 2:
        return "it is constant" if count else "it is empty"
    if not insisted and count > MANY // 2 and count > 0.9 * words.count():
        return "it is an identifier, with other text in nearly every row"
    if count > MOST_CATEGORIES:
        raise InputError(
            f"{table.path}: column {name!r} has {count:,} categories, over the limit of "
            f"{MOST_CATEGORIES:,}; --ignore it"
        )
    counts = words.value_counts()
    if lone := list(map(repr, counts.index[counts == 1][:5])):
        log.info(
            "Column %r has categories seen only once, perhaps typos: %s.", name, ", ".join(lone)
        )
    return Column(name, "category", tuple(sorted(words.dropna().unique())))


def _is_typed(cells: pd.Series) -> bool:
    return bool(cells.dtype.kind in "iufMm")


def _words(cells: pd.Series, empty: Collection[str] = EMPTY) -> pd.Series:
    """Cells as lower-case text, the same whichever format they came from."""

    def spell(cell: object) -> str | None:
        is_whole = isinstance(cell, float) and cell.is_integer()
        return None if cell in empty else key(f"{cell:.0f}" if is_whole else cell)

    codes, distinct = pd.factorize(cells)
    return pd.Series(np.array([*map(spell, distinct), None], object)[codes], dtype=object)


def _is_mostly(words: pd.Series, *patterns: str) -> bool:
    """Of the cells or of their distinct values, so that no repeated stray word can outvote them."""
    counts = words.value_counts()
    matches = np.array(
        [
            any(re.fullmatch(each, word, re.IGNORECASE) for each in patterns)
            for word in counts.index
        ],
        bool,
    )
    return bool(
        len(counts) and (matches.mean() >= 0.5 or counts[matches].sum() >= counts.sum() / 2)
    )


def as_numbers(table: Sheet, name: str, is_feature: bool = False) -> np.ndarray:
    """An empty cell becomes NaN. Anything else that is not a finite number is an error."""
    cells = table[name]
    if cells.dtype.kind == "m":
        cells = cells / pd.Timedelta(days=1)
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan)
    else:
        codes, distinct = pd.factorize(cells)
        parsed = [_number(cell, table.decimal) for cell in distinct]
        if None in parsed:
            position = int((codes == parsed.index(None)).argmax())
            raise InputError(
                f"{table.where(name, position)}: "
                f"{_advice(str(cells.iloc[position]), table.decimal, is_feature)}"
            )
        values = np.array([*parsed, np.nan], float)[codes]
    if (wrong := np.abs(values) > LARGEST_VALUE).any():
        position = int(wrong.argmax())
        raise InputError(
            f"{table.where(name, position)}: "
            f"{values[position]:g} is not a finite number within ±{LARGEST_VALUE}"
        )
    return values


def _number(cell: object, decimal: str) -> float | None:
    if isinstance(cell, str):
        if cell in EMPTY:
            return np.nan
        if "_" in cell or (decimal == "," and "." in cell):
            return None
        cell = cell.replace(decimal, ".").replace("\N{MINUS SIGN}", "-")
    try:
        return float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None


def _advice(cell: str, decimal: str, is_feature: bool) -> str:
    other = "," if decimal == "." else "."
    if _number(cell, other) is not None:
        return (
            f"{cell!r} is not a number. If {other!r} is the decimal mark, give --decimal "
            f"'{other}'; if it groups thousands, remove it"
        )
    advice = f"{cell[:60]!r} is not a number. Correct or empty it"
    return f"{advice}, or name the column in --categorical or --ignore" if is_feature else advice


def as_days(table: Sheet, name: str) -> np.ndarray:
    cells = (
        table[name].mask(table[name].isin(EMPTY)) if table[name].dtype.kind == "O" else table[name]
    )
    dates = pd.to_datetime(
        cells if cells.dtype.kind == "M" else cells.map(str, na_action="ignore"),
        format="ISO8601",
        errors="coerce",
        utc=True,
    )
    if (wrong := (dates.isna() & cells.notna()).to_numpy()).any():
        position = int(wrong.argmax())
        raise InputError(
            f"{table.where(name, position)}: {str(cells.iloc[position])[:60]!r} is not a date as "
            "YYYY-MM-DD. Write dates so, or --ignore the column"
        )
    return ((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(
        float, na_value=np.nan
    )


def encode(table: Sheet, columns: Sequence[Column]) -> np.ndarray:
    """Rows x features, with one feature for each category, and NaN for what is not known."""
    rows, width = len(table.cells), sum(column.width for column in columns)
    if rows * width > MOST_CELLS:
        raise InputError(
            f"{table.path} makes {rows:,} rows of {width:,} features, over the limit of "
            f"{MOST_CELLS:,} cells"
        )
    x, first = np.empty((rows, width)), 0
    for column in columns:
        block = x[:, first : first + column.width]
        if column.kind == "category":
            empty = _encode_categories(table, column, block)
        else:
            block[:, 0] = values = (as_days if column.kind == "date" else as_numbers)(
                table, column.name
            )
            empty = int(np.isnan(values).sum())
        if empty:
            log.info(
                "Column %r has %d empty cells, filled in from the training rows.",
                column.name,
                empty,
            )
        first += column.width
    return x


def _encode_categories(table: Sheet, column: Column, block: np.ndarray) -> int:
    words = _words(
        table[column.name], [each for each in EMPTY if key(each) not in column.categories]
    )
    codes = pd.Index(column.categories).get_indexer(words)
    block[:] = codes[:, None] == np.arange(column.width)
    block[codes < 0] = np.nan
    if len(unseen := words[codes < 0].dropna()):
        examples = ", ".join(map(repr, unseen.unique()[:5]))
        log.info(
            "Column %r has %d cells in categories unseen in training (%s); they count as empty.",
            column.name,
            len(unseen),
            examples,
        )
    return int(words.isna().sum())
