"""A column's cells as numbers, days or words. A cell that is not one is named."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from uci_dropout.errors import LARGEST_VALUE, OUT_OF_RANGE
from uci_dropout.tables.sheet import EMPTY, Sheet, key, map_distinct


def as_numbers(table: Sheet, name: str, is_feature: bool = False) -> np.ndarray:
    """An empty cell becomes NaN. Anything else that is not a finite number is an error."""
    cells = table[name]
    if cells.dtype.kind == "m":
        cells = cells / pd.Timedelta(days=1)
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan)
    else:
        parsed = map_distinct(cells, lambda cell: _number(cell, table.decimal))
        wrong = np.array([value is None for value in parsed], bool) & cells.notna().to_numpy()
        if wrong.any():
            advice = _advice(str(cells[wrong].iloc[0]), table.decimal, is_feature)
            table.refuse(name, wrong, f"is not a number. {advice}")
        values = parsed.to_numpy(float, na_value=np.nan)
    table.refuse(name, np.abs(values) > LARGEST_VALUE, OUT_OF_RANGE)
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
        flag = f"--decimal '{other}'"
        return f"If {other!r} is the decimal mark, give {flag}; if it groups thousands, remove it"
    return "Correct or empty it" + ", or name the column in --categorical or --ignore" * is_feature


def as_days(table: Sheet, name: str) -> np.ndarray:
    """Since 1970. Only ISO dates are read, since 01/02 is a different day in different places."""
    cells = table[name]
    if cells.dtype.kind != "M":
        cells = map_distinct(cells, lambda cell: None if cell in EMPTY else str(cell))
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    problem = "is not a date as YYYY-MM-DD. Write dates so, or --ignore the column"
    wrong = (dates.isna() & cells.notna()).to_numpy()
    table.refuse(name, wrong, problem)
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return days.to_numpy(float, na_value=np.nan)


def as_words(cells: pd.Series, empty: Collection[str] = EMPTY) -> pd.Series:
    """Cells as lower-case text, the same whichever format they came from."""

    def spell(cell: object) -> str | None:
        is_whole = isinstance(cell, float) and cell.is_integer()
        return None if cell in empty else key(f"{cell:.0f}" if is_whole else cell)

    return map_distinct(cells, spell)
