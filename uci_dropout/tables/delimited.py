"""Tables as text. pandas reads the cells, once every row is known to match the header."""

import csv
import warnings
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from uci_dropout.errors import InputError
from uci_dropout.tables.sheet import EMPTY, LAYOUT_HINT, Layout, key, require_header, require_size

WHITESPACE = r"\s+"
SEPARATORS = {
    **dict.fromkeys(["tab", r"\t"], "\t"),
    **dict.fromkeys(["space", " ", "whitespace"], WHITESPACE),
}


def read_text(
    path: Path, layout: Layout, needed: Sequence[str], as_text: Collection[str]
) -> tuple[list[str], pd.DataFrame]:
    """The header, and the cells indexed by their rows' numbers."""
    sep = _separator(path, layout)
    if sep == layout.decimal:
        raise InputError(f"{path} is separated by {sep!r}, which cannot also be its --decimal")
    with path.open(encoding=layout.encoding) as file:
        scanner = _Scanner(path, file, sep)
        header_row, header = scanner.header(layout.skip_rows)
        require_header(path, header, needed)
        rows = scanner.even_rows(header_row + 1, len(header))
    columns = range(len(header))
    if not rows:
        return header, pd.DataFrame(columns=columns)
    spelt = set(map(key, as_text))
    texts = {i: str for i in columns if key(header[i]) in spelt}
    # Python translates the line ends. Left to itself, pandas can shift the cells after a lone CR.
    with path.open(encoding=layout.encoding) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `cells` names the stray one
        body = pd.read_csv(
            file,
            sep=sep,
            decimal=layout.decimal,
            skiprows=header_row,
            header=None,
            names=columns,
            usecols=columns,  # what lies beyond is blank
            index_col=False,
            dtype=texts or None,
            keep_default_na=False,
            na_values={i: [""] if i in texts else EMPTY for i in columns},
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    body = body.set_axis(body.index + header_row + 1)
    return header, body if len(body) == len(rows) else body.loc[np.array(rows)]


def _separator(path: Path, layout: Layout) -> str:
    if layout.sep is not None:
        sep = SEPARATORS.get(layout.sep, layout.sep)
        if len(sep) != 1 and sep != WHITESPACE:
            raise InputError(f"--sep must be one character, tab or space, not {layout.sep!r}")
        return sep
    if path.suffix.lower() == ".tsv":
        return "\t"
    with path.open(encoding=layout.encoding) as file:
        header = next((line for line in islice(file, layout.skip_rows, None) if line.strip()), "")
    if "\0" in header:
        raise UnicodeError
    try:
        return csv.Sniffer().sniff(header, delimiters=",;\t|").delimiter
    except csv.Error:
        return "," if path.suffix.lower() == ".csv" else WHITESPACE


class _Scanner:
    """Goes once through a file's rows. pandas would pad a short one and could shift a long one."""

    def __init__(self, path: Path, lines: Iterator[str], sep: str) -> None:
        if sep == WHITESPACE:
            lines, sep = (line.replace("\t", " ").strip() for line in lines), " "
        self.path, self.lines, self.sep = path, lines, sep
        self.dialect = csv.reader((), delimiter=sep, skipinitialspace=True).dialect

    def header(self, skip_rows: int) -> tuple[int, list[str]]:
        """Its row's number, and its titles."""
        for number, line in enumerate(self.lines, 1):
            if (titles := self._fields(line)) and number > skip_rows:
                while titles and not titles[-1].strip():
                    titles.pop()
                return number, titles
        return 0, []

    def even_rows(self, first: int, width: int) -> list[int]:
        """The numbers of the remaining rows that are not blank."""
        rows, sep, padding = [], self.sep, f"{self.sep} "
        for number, line in enumerate(self.lines, first):
            # Counting separators is much faster than parsing, and settles most rows.
            is_plain = '"' not in line and (sep != " " or "  " not in line)
            if is_plain and line.count(sep) == width - 1 and line.lstrip(padding)[:1].strip():
                rows.append(number)
            elif fields := self._fields(line):
                self._require_even(number, fields, width)
                rows.append(number)
            if not number % 10_000:
                require_size(self.path, len(rows), width)
        return rows

    def _fields(self, line: str) -> list[str]:
        """Of the row that starts with `line`, and takes more lines if a quote is open."""
        fields = next(csv.reader(chain([line], self.lines), self.dialect))
        # A lone "" is how an empty cell is written in a file of one column.
        return fields if any(map(str.strip, fields)) or (fields == [""] and line.strip()) else []

    def _require_even(self, number: int, fields: list[str], width: int) -> None:
        if len(fields) != width and (len(fields) < width or any(map(str.strip, fields[width:]))):
            raise InputError(
                f"{self.path}, row {number} has {len(fields)} fields, and the header has {width} "
                "names. Look for a missing cell, a stray quote or an unquoted separator, "
                f"or {LAYOUT_HINT}"
            )
        if "\n" in "".join(fields) and any(self._holds_rows(field, width) for field in fields):
            raise InputError(
                f"{self.path}, row {number}: a stray quote makes one cell of several rows"
            )

    def _holds_rows(self, field: str, width: int) -> bool:
        return 0 < field.count("\n") * (width - 1) <= field.count(self.sep)
