"""Reads a user's file as it is, with no row or column lost or shifted. It interprets nothing."""

import bz2
import gzip
import io
import logging
import lzma
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from uci_dropout.errors import InputError, counted, one_line
from uci_dropout.tables.delimited import read_text
from uci_dropout.tables.sheet import MOST_BYTES, Layout, Sheet, require_header, require_size, titled

log = logging.getLogger(__name__)

PARQUET = (".parquet", ".pq")
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(path: Path, layout: Layout, needed: Sequence[str]) -> Sheet:
    """The `needed` columns must be there. They also show where the header is."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    _require_bytes(path, path.stat().st_size)
    try:
        sheet = _read(path, layout, needed)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {layout.encoding or 'utf-8'} text: "
            "give its --encoding, such as cp1252 or utf-16"
        ) from None
    except Exception as error:  # each format's library has its own
        raise InputError(f"cannot read {path}: {one_line(error)}") from error
    if len(sheet) and (blank := sheet.rows[-1] - sheet.rows[0] + 1 - len(sheet)):
        log.info("Skipped %s within %s.", counted(blank, "blank row"), path)
    return sheet


def _read(path: Path, layout: Layout, needed: Sequence[str]) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        _refuse_flags(path, layout, "sep", "skip_rows", "encoding", "sheet")
        return _read_parquet(path, layout, needed)
    if suffix in SPREADSHEETS:
        from uci_dropout.tables.workbook import read_workbook

        _refuse_flags(path, layout, "sep", "encoding")
        return read_workbook(path, layout, needed)
    _refuse_flags(path, layout, "sheet")
    with _OPENERS.get(suffix, _open_plain)(path) as file:
        content = file.read(MOST_BYTES + 1 if suffix in _OPENERS else -1)
    _require_bytes(path, len(content))
    text = io.TextIOWrapper(io.BytesIO(content), layout.encoding or "utf-8").read()
    if "\0" in text[:1000]:
        raise UnicodeError
    return read_text(str(path), text.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}"), layout, needed)


def _open_plain(path: Path) -> IO[bytes]:
    return path.open("rb")


def _open_only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [each.filename for each in archive.infolist() if not each.is_dir()]
        names = [name for name in names if not Path(name).name.startswith(".")]  # macOS's own
        if len(names) != 1 or Path(names[0]).suffix.lower() in (*PARQUET, *SPREADSHEETS):
            raise InputError(
                f"{path} must hold one text file, not {', '.join(names[:5])}; unpack it"
            )
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_only_member,
    ".zst": lambda path: io.BufferedReader(pa.input_stream(path, "zstd")),
}


def _read_parquet(path: Path, layout: Layout, needed: Sequence[str]) -> Sheet:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    require_size(path, metadata.num_rows, metadata.num_columns)
    body = pd.read_parquet(path)
    body = body.reset_index(drop=not any(body.index.names))
    header = list(map(str, body.columns))
    require_header(path, header, needed, "")
    columns = titled(header, [cells for _, cells in body.items()])
    return Sheet(str(path), columns, 1 + np.arange(len(body)), layout)


def _require_bytes(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES / 1e9:g} GB")


def _refuse_flags(path: Path, layout: Layout, *names: str) -> None:
    for name in names:
        if getattr(layout, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to a file like {path}")
