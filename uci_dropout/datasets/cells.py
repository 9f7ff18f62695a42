"""A column's cells as numbers, days or words. A cell that is not one is named."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from uci_dropout.datasets.dataset import LARGEST_VALUE
from uci_dropout.datasets.tables import EMPTY, Sheet, key
from uci_dropout.errors import InputError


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
    """Since 1970. Only ISO dates are read, since 01/02 is a different day in different places."""
    cells = table[name]
    if cells.dtype.kind != "M":
        cells = cells.map(lambda cell: None if cell in EMPTY else str(cell), na_action="ignore")
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if (wrong := (dates.isna() & cells.notna()).to_numpy()).any():
        position = int(wrong.argmax())
        raise InputError(
            f"{table.where(name, position)}: {cells.iloc[position][:60]!r} is not a date as "
            "YYYY-MM-DD. Write dates so, or --ignore the column"
        )
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return days.to_numpy(float, na_value=np.nan)


def as_words(cells: pd.Series, empty: Collection[str] = EMPTY) -> pd.Series:
    """Cells as lower-case text, the same whichever format they came from."""

    def spell(cell: object) -> str | None:
        is_whole = isinstance(cell, float) and cell.is_integer()
        return None if cell in empty else key(f"{cell:.0f}" if is_whole else cell)

    codes, distinct = pd.factorize(cells)
    return pd.Series(np.array([*map(spell, distinct), None], object)[codes], dtype=object)
