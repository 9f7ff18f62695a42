"""Reads a user's table as it is, with no row or column lost or shifted. It interprets nothing."""

import csv
import logging
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from uci_dropout.errors import InputError, one_line

log = logging.getLogger(__name__)

MOST_BYTES, MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 4 * 10**9, 10**7, 2000, 3 * 10**8
EMPTY = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
WHITESPACE = r"\s+"
SEPARATORS = {
    "tab": "\t",
    r"\t": "\t",
    "space": WHITESPACE,
    " ": WHITESPACE,
    "whitespace": WHITESPACE,
}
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


def key(name: object) -> str:
    """Columns match whatever their letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def read_table(
    path: Path, layout: Layout, needed: Sequence[str], as_text: Collection[str] = ()
) -> Sheet:
    """`needed` columns must be there, and those in `as_text` keep their spelling, such as 007."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES / 1e9:g} GB")
    if layout.decimal not in (".", ",") or layout.skip_rows < 0:
        raise InputError("--decimal must be . or , and --skip-rows cannot be negative")
    reader = {
        ".parquet": _read_parquet,
        ".pq": _read_parquet,
        ".xlsx": _read_excel,
        ".xlsm": _read_excel,
    }
    try:
        header, body = reader.get(path.suffix.lower(), _read_text)(path, layout, needed, as_text)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {layout.encoding.removesuffix('-sig')} text: "
            "give its --encoding, such as cp1252 or utf-16"
        ) from None
    except Exception as error:  # each format's library has its own
        raise InputError(f"cannot read {path}: {one_line(error)}") from error
    return _table(path, header, body, layout)


def _check_header(path: Path, header: Sequence[str], needed: Sequence[str]) -> None:
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{path} has {len(header):,} columns, over the limit of {MOST_COLUMNS:,}")
    keys = Counter(filter(None, map(key, header)))
    if missing := [name for name in needed if key(name) not in keys]:
        found = ", ".join(repr(title[:60]) for title in header[:12]) + ", ..." * (len(header) > 12)
        raise InputError(
            f"{path} has no column {missing[0]!r}. Its header "
            f"reads {found or 'nothing'}; {LAYOUT_HINT}"
        )
    for name, count in keys.items():
        if count > 1:
            raise InputError(f"{path} has {count} columns called {name!r}")


