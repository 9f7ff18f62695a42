"""Numbers as people write them: with either decimal mark, in groups, in one currency or unit."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from uci_dropout.errors import LARGEST_VALUE, OUT_OF_RANGE, InputError
from uci_dropout.tables.cells import distinct, is_text, matches, sample_of, without_missing
from uci_dropout.tables.column import Column
from uci_dropout.tables.dates import DOTTED_MONTH
from uci_dropout.tables.sheet import Sheet, key

_SPACE, _MINUS = "[ \u00a0\u202f\u2009]", "[-\u2212]"
_GROUP_MARKS = f"['\u2019]|{_SPACE}"
_CURRENCY = (
    r"[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN"
    r"|ZAR|KRW|SGD|HKD|Rs\.?|Rp\.?|kr\.?|Fr\."
)
_LETTER = r"[^[:punct:][:digit:][:space:]\x{2212}\x{a0}\x{202f}]"  # \pL is slow to compile
_UNIT = rf"[%$]|/?{_LETTER}(?:{_LETTER}|[. ]|/\d*){{0,19}}[23]?"
AMOUNT = (
    rf"(?P<bracket>\()?(?P<minus>{_MINUS})?\+?(?P<before>{_CURRENCY})?{_SPACE}*"
    rf"(?P<inner>{_MINUS}|\()?(?P<digits>[.,]?\d(?:(?:[.,]|{_GROUP_MARKS})?\d)*\.?)"
    rf"(?P<exponent>e[-+]?\d+)?{_SPACE}*"
    rf"(?P<after>{_UNIT})?(?P<last>\)|{_MINUS})?"
)
# Such as 3.477 beside 950: either three and a half, or three and a half thousand.
_EITHER = r"[-+]?(?:\d{1,3}|[1-9]\d{0,2}[.,]\d{3})"
_HABITS = {
    "(\\d)[.,][-\u2013]+$": r"\1",  # 500.- is a whole price
    r"^(\p{Sc}) *-$": r"\10",  # and $ - is a spreadsheet's zero
    "^'": "",
}
_OTHER_MARK = {".": ",", ",": "."}


class Numbers(NamedTuple):
    values: np.ndarray  # NaN for an empty cell
    decimal: str | None = None
    unit: str = ""
    remark: str = ""  # how they were read, if that is not plain


def read_numbers(sheet: Sheet, name: str, learnt: Column | None = None, hint: str = "") -> Numbers:
    """Anything that is not a finite number is an error, which ends with `hint`."""
    cells = sheet.cells(name)
    if is_text(cells):
        numbers = read_plain(sheet, name) or _read_amounts(sheet, name, learnt, hint)
    else:
        if cells.dtype.kind != "f":
            sheet.refuse(name, ~np.isnat(cells), f"is not a number. Correct or empty it{hint}")
        numbers = Numbers(cells if cells.dtype.kind == "f" else np.full(len(cells), np.nan))
    sheet.refuse(name, np.abs(numbers.values) > LARGEST_VALUE, OUT_OF_RANGE)
    if learnt:
        _require_same_unit(sheet, name, numbers, learnt)
    return numbers


def read_plain(sheet: Sheet, name: str) -> Numbers | None:
    """The quick way, for text with only digits and one mark that must be the decimal."""
    cells = sheet.cells(name)
    if not is_text(cells):
        return None
    return sheet.once((read_plain, name), lambda: _read_plain(sheet, cells))


def _read_plain(sheet: Sheet, text: pa.Array) -> Numbers | None:
    first = list(filter(None, text[:20].to_pylist()))
    has = [mark for mark in _OTHER_MARK if mark in "".join(first)]
    if not has:
        has = [mark for mark in _OTHER_MARK if pc.any(pc.match_substring(text, mark)).as_py()]
    mark = has[0] if has else "."
    given = sheet.layout and sheet.layout.decimal
    if len(has) > 1 or (has and given not in (None, mark)):
        return None
    if mark == "," and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    values = _floats(pc.replace_substring(text, ",", ".") if mark == "," else text)
    if values is None:
        return None
    if not has:
        return Numbers(values)
    might_be_either = (re.fullmatch(_EITHER, cell) or not re.search(r"\d", cell) for cell in first)
    if all(might_be_either) and matches(sample_of(text), _EITHER).all():
        return None
    return Numbers(values, mark, remark="decimal commas" if mark == "," else "")


def _floats(text: pa.Array) -> np.ndarray | None:
    """A cast that fails is slow, so a few cells are tried first."""
    for tidied in (lambda cells: cells, without_missing):
        with suppress(pa.ArrowInvalid):
            tidied(text[:50]).cast(pa.float64())
            return np.asarray(tidied(text).cast(pa.float64()))
    return None


def _read_amounts(sheet: Sheet, name: str, learnt: Column | None, hint: str) -> Numbers:
    words, rows = distinct(sheet.cells(name))
    words = without_missing(words)
    is_known, parts = np.asarray(words.is_valid()), _parts(words)

    def refuse(wrong: np.ndarray, problem: str) -> None:
        sheet.refuse(name, (wrong & is_known)[rows], problem)

    valid = {mark: matches(parts["digits"], _digits(mark)) for mark in _OTHER_MARK}
    refuse(~(valid["."] | valid[","]), f"is not a number. Correct or empty it{hint}")
    units = np.array(units_of(words), object)
    unit = _commonest(units[rows])
    # 950 beside $3,477 is in dollars too. Beside 3.4K or 1 TB, it is in something else.
    is_bare_allowed = (units == "") & (is_currency(unit) | matches(parts["digits"], "[0.,]+"))
    refuse(
        (units != unit) & ~is_bare_allowed, f"is not in {unit!r} like the others. Correct it{hint}"
    )

    either = valid["."] & valid[","] & matches(parts["digits"], ".*[.,].*")
    possible = [mark for mark in valid if valid[mark][is_known].all()]
    mark = (sheet.layout and sheet.layout.decimal) or (possible[0] if len(possible) == 1 else None)
    if not possible:
        mark = mark or max(valid, key=lambda each: valid[each][rows].sum())
    elif not mark and either.any():
        mark = _settled_mark(sheet, parts["digits"], unit, learnt)
        flags = "Give the decimal mark, as --decimal '.' or --decimal ','"
        advice = sheet.advice(flags, "Convert the column to numbers")
        refuse(either & (not mark), f"could have decimals or thousands. {advice}")
    refuse(~valid[mark or "."], f"is not a number whose decimal mark is {mark!r}. Correct it{hint}")

    marks = f"[{_OTHER_MARK[mark or '.']}]|{_GROUP_MARKS}"
    digits = pc.replace_substring_regex(parts["digits"], marks, "")
    remarks = ["decimal commas"] * (mark == "," and pc.any(pc.match_substring(digits, ",")).as_py())
    remarks += ["thousands marks"] * (digits != parts["digits"]) + [f"in {unit}"] * bool(unit)
    remarks = remarks or ["three decimals"] * int(either.any())
    plain = pc.replace_substring(digits, ",", ".")
    plain = pc.binary_join_element_wise(plain, parts["exponent"], pa.scalar("", plain.type))
    is_negative = np.any(
        [matches(parts[each], ".+") for each in ("minus", "inner", "last")], axis=0
    )
    values = np.asarray(plain.cast(pa.float64())) * np.where(is_negative, -1, 1)
    return Numbers(values[rows], mark, unit, ", ".join(remarks))


def _parts(words: pa.Array) -> dict[str, pa.Array]:
    """Of each amount, by the names in AMOUNT. They are null where a word is none."""
    for pattern, replacement in _HABITS.items():
        words = pc.replace_substring_regex(words, pattern, replacement)
    found = pc.extract_regex(words, f"(?i)^{AMOUNT}$")
    return dict(zip((each.name for each in found.type), found.flatten(), strict=True))


def _digits(mark: str) -> str:
    """Digits with this decimal mark, in groups of three or, as in India, of two and then three."""
    group = f"(?:[{_OTHER_MARK[mark]}]|{_GROUP_MARKS})"
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}}"
    return rf"(?:{whole})(?:[{mark}]\d*)?"


def units_of(words: pa.Array) -> list[str]:
    """Each amount's currency or unit, in the singular; "" if it has none."""
    parts = _parts(words)
    spelt = pc.binary_join_element_wise(parts["before"], parts["after"], pa.scalar("", words.type))
    units, places = distinct(spelt.fill_null(""))
    singular = [re.sub(r"(?<=\w{3})s$", "", key(unit)) for unit in units.to_pylist()]
    return list(np.array(singular, object)[places])


