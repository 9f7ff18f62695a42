"""A user's table as it was read, and what holds for it whatever its format."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from uci_dropout._base.remembering import Remembering
from uci_dropout.errors import InputError, require_choice, require_whole
from uci_dropout.tables.cells import Cells, as_text, is_text, typed

MOST_BYTES, MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 4 * 10**9, 10**7, 2000, 3 * 10**8
FEWEST_ROWS = 20  # to learn from
HEADER_LINES = 100  # a header is looked for among this many
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class Layout:
    """What a user may say of a file. None leaves it to be found from the file."""

    sep: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {self.decimal!r}")
        if self.date_order is not None:
            require_choice("--date-order", self.date_order, DATE_ORDERS)
        if self.skip_rows is not None:
            require_whole("--skip-rows", self.skip_rows, 0, MOST_ROWS)


@dataclass(frozen=True, eq=False)
class Sheet(Remembering):
    source: str  # the file, or what stands for a frame in messages
    # By title: a file's text as Arrow strings, stripped and null if blank, or a Series,
    # or an array of plain numbers.
    columns: Mapping[str, Any]
    rows: np.ndarray  # each row's number in the source
    layout: Layout | None = None  # None where the user has no flags to give
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def title(self, name: str) -> str:
        """As this table spells it."""
        if name in self.columns:
            return name
        return str(
            self.once("titles", lambda: {key(each): each for each in self.columns})[key(name)]
        )

    def cells(self, name: str) -> Cells:
        return self.once(("cells", name), lambda: typed(self.columns[self.title(name)]))

    def text(self, name: str) -> pa.Array:
        return as_text(self.columns[self.title(name)])

    def without(self, rows: np.ndarray) -> Self:
        columns = {
            title: cells.filter(~rows) if is_text(cells) else cells[~rows]
            for title, cells in self.columns.items()
        }
        return replace(self, columns=columns, rows=self.rows[~rows])

    def advice(self, with_flags: str, without: str) -> str:
        return without if self.layout is None else with_flags

    def refuse(self, name: str, wrong: np.ndarray, problem: str) -> None:
        """Raise if any cell of the column is `wrong`, naming the first and its `problem`."""
        if wrong.any():
            position = int(wrong.argmax())
            cell = self.text(name)[position].as_py() or ""
            place = f"{self.source}, row {self.rows[position]}, column {self.title(name)!r}"
            raise InputError(f"{place}: {cell[:60]!r} {problem}")


def key(name: object) -> str:
    """Names and categories match whatever their letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def titled(header: Sequence[str], columns: Sequence[Any]) -> dict[str, Any]:
    """Without the columns that have neither a title nor a cell."""
    return {
        title.strip() or f"unnamed {i + 1}": cells
        for i, (title, cells) in enumerate(zip(header, columns, strict=True))
        if title.strip() or as_text(cells).null_count < len(cells)
    }


def header_merit(titles: Sequence[str], width: int, needed: Sequence[str]) -> tuple[int, bool]:
    """How many needed columns a row names, and whether it fills most of a table's `width`."""
    keys = set(map(key, titles)) - {""}
    return len(keys & set(map(key, needed))), len(keys) > width / 2


def require_header(source: object, header: Sequence[str], needed: Sequence[str], hint: str) -> None:
    if len(header) > MOST_COLUMNS:
        raise InputError(
            f"{source} has {len(header):,} columns, over the limit of {MOST_COLUMNS:,}"
        )
    require_columns(source, header, needed, hint)
    titles = Counter(filter(None, map(str.strip, header)))
    keys = Counter(map(key, titles))
    # T and t may both be columns, unless it is left open which of them is needed.
    for name, count in [
        *titles.items(),
        *((each, keys[key(each)]) for each in needed if each not in titles),
    ]:
        if count > 1:
            raise InputError(f"{source} has {count} columns called {name!r}")


def require_columns(
    source: object, header: Sequence[str], needed: Sequence[str], hint: str
) -> None:
    keys = {key(title.strip() or f"unnamed {i + 1}") for i, title in enumerate(header)}
    if missing := [name for name in needed if key(name) not in keys]:
        found = ", ".join(repr(title[:60]) for title in header[:12]) + ", ..." * (len(header) > 12)
        raise InputError(
            f"{source} has no column {missing[0]!r}. Its header reads {found or 'nothing'}{hint}"
        )


def require_size(source: Path | str, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{source} is over the limit of {MOST_ROWS:,} rows or {MOST_CELLS:,} cells"
        )