def _most_rows(columns: int) -> int:
    return min(MOST_ROWS, MOST_CELLS // max(columns, 1))


def _require_size(path: Path, rows: int, columns: int) -> None:
    if rows > _most_rows(columns):
        raise InputError(f"{path} is over the limit of {MOST_ROWS:,} rows or {MOST_CELLS:,} cells")


def _read_parquet(
    path: Path, layout: Layout, needed: Sequence[str], as_text: Collection[str]
) -> tuple[list[str], pd.DataFrame]:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    _require_size(path, metadata.num_rows, metadata.num_columns)
    body = pd.read_parquet(path)
    body = body.reset_index(drop=not any(body.index.names))
    header = list(map(str, body.columns))
    _check_header(path, header, needed)
    return header, body.set_axis(body.index + 1)


def _read_excel(
    path: Path, layout: Layout, needed: Sequence[str], as_text: Collection[str]
) -> tuple[list[str], pd.DataFrame]:
    with pd.ExcelFile(path) as book:
        if len(book.sheet_names) > 1:
            log.info(
                "Reading the first of %d sheets, %r.", len(book.sheet_names), book.sheet_names[0]
            )
        sheet = pd.read_excel(
            book, header=None, dtype=object, keep_default_na=False, na_values=[""]
        )
    sheet = sheet.set_axis(sheet.index + 1).iloc[layout.skip_rows :].dropna(how="all")
    header = ["" if pd.isna(title) else str(title) for title in sheet.iloc[0]] if len(sheet) else []
    _check_header(path, header, needed)
    return header, sheet.iloc[1:]


def _read_text(
    path: Path, layout: Layout, needed: Sequence[str], as_text: Collection[str]
) -> tuple[list[str], pd.DataFrame]:
    sep = _separator(path, layout)
    if sep == layout.decimal:
        raise InputError(f"{path} is separated by {sep!r}, which cannot also be its --decimal")
    header_row, header = next(_records(path, layout, sep), (0, []))
    while header and not header[-1].strip():
        header.pop()
    _check_header(path, header, needed)
    texts = {i: str for i, title in enumerate(header) if key(title) in map(key, as_text)}
    options: dict[str, Any] = {
        "sep": sep,
        "decimal": layout.decimal,
        "encoding": layout.encoding,
        "skiprows": header_row,
        "header": None,
        "names": range(len(header)),
        "usecols": range(len(header)),  # what lies beyond is checked below
        "index_col": False,
        "dtype": texts,
        "keep_default_na": False,
        "na_values": {i: [""] if i in texts else EMPTY for i in range(len(header))},
        "skip_blank_lines": False,
        "skipinitialspace": True,
    }
    rows = _even_rows(path, layout, sep, len(header))
    if not rows:
        return header, pd.DataFrame(columns=range(len(header)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `columns` names the stray cell
        body = pd.read_csv(path, **options)
    body = body.set_axis(body.index + header_row + 1)
    return header, body if len(body) == len(rows) else body.loc[rows]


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


def _records(path: Path, layout: Layout, sep: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each row that is not blank."""
    with path.open(encoding=layout.encoding, newline="") as file:
        lines = (line if line.strip() else "" for line in file)
        if sep == WHITESPACE:
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader = csv.reader(
            lines, delimiter=" " if sep == WHITESPACE else sep, skipinitialspace=True
        )
        for number, fields in enumerate(reader, 1):
            # A lone "" is how an empty cell is written in a file of one column.
            if number > layout.skip_rows and (any(map(str.strip, fields)) or fields == [""]):
                yield number, fields


def _even_rows(path: Path, layout: Layout, sep: str, width: int) -> list[int]:
    """The numbers of the rows. pandas would pad a short one and could shift a long one."""
    rows: list[int] = []
    for number, fields in islice(_records(path, layout, sep), 1, None):
        if len(fields) != width and (len(fields) < width or any(map(str.strip, fields[width:]))):
            raise InputError(
                f"{path}, row {number} has {len(fields)} fields, and the header has {width} names. "
                f"Look for a missing cell, a stray quote or an unquoted separator, or {LAYOUT_HINT}"
            )
        if "\n" in "".join(fields) and any(_holds_rows(field, sep, width) for field in fields):
            raise InputError(f"{path}, row {number}: a stray quote makes one cell of several rows")
        rows.append(number)
        if not len(rows) % 100_000:
            _require_size(path, len(rows), width)
    return rows


def _holds_rows(field: str, sep: str, width: int) -> bool:
    return 0 < field.count("\n") * (width - 1) <= field.count(sep)


def _table(path: Path, header: Sequence[str], body: pd.DataFrame, layout: Layout) -> Sheet:
    titles = [title.strip() or f"unnamed {i + 1}" for i, title in enumerate(header)]
    body = body.set_axis([key(title) for title in titles], axis=1)
    for name in body.columns[body.dtypes.map(lambda kind: kind.kind == "O")]:
        body[name] = body[name].astype(object).map(_stripped, na_action="ignore")
    unused = [
        key(title)
        for title, given in zip(titles, header, strict=True)
        if not given.strip() and body[key(title)].isna().all()
    ]
    if len(body) and (blank := body.index[-1] - body.index[0] + 1 - len(body)):
        log.info("Skipped %d blank rows within %s.", blank, path)
    return Sheet(
        path, body.drop(columns=unused), {key(title): title for title in titles}, layout.decimal
    )


def _stripped(cell: object) -> object:
    if isinstance(cell, str):
        return cell.strip() or None
    return cell if isinstance(cell, Hashable) else str(cell)