def _commonest(units: np.ndarray) -> str:
    counts = pa.array(units[units != ""], pa.string()).value_counts().to_pylist()
    return str(max(counts, key=lambda each: each["counts"])["values"]) if counts else ""


def decimal_of(sheet: Sheet) -> str | None:
    """The decimal mark that the table's columns agree on, where any can only be read one way."""

    def proven_marks() -> Iterator[str]:
        for name in sheet.columns:
            if is_text(cells := sheet.cells(name)) and len(sample := sample_of(cells)[:200]):
                digits = _parts(sample)["digits"]
                possible = [mark for mark in _OTHER_MARK if matches(digits, _digits(mark)).all()]
                if len(possible) == 1 and not matches(sample, DOTTED_MONTH).all():
                    yield possible[0]

    marks = sheet.once(decimal_of, lambda: set(islice(proven_marks(), 5)))
    return next(iter(marks)) if len(marks) == 1 else None


def _settled_mark(sheet: Sheet, digits: pa.Array, unit: str, learnt: Column | None) -> str | None:
    """For a column whose one mark always has three digits after it. None if that stays open."""
    shown = "," if matches(digits, ".*,.*").any() else "."
    # Had the mark been the decimal, 950 or a price would hardly stand beside 3.470.
    has_whole, has_zeros = (matches(digits, each).any() for each in (r"[1-9]\d*", r".*[.,]\d\d0"))
    looks_grouped = (
        matches(digits, r"\d{3}").any() or (has_whole and has_zeros) or is_currency(unit)
    )
    elsewhere = decimal_of(sheet) or (learnt.decimal if learnt else None)
    if elsewhere:
        is_contradicted = elsewhere == shown and looks_grouped
        return None if is_contradicted and not (learnt and learnt.decimal == shown) else elsewhere
    if sheet.separator == ";":
        return None
    if shown == ",":
        return "." if looks_grouped or sheet.separator == "," else None
    return None if looks_grouped else "."


def is_currency(unit: str) -> bool:
    return bool(matches(pa.array([unit]), _CURRENCY)[0]) if unit else False


def _require_same_unit(sheet: Sheet, name: str, numbers: Numbers, learnt: Column) -> None:
    is_known, units = ~np.isnan(numbers.values), {numbers.unit, learnt.unit}
    if len(units) == 2 and numbers.unit and (learnt.unit or not is_currency(numbers.unit)):
        was = f"in {learnt.unit!r}" if learnt.unit else "a plain number"
        sheet.refuse(name, is_known, f"is in {numbers.unit!r}, but in training it was {was}")
    sizes = np.abs(numbers.values[is_known])
    if learnt.unit == "%" != numbers.unit and sizes.any() and sizes.max() < 1:
        raise InputError(
            f"{sheet.source}: column {name!r} was in percent in training, and here could be "
            "fractions. Write its cells with a % sign"
        )
