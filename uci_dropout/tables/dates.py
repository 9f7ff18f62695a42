"""Dates and times in any one spelling, as days since 1970 or since midnight."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from uci_dropout.tables.cells import distinct, is_text, matches, sample_of, without_missing
from uci_dropout.tables.sheet import Sheet

# What cells look like. These only decide a column's kind; a format then reads it strictly.
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d+:\d\d(?::\d\d(?:\.\d+)?)?"
DOTTED_MONTH = rf"{_MONTH}\.{_YEAR}|{_YEAR}\.{_MONTH}"
NUMBER_LIKE_DATE = rf"{DOTTED_MONTH}|{_YEAR}{_MONTH}{_DAY}"
TIME = rf"(?:-?\d+ days?,? \+?)?{_CLOCK}(?: ?[ap]m)?"
DATE = "|".join(
    [
        r"\d{1,4}(?:-\d\d?-|/\d\d?/|\. ?\d\d?\. ?|年\d\d?月)\d{1,4}(?:[T ,日].*)?",
        rf"{_YEAR}[-/]\d\d|\d\d?[-/]{_YEAR}|{_YEAR}[- ]?Q[1-4]|Q[1-4][- ]{_YEAR}",
        rf"(?:[a-z]+\.?,? )?(?:\d\d?\w*[-/. ]*)?{_NAME}[-/, ]*\d+(?:st|nd|rd|th)?(?:[-, ].*)?",
        rf"{_YEAR}(?:[ -]{_NAME}|M\d\d|-?W\d\d|_\d\d_\d\d|{_MONTH}{_DAY}[T ]\d[\d:]+Z?)",
        rf"\d\d?\.? [^\d ]+ {_YEAR}",  # a month in another language, which is then refused
    ]
)

ISO = "ISO8601"
PIVOT = 2050  # a year of two digits lies in the hundred before this one
# The spellings that pandas does not infer: a year of two digits, no day, or a 12-hour clock.
_DAYS = [
    *(mark.join(f"%{part}" for part in order) for mark in "/.-" for order in ("dmy", "mdy", "ymd")),
    *(mark.join(f"%{part}" for part in order) for mark in "/.-" for order in ("dmY", "mdY", "Ymd")),
    *(f"%d{mark}%{month}{mark}%{year}" for mark, month, year in product(" -/", "bB", "yY")),
    *(f"%{month} %d, %{year}" for month, year in product("bB", "yY")),
    *(spelling for name in ("%b", "%B") for spelling in (f"{name} %Y", f"{name}-%Y", f"%Y {name}")),
    *("%b-%y", "%Y-%b", "%d%b%y", "%YM%m", "%Y_%m_%d", "%G-W%V-%u"),
    *(spelling for mark in "/.-" for spelling in (f"%m{mark}%Y", f"%Y{mark}%m")),
    "%Y年%m月%d日",
]
_TIMES = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
_TIDYING = {  # what varies within one spelling, or has no format code
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ": "",
    r"(\d)(?:st|nd|rd|th)\b": r"\1",
    r"\bsept\b": "Sep",
    r"([a-z])\.": r"\1",
    r"(\d)([ap]m)$": r"\1 \2",
    r"^(\d{4})-?W(\d\d)$": r"\1-W\2-1",
    r"^Q(\d)[- ](\d{4})$": r"\2Q\1",
    **{rf"[- ]?Q{quarter + 1}$": f"-{3 * quarter + 1:02}" for quarter in range(4)},
}


class Dates(NamedTuple):
    values: np.ndarray  # NaN for an empty cell
    order: str | None = None  # of day, month and year, where the spelling leaves that open
    remark: str = ""


def read_dates(sheet: Sheet, name: str, learnt_order: str | None = None, hint: str = "") -> Dates:
    cells = sheet.cells(name)
    if not is_text(cells) and cells.dtype.kind == "M":
        return Dates(_days(cells))
    text = cells if is_text(cells) else sheet.text(name)
    with suppress(pa.ArrowInvalid):  # the quick way
        text[:100].cast(pa.timestamp("us"))
        return Dates(_days(np.asarray(text.cast(pa.timestamp("us")))))
    words, rows = distinct(text)
    words = _tidied(without_missing(words))
    is_known = np.asarray(words.is_valid())
    given = sheet.layout.date_order if sheet.layout else None
    readings = {each: _parse(words, each) for each in formats_of(words, given)}
    failures = {each: np.isnan(days) & is_known for each, days in readings.items()}
    if not (possible := [each for each in readings if not failures[each].any()]):
        wrong = min(failures.values(), key=np.sum, default=is_known)
        problem = (
            "is not a date like the others" if wrong.sum() < is_known.sum() else "is not a date"
        )
        sheet.refuse(
            name, wrong[rows], f"{problem}. Correct it, or write dates as YYYY-MM-DD{hint}"
        )
        return Dates(np.full(len(rows), np.nan))
    if learnt_order and not given and {*map(_order, possible)}.isdisjoint({learnt_order, None}):
        remedy = sheet.advice(
            f"give --date-order {_order(possible[0])}", "convert the column to dates"
        )
        others = formats_of(words, learnt_order)
        wrong = np.isnan(_parse(words, others[0])) & is_known if others else is_known
        sheet.refuse(
            name, wrong[rows], f"is not {learnt_order} as in training. Correct it, or {remedy}"
        )
    if len(possible) > 1:
        orders = [*_proven_orders(sheet), learnt_order]
        possible = [each for order in orders for each in possible if _order(each) == order][
            :1
        ] or possible
    first, *others = possible
    flags = " or ".join(f"--date-order {order}" for order in dict.fromkeys(map(_order, possible)))
    advice = sheet.advice(f"Give {flags}", "Convert the column with pandas.to_datetime")
    for other in others:
        differs = (readings[first] != readings[other]) & is_known
        sheet.refuse(name, differs[rows], f"could be one of several days. {advice}")
    if "%y" in first and np.nanmax(readings[first]) - np.nanmin(readings[first]) > 90 * 365:
        is_latest = readings[first] == np.nanmax(readings[first])
        sheet.refuse(
            name, is_latest[rows], "could be in either century. Write years with four digits"
        )
    return Dates(readings[first][rows], _order(first), "" if first == ISO else f"as {first}")


def read_times(sheet: Sheet, name: str, hint: str = "") -> Dates:
    """Times of day, and durations."""
    cells = sheet.cells(name)
    if not is_text(cells) and cells.dtype.kind == "m":
        return Dates(cells / np.timedelta64(1, "D"))
    words, rows = distinct(sheet.text(name))
    words = _tidied(without_missing(words))
    clocks = pc.replace_substring_regex(words, r"^(\d+:\d\d)( .m)?$", r"\1:00\2")
    has_half = matches(words, ".*[ap]m")
    durations = pd.Series(clocks.to_pylist(), dtype=object).where(~has_half)
    days = (pd.to_timedelta(durations, errors="coerce") / pd.Timedelta(days=1)).to_numpy(float)
    if has_half.any():
        clocks = pc.replace_substring_regex(words, r"(?i)^(\d+:\d\d)( .m)$", r"\1:00\2")
        days = np.where(has_half, _parse(clocks, "%I:%M:%S %p") % 1, days)
    if matches(words, r"\d+:\d\d:.*").any():
        is_short = matches(words, r"\d+:\d\d")[rows]
        sheet.refuse(name, is_short, f"could be hours or minutes. Write it as the others are{hint}")
    wrong = (np.isnan(days) | ~matches(words, TIME)) & np.asarray(words.is_valid())
    sheet.refuse(name, wrong[rows], f"is not a time. Correct or empty it{hint}")
    return Dates(days[rows])


def formats_of(words: pa.Array, order: str | None = None) -> list[str]:
    """The formats that read any of a few of these dates."""
    known = _tidied(words.drop_null())
    few = (
        known.take(np.unique(np.linspace(0, len(known) - 1, 4, dtype=int))) if len(known) else known
    )
    if matches(few, rf"\d{{4}}-\d\d(?:-\d\d(?:[T ]{_CLOCK}(?:Z| ?[-+][\d:]+)?)?)?").any():
        return [ISO]
    found = dict.fromkeys(each for word in few.to_pylist() for each in _formats_of_one(word))
    if order:
        return [each for each in found if _order(each) in (None, order)]
    return [each for each in found if not _is_far_fetched(each, found, known)]


def _formats_of_one(word: str) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):  # it warns when a day can only come first
        guesses = [guess_datetime_format(word, dayfirst=first) for first in (False, True)]
    yield from (each for each in guesses if each and not re.match("%Y.?%d", each) and "%Y" in each)
    times = [f"{gap}{time}" for gap in (" ", ", ") for time in _TIMES] if ":" in word else [""]
    for day, time in product(_DAYS, times):
        with suppress(ValueError):
            datetime.strptime(word, day + time)
            yield day + time


def _is_far_fetched(spelling: str, others: dict[str, None], words: pa.Array) -> bool:
    """Nearly any 22/04/21 can be read year first. That is only likely if the 22 varies least."""
    if not spelling.startswith("%y") or len(others) == 1:
        return False
    ends = pc.extract_regex(words, r"^(?P<first>\d+).\d+.(?P<last>\d+)").flatten()
    first, last = (len(each.unique()) for each in ends)
    return first >= last and len(words) > 1


def _order(spelling: str) -> str | None:
    """None unless day and month are numbers that could be taken for each other."""
    order = "".join(re.findall("%([dmyY])", spelling))
    return order.lower() if len(order) == 3 and not order.startswith("Y") else None


def _proven_orders(sheet: Sheet) -> list[str | None]:
    """The order of the table's other dates, if some can be read only one way and they agree."""
    orders = set()
    for name in sheet.columns:
        if is_text(cells := sheet.cells(name)) and len(sample := sample_of(cells).unique()):
            formats = formats_of(sample) if matches(sample, DATE).all() else []
            possible = {
                _order(each) for each in formats if not np.isnan(_parse(sample, each)).any()
            }
            orders |= possible - {None} if len(possible) == 1 else set()
    return list(orders) if len(orders) == 1 else []


def _tidied(words: pa.Array) -> pa.Array:
    if matches(words[:100], r".*[a-su-y].*").any():  # a T or a Z is ISO's
        for pattern, replacement in _TIDYING.items():
            words = pc.replace_substring_regex(words, f"(?i){pattern}", replacement)
    return words


def _parse(words: pa.Array, spelling: str) -> np.ndarray:
    text = words.to_numpy(zero_copy_only=False)
    times = pd.to_datetime(text, format=spelling, errors="coerce", utc=True)
    if "%y" in spelling:
        times = times.where(times.year < PIVOT, times - pd.DateOffset(years=100))
    days = _days(np.asarray(times.tz_localize(None), "M8[us]"))
    day_alone = re.sub(",? %[HI].*", "", spelling)  # a spreadsheet leaves midnight out
    if day_alone != spelling and np.isnan(days).any():
        return np.where(np.isnan(days), _parse(words, day_alone), days)
    return days


def _days(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D")
