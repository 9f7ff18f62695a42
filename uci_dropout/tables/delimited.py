"""Tables as text. Arrow reads the cells, and every row must match the header."""

import csv
import io
import logging
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from uci_dropout.errors import InputError, counted
from uci_dropout.tables.cells import stripped
from uci_dropout.tables.sheet import (
    HEADER_LINES,
    Layout,
    Sheet,
    header_merit,
    require_header,
    require_size,
    titled,
)

log = logging.getLogger(__name__)

WHITESPACE = " "
NAMED_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}
HINT = "check the separator (--sep) and any lines above the header (--skip-rows)"


class _Header(NamedTuple):
    merit: tuple[Any, ...]
    line: int  # from 0
    lines: int  # a quoted title can span several
    sep: str
    titles: list[str]


def read_text(source: str, text: str, layout: Layout, needed: Sequence[str]) -> Sheet:
    """`text` has a line feed at the end of each line."""
    first = layout.skip_rows or 0
    lines = list(islice(_lines(text), first + HEADER_LINES + 10))
    header = _find_header(lines, _separators(lines, layout), layout.skip_rows, needed)
    require_header(source, header.titles, needed, f"; {HINT}")
    if header.sep == layout.decimal == "," and '"' not in text:
        raise InputError(f"{source} is separated by commas, which cannot also be its --decimal")
    if layout.skip_rows is None and any(map(str.strip, lines[: header.line])):
        log.info("%s: the header is on line %d.", source, header.line + 1)
    body, width = text[sum(map(len, lines[: header.line + header.lines])) :], len(header.titles)
    require_size(source, body.count("\n"), width)
    columns, rows = _read_rows(
        source, _plainly(body, header.sep), header.sep, width, header.line + 1
    )
    sheet = Sheet(source, titled(header.titles, columns), rows, layout, header.sep)
    if '"' in body:
        _refuse_stray_quotes(sheet, header.sep, width)
    return sheet


def _lines(text: str) -> Any:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _separators(lines: Sequence[str], layout: Layout) -> list[str]:
    if layout.sep is not None:
        sep = NAMED_SEPARATORS.get(layout.sep, layout.sep)
        if len(sep.encode()) != 1 or sep in '"\r\n':
            raise InputError(f"--sep must be one character, tab or space, not {layout.sep!r}")
        return [sep]
    declared = lines and re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0], re.IGNORECASE)
    return [declared[1]] if declared else [",", ";", "\t", "|", WHITESPACE]


def _find_header(
    lines: Sequence[str], separators: Sequence[str], skip_rows: int | None, needed: Sequence[str]
) -> _Header:
    """The first line that names the needed columns, and has as many cells as the rows below it."""
    filled = [i for i, line in enumerate(lines) if line.strip(" \t\n,;") and i >= (skip_rows or 0)]
    best = _Header((), 0, 0, separators[0], [])
    for line in filled[: HEADER_LINES if skip_rows is None else 1]:
        for sep in separators:
            reader = csv.reader((_plainly(each, sep) for each in lines[line:]), delimiter=sep)
            titles, length = next(reader), reader.line_num
            rows = [row for row in islice(reader, 8) if any(map(str.strip, row))]
            agree = 2 * sum(_is_as_wide(row, titles) for row in rows) >= len(rows)
            named, is_full = header_merit(titles, len(titles), needed)
            is_table = agree and len(titles) > 1
            merit = named if agree or sep != WHITESPACE else 0, is_table, is_full, sep != WHITESPACE
            if merit > best.merit:
                while len(titles) > min(map(len, rows), default=1) and not titles[-1].strip():
                    titles.pop()
                best = _Header(merit, line, length, sep, titles)
        if best.merit[0] == len(set(needed)) and all(best.merit[1:3]):
            break
    return best


def _is_as_wide(row: Sequence[str], titles: Sequence[str]) -> bool:
    """But for separators at the end."""
    return not any(map(str.strip, [*row[len(titles) :], *titles[len(row) :]]))


def _plainly(text: str, sep: str) -> str:
    """In the dialect that Arrow reads: single separators, and a cell's quote at its very start."""
    if sep == WHITESPACE:
        split = re.compile(r'(?:"[^"]*"|\S)+').findall if '"' in text else str.split
        return "\n".join(" ".join(split(line)) for line in text.split("\n"))
    quoted_cell = f'(?m)(^|{re.escape(sep)}) *("[^"]*(?:""[^"]*)*"?)'
    return re.sub(quoted_cell, r"\1\2", text) if ' "' in text else text


def _read_rows(
    source: str, body: str, sep: str, width: int, header_row: int
) -> tuple[list[pa.Array], np.ndarray]:
    """The columns, and the rows' numbers. Blank rows are left out."""
    names, uneven = list(map(str, range(width))), []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    table = pyarrow.csv.read_csv(
        io.BytesIO(body.encode() or b"\n"),
        # On one thread, since only then are the uneven rows numbered.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=sep,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    numbers = header_row + 1 + np.arange(len(table) + len(uneven))
    rows = np.delete(numbers, [row.number - 1 for row in uneven])
    last = rows[np.asarray(table[width - 1].is_valid())].max(initial=0)
    padded = {}
    for row in uneven:
        number, fields = header_row + row.number, next(csv.reader([row.text], delimiter=sep), [])
        if _is_padded_row(source, number, fields, width, is_below=number > last > 0):
            padded[number] = fields[:width]
    if padded:
        more = pa.table(list(zip(*padded.values(), strict=True)), table.schema)
        rows = np.r_[rows, list(padded)]
        table, rows = pa.concat_tables([table, more]).take(rows.argsort()), np.sort(rows)
    columns, blank = list(map(stripped, table.columns)), np.ones(len(rows), bool)
    # A lone "" is how an empty cell is written in a file of one column.
    for cells in columns if width > 1 else table.columns:
        blank &= np.asarray(cells.is_null())
    return [cells.filter(~blank) for cells in columns] if blank.any() else columns, rows[~blank]


def _is_padded_row(source: str, number: int, fields: list[str], width: int, is_below: bool) -> bool:
    """Whether it only has separators to spare. One that has lost its shape is refused."""
    filled = [field for field in fields if field.strip()]
    if len(fields) > width and not any(map(str.strip, fields[width:])):
        return True
    is_prose = r".*[^\W\d]{2}" if len(fields) == 1 else r"\W*[^\W\d][^:]*: |\*"
    if is_below and fields and re.match(is_prose, fields[0]):
        log.info("%s: row %d is a note below the table.", source, number)
    elif filled:
        raise InputError(
            f"{source}, row {number} has {counted(len(fields), 'field')}, and the header has "
            f"{width} names. Look for a missing cell, a stray quote or an unquoted separator, "
            f"or {HINT}"
        )
    return False


def _refuse_stray_quotes(sheet: Sheet, sep: str, width: int) -> None:
    for cells in sheet.columns.values():
        if pc.any(pc.match_substring(cells, "\n")).as_py():
            ends, seps = (np.asarray(pc.count_substring(cells, each)) for each in ("\n", sep))
            if (holds_rows := (ends * (width - 1) > 0) & (ends * (width - 1) == seps)).any():
                place = f"{sheet.source}, row {sheet.rows[holds_rows.argmax()]}"
                raise InputError(f"{place}: a stray quote makes one cell of several rows")
