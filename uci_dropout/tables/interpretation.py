"""What a table's columns mean: numbers, dates, times, categories, groups, or nothing of use."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from uci_dropout.errors import InputError
from uci_dropout.tables import dates
from uci_dropout.tables.categories import category_numbers, count_categories
from uci_dropout.tables.cells import MISSING_WORDS, is_mostly, is_text, matches, sample_of
from uci_dropout.tables.column import ENOUGH_EMPTY, Column
from uci_dropout.tables.encoding import read_quantity
from uci_dropout.tables.numbers import AMOUNT, decimal_of, is_currency, read_plain, units_of
from uci_dropout.tables.sheet import Sheet, key

log = logging.getLogger(__name__)

MOST_CATEGORIES = 1000
MOST_LEARNT_GROUPS = 50  # more than these only decide which rows are held out together
MANY = 20  # distinct values
ROW_NUMBER = r"index|idx|no\.|nr|#|row ?(?:names?|number)?|unnamed:? \d+"
_UNIT_OF_STUDY = "subject|subj|patient|participant|person|individual|specimen|user|customer|student"
ID = (
    r"(?:.*[ _.-])?(?:id|uuid|key)|id[ _.-].*|[psu]id"
    rf"|(?:{_UNIT_OF_STUDY}|client|household|animal|respondent|employee|member|account|device)"
    r"[ _.-]?(?:id|no\.?|nr|num|number|code|#)"
    rf"|{_UNIT_OF_STUDY}"
)


class Meaning(NamedTuple):
    columns: tuple[Column, ...]
    groups: np.ndarray | None  # a number for each row, if some column says which belong together
    are_groups_learnt: bool  # that column is among the others


def interpret(
    sheet: Sheet, names: Sequence[str], categorical: Collection[str] = (), group: str | None = None
) -> Meaning:
    """The columns that can inform a prediction. It says which it leaves out, and why."""
    declared, named_group = set(map(sheet.title, categorical)), group and sheet.title(group)
    columns, groupings = [], {}
    for name in names:
        column = _interpret(sheet, name, name in declared, name == named_group)
        if isinstance(column, Column) and column.is_group:
            groupings[name] = len(column.categories), _group_numbers(sheet, column)
            log.info("Column %r names %d groups of rows.", name, len(column.categories))
            if len(column.categories) > (
                MOST_CATEGORIES if name in declared else MOST_LEARNT_GROUPS
            ):
                continue
        if isinstance(column, str):
            log.info("Leaving out column %r: %s.", name, column)
        else:
            columns.append(column)
    if not columns and sheet.layout is not None:
        raise InputError(f"{sheet.source} has no column to predict from")
    if named_group and named_group not in groupings:
        raise InputError(f"{sheet.source}: column {named_group!r} must name at least two groups")
    finest = named_group or max(groupings, key=lambda name: groupings[name][0], default=None)
    is_learnt = any(column.name == finest for column in columns)
    return Meaning(tuple(columns), groupings[finest][1] if finest else None, is_learnt)


def _interpret(sheet: Sheet, name: str, is_declared: bool, is_group: bool) -> Column | str:
    """The column, or the reason to leave it out."""
    dtype = getattr(sheet.columns[name], "dtype", None)
    is_labels = isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind != "M"
    kind = "category" if is_declared or is_group or is_labels else _kind(sheet, name)
    is_id = bool(re.fullmatch(ID, key(name)) or re.search(r"[a-z](Id|ID)$", name))
    if kind != "category":
        column = _as_quantity(sheet, name, kind, is_id)
        if column is not None:
            return column
    counts = count_categories(sheet, name, is_declared or is_labels)
    if len(counts) < 2 and not (counts and len(sheet) - counts.total() >= ENOUGH_EMPTY):
        return "it is constant" if counts else "it is empty"
    if not (is_declared or is_group) and len(counts) > max(MANY // 2, 0.9 * counts.total()):
        return "it is an identifier, with other text in nearly every row"
    column = Column(name, "category", tuple(sorted(counts)), is_group or is_id)
    if not column.is_group:
        _check_categories(sheet, name, counts)
    return column


def _kind(sheet: Sheet, name: str) -> str:
    cells = sheet.cells(name)
    if not is_text(cells):
        if cells.dtype.kind != "f":
            return "date" if cells.dtype.kind == "M" else "time"
        could_be_days = np.all(np.isnan(cells) | (cells > 19e6) & (cells < 21e6))
        if not could_be_days:
            return "number"
        cells = sheet.text(name)
    first = cells.drop_null()[:1].to_pylist()
    if read_plain(sheet, name) and not (first and re.fullmatch(dates.NUMBER_LIKE_DATE, first[0])):
        return "number"  # the usual case, and quick
    sample = sample_of(cells)
    values = sample.unique()
    if len(values) > 1 and matches(values, dates.NUMBER_LIKE_DATE).all():
        return "date"
    if not len(values):
        return "number"
    if is_mostly(sample, dates.TIME):
        return "time"
    # A few codes such as 1.2.3 or 3A are labels. Many are meant as dates or measurements.
    if is_mostly(sample, dates.DATE) and (len(values) > MANY or dates.formats_of(values)):
        return "date"
    if is_mostly(sample, f"'?{AMOUNT}|.*\\d[.,]-+|[-+]?inf") and _share_a_unit(values, cells):
        return "number"
    return "category"


def _share_a_unit(values: pa.Array, cells: pa.Array) -> bool:
    """Many values do if the odd units are few enough to be mistakes: addresses have hundreds.

    A few values do only if all have the same one. Among 1 BHK and 2 BHK, Studio is a label too.
    """
    units = set(units_of(values))
    if len(values) > MANY:
        return len(units) <= 5
    if matches(values, r"\d+(?:[a-f]|st|nd|rd|th)|\d+\.\d\d?\.\d+").any():
        return False
    if all(is_currency(unit) or unit in ("", "%") for unit in units):
        return True
    return len(units) == 1 and not matches(cells.unique(), "|".join(MISSING_WORDS[:4])).any()


def _as_quantity(sheet: Sheet, name: str, kind: str, is_id: bool) -> Column | str | None:
    """None if its numbers are only labels."""
    flags = ", or name the column in --categorical or --ignore"
    hint = sheet.advice(flags, ", or make the column a category")
    values, column, remark = read_quantity(sheet, Column(name, kind), hint, is_learnt=False)
    known = values[~np.isnan(values)]
    # A tick or nothing is as good as a yes or a no.
    if not len(known) or (np.ptp(known) == 0 and len(values) - len(known) < ENOUGH_EMPTY):
        return "it is constant" if len(known) else "it is empty"
    if (
        (is_id or re.fullmatch(ROW_NUMBER, key(name)))
        and kind == "number"
        and not (known % 1).any()
    ):
        if len(np.unique(known)) > 0.9 * len(known):
            return "it is an identifier"
        if is_id:
            return None
    if kind != "number":
        log.info("Column %r holds %ss%s.", name, kind, remark and f", read {remark}")
    elif remark:
        log.info("Column %r is read as numbers: %s.", name, remark)
    elif len(known) > MANY and (np.diff(known) == 1).all():
        log.info("Column %r counts up by one. If it only numbers the rows, leave it out.", name)
    if kind == "number" and not column.decimal and sheet.separator:  # new rows may have a mark
        return Column(name, decimal=decimal_of(sheet), unit=column.unit)
    return column


def _check_categories(sheet: Sheet, name: str, counts: Counter[str]) -> None:
    if len(counts) > MOST_CATEGORIES:
        advice = sheet.advice("--ignore it", "drop it")
        raise InputError(
            f"{sheet.source}: column {name!r} has {len(counts):,} categories, over the limit of "
            f"{MOST_CATEGORIES:,}; {advice}"
        )
    if lone := [repr(label) for label, count in counts.items() if count == 1][:5]:
        log.info(
            "Column %r has categories seen only once, perhaps typos: %s.", name, ", ".join(lone)
        )


def _group_numbers(sheet: Sheet, column: Column) -> np.ndarray:
    """A row whose cell is empty is a group of its own."""
    numbers = category_numbers(sheet, column.name, column.categories)
    return np.where(numbers < 0, column.width + np.arange(len(sheet)), numbers)
