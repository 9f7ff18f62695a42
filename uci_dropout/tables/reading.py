"""Reads a user's table as it is, with no row or column lost or shifted. It interprets nothing."""

import logging
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

import pandas as pd

from uci_dropout.errors import InputError, counted, one_line
from uci_dropout.tables.delimited import read_text
from uci_dropout.tables.sheet import (
    MOST_BYTES,
    Layout,
    Sheet,
    key,
    map_distinct,
    require_header,
    require_size,
)

log = logging.getLogger(__name__)

PARQUET = (".parquet", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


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
    try:
        if path.suffix.lower() in PARQUET:
            header, body = _read_parquet(path, needed)
        elif path.suffix.lower() in SPREADSHEETS:
            header, body = _read_spreadsheet(path, layout.skip_rows, needed)
        else:
            header, body = read_text(path, layout, needed, as_text)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {layout.encoding.removesuffix('-sig')} text: "
            "give its --encoding, such as cp1252 or utf-16"
        ) from None
    except Exception as error:  # each format's library has its own
        raise InputError(f"cannot read {path}: {one_line(error)}") from error
    return _tidied(path, header, body, layout.decimal)


def _read_parquet(path: Path, needed: Sequence[str]) -> tuple[list[str], pd.DataFrame]:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    require_size(path, metadata.num_rows, metadata.num_columns)
    body = pd.read_parquet(path)
    body = body.reset_index(drop=not any(body.index.names))
    header = list(map(str, body.columns))
    require_header(path, header, needed)
    return header, body.set_axis(body.index + 1)


def _read_spreadsheet(
    path: Path, skip_rows: int, needed: Sequence[str]
) -> tuple[list[str], pd.DataFrame]:
    with pd.ExcelFile(path, engine="calamine") as book:
        first, *others = book.sheet_names  # which leaves out the tabs that hold only a chart
        if others:
            log.info("Reading the first of %d sheets, %r.", len(others) + 1, first)
        sheet = pd.read_excel(
            book, first, header=None, dtype=object, keep_default_na=False, na_values=[""]
        )
    sheet = sheet.set_axis(sheet.index + 1).iloc[skip_rows:].dropna(how="all")
    header = ["" if pd.isna(title) else str(title) for title in sheet.iloc[0]] if len(sheet) else []
    require_header(f"the first sheet of {path}", header, needed)
    return header, sheet.iloc[1:].infer_objects()


def _tidied(path: Path, header: Sequence[str], body: pd.DataFrame, decimal: str) -> Sheet:
    """With cells stripped, and without the columns that have neither a title nor a cell."""
    titles = [title.strip() or f"unnamed {i + 1}" for i, title in enumerate(header)]
    keys = list(map(key, titles))
    body = body.set_axis(keys, axis=1)
    for name, kind in body.dtypes.items():
        if kind.kind == "O":
            body[name] = _stripped(body[name])
    untitled = [name for name, title in zip(keys, header, strict=True) if not title.strip()]
    body = body.drop(columns=[name for name in untitled if body[name].isna().all()])
    if len(body) and (blank := body.index[-1] - body.index[0] + 1 - len(body)):
        log.info("Skipped %s within %s.", counted(blank, "blank row"), path)
    return Sheet(path, body, dict(zip(keys, titles, strict=True)), decimal)


def _stripped(cells: pd.Series) -> pd.Series:
    def strip(cell: object) -> object:
        if isinstance(cell, str):
            return cell.strip() or None
        return cell if isinstance(cell, Hashable) else str(cell)

    # Cells of mixed types go one by one: a list has no hash, and True equals 1.
    return cells.map(strip, "ignore") if cells.dtype == object else map_distinct(cells, strip)
