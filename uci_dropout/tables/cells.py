"""A column's cells in one of few types: Arrow text, or NumPy numbers, dates or durations."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Cells = Any  # pa.Array of strings, or np.ndarray of float64, datetime64[us] or timedelta64[us]

# In lower case, and with a spreadsheet's error values. These mean an empty cell in any column.
MISSING = (
    *("na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "\\n", "n.a.", "n.a", "#na"),
    *("?", ".", "..", "...", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
# These do among numbers and dates. Among words they are categories.
MISSING_WORDS = ("none", "nil", "missing", "unknown", "not available", "n.d.", "nd", "??")
SAMPLE = 2000  # cells, from which a column's kind is judged


def is_text(cells: Cells) -> bool:
    return isinstance(cells, pa.Array)


def stripped(text: Any) -> pa.Array:
    """With blank cells null."""
    text = pc.utf8_trim_whitespace(text)
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return nulled(text, pc.equal(text, ""))


def nulled(text: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, text.type), text) if pc.any(where).as_py() else text


def without_missing(text: pa.Array) -> pa.Array:
    marks = pa.array([*MISSING, *MISSING_WORDS], text.type)
    return nulled(text, pc.is_in(pc.ascii_lower(text), marks))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Whether each cell is `pattern` from end to end, in any letter case. A null is not."""
    found = pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(found.fill_null(False))


def sample_of(text: pa.Array) -> pa.Array:
    """Evenly spaced cells that are not missing."""
    known = text.drop_null()
    spaced = known.take(np.arange(0, len(known), len(known) // SAMPLE + 1))
    sample = without_missing(spaced).drop_null()
    return sample if len(sample) else without_missing(known).drop_null()[:SAMPLE]


def is_mostly(sample: pa.Array, pattern: str) -> bool:
    """Of the cells or of their distinct values, so that no repeated stray word can outvote them."""
    shares = (matches(cells, pattern).mean() for cells in (sample, sample.unique()))
    return len(sample) > 0 and max(shares) >= 0.5


def distinct(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct cells, and each row's place among them. A null is one of them."""
    encoded = text.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, np.asarray(encoded.indices)


def typed(column: pa.Array | pd.Series | np.ndarray) -> Cells:
    """A NumPy array holds plain numbers."""
    if is_text(column):
        return column
    if isinstance(column, np.ndarray):
        return np.asarray(column, float)
    is_labels = isinstance(column.dtype, pd.CategoricalDtype)
    values = column.astype(object) if is_labels else column
    kind = pd.api.types.infer_dtype(values, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        return values.to_numpy(float, na_value=np.nan)
    if kind in ("datetime64", "datetime", "date", "period"):
        times = pd.PeriodIndex(values).to_timestamp() if kind == "period" else values
        with suppress(pd.errors.OutOfBoundsDatetime):  # as text, the year 9999 can be read
            in_utc = pd.DatetimeIndex(pd.to_datetime(times, utc=True))
            return np.asarray(in_utc.tz_localize(None), "M8[us]")
    if kind in ("timedelta64", "timedelta"):
        return np.asarray(pd.to_timedelta(values), "m8[us]")
    return as_text(values, exact_numbers=True)


def as_text(column: Any, exact_numbers: bool = False) -> pa.Array:
    """With `exact_numbers`, a real 3.477 among text cannot be taken for three thousand."""
    if is_text(column):
        return column
    if pd.api.types.infer_dtype(column, skipna=True) == "string":
        return stripped(pa.array(column, pa.large_string(), from_pandas=True))

    def spell(cell: object) -> str:
        if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
            return f"{cell:.0f}"
        return f"{cell:.17e}" if exact_numbers and isinstance(cell, float) else str(cell)

    if column.dtype == object:  # one by one: a list has no hash, and True equals 1
        words = column.map(spell, "ignore").to_numpy(object)
        return stripped(pa.array(words, pa.large_string(), mask=column.isna().to_numpy()))
    codes, values = pd.factorize(column)
    words = stripped(pa.array(map(spell, values.tolist()), pa.large_string()))
    return words.take(pa.array(codes, mask=codes < 0))
