"""A user's table as it was read, and what holds for it whatever its format."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uci_dropout.errors import InputError

MOST_BYTES, MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 4 * 10**9, 10**7, 2000, 3 * 10**8
EMPTY = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
LAYOUT_HINT = "check the separator (--sep) and any lines above the header (--skip-rows)"


@dataclass(frozen=True)
class Layout:
    sep: str | None = None
    decimal: str = "."
    skip_rows: int = 0
    encoding: str = "utf-8-sig"


@dataclass(frozen=True, eq=False)
class Sheet:
    path: Path
    cells: pd.DataFrame  # columns by `key`; the index is each row's number in the file
    titles: dict[str, str]  # each key as the file spells it
    decimal: str

    def __getitem__(self, name: str) -> pd.Series:
        return self.cells[key(name)]

    def where(self, name: str, position: int) -> str:
        return f"{self.path}, row {self.cells.index[position]}, column {self.titles[key(name)]!r}"

    def refuse(self, name: str, wrong: np.ndarray, problem: str) -> None:
        """Raise if any cell of the column is `wrong`, naming the first and its `problem`."""
        if wrong.any():
            position = int(wrong.argmax())
            cell = self[name].iloc[position]
            shown = repr(cell[:60]) if isinstance(cell, str) else str(cell)
            raise InputError(f"{self.where(name, position)}: {shown} {problem}")


def key(name: object) -> str:
    """Columns match whatever their letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def map_distinct(cells: pd.Series, function: Callable[[Any], object]) -> pd.Series:
    """Call `function` once for each distinct cell. Missing cells become None."""
    codes, distinct = pd.factorize(cells)
    results = np.array([*map(function, distinct.tolist()), None], object)
    return pd.Series(results[codes], cells.index, dtype=object)


def require_header(path: Path | str, header: Sequence[str], needed: Sequence[str]) -> None:
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{path} has {len(header):,} columns, over the limit of {MOST_COLUMNS:,}")
    keys = Counter(filter(None, map(key, header)))
    if missing := [name for name in needed if key(name) not in keys]:
        found = ", ".join(repr(title[:60]) for title in header[:12]) + ", ..." * (len(header) > 12)
        raise InputError(
            f"{path} has no column {missing[0]!r}. "
            f"Its header reads {found or 'nothing'}; {LAYOUT_HINT}"
        )
    for name, count in keys.items():
        if count > 1:
            raise InputError(f"{path} has {count} columns called {name!r}")


def require_size(path: Path, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(f"{path} is over the limit of {MOST_ROWS:,} rows or {MOST_CELLS:,} cells")
