"""Tables in spreadsheets."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from uci_dropout.errors import InputError
from uci_dropout.tables.sheet import (
    FEWEST_ROWS,
    HEADER_LINES,
    Layout,
    Sheet,
    header_merit,
    key,
    require_header,
    require_size,
    titled,
)

log = logging.getLogger(__name__)

_Cell = tuple[int, int]  # row and column, from 0


class _Found(NamedTuple):
    name: str
    rows: list[list[object]]
    header: int  # its row, from 0
    merit: tuple[int, bool]

    @property
    def rank(self) -> tuple[int, bool, bool]:
        """Among sheets. One of notes may name a column too, but is short."""
        return *self.merit, len(self.rows) - self.header > FEWEST_ROWS


def read_workbook(path: Path, layout: Layout, needed: Sequence[str]) -> Sheet:
    """The first visible sheet that has the needed columns, unless `layout` names one."""
    book, found = CalamineWorkbook.from_path(path), []
    tells_merges = path.suffix.lower() != ".ods"
    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    names = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
    if layout.sheet is not None:
        names = [_named(path, str(layout.sheet), [tab.name for tab in tabs])]
    for name in names or [tab.name for tab in tabs]:
        cells = book.get_sheet_by_name(name, load_merged_cells=tells_merges)
        require_size(path, cells.height, cells.width)
        found.append(_find_header(name, cells.to_python(skip_empty_area=False), layout, needed))
        if tells_merges:
            _fill_merged_rows(found[-1], cells.merged_cell_ranges)
        if found[-1].rank == (len(set(map(key, needed))), True, True):
            break
    name, rows, header, _ = max(found, key=lambda each: each.rank)
    titles = _titles(rows[header]) if rows[header:] else []
    others = ", ".join(repr(tab.name) for tab in tabs if tab.name != name)
    hint = others and f"; --sheet chooses among the others: {others}"
    require_header(f"sheet {name!r} of {path}", titles, needed, hint)
    if others:
        log.info("%s: reading sheet %r%s.", path, name, hint * (layout.sheet is None))
    if layout.skip_rows is None and any(any(row) for row in rows[:header]):
        log.info("%s: the header is on row %d.", path, header + 1)
    body = pd.DataFrame(rows[header + 1 :], columns=range(len(titles)), dtype=object)
    body = body.mask(body == "").dropna(how="all")
    if len(titles) > 1 and (gaps := np.flatnonzero(np.diff(body.index) > 1)).size:
        below = body.iloc[gaps[-1] + 1 :]
        if all(
            len(cells := row.dropna()) == 1 and isinstance(cells.iloc[0], str)
            for _, row in below.iterrows()
        ):
            log.info("%s: row %d starts a note below the table.", path, below.index[0] + header + 2)
            body = body.drop(below.index)
    columns = titled(titles, [body[i] for i in body])
    return Sheet(str(path), columns, np.asarray(body.index) + header + 2, layout)


def _named(path: Path, wanted: str, names: Sequence[str]) -> str:
    """By its name, or else by its number from 1."""
    known = {str(i): name for i, name in enumerate(names, 1)} | {key(name): name for name in names}
    if key(wanted) not in known:
        raise InputError(f"{path} has no sheet {wanted!r}; it has {', '.join(map(repr, names))}")
    return known[key(wanted)]


def _find_header(name: str, rows: list[list], layout: Layout, needed: Sequence[str]) -> _Found:
    first = layout.skip_rows or 0
    titles = {i: _titles(row) for i, row in enumerate(rows[first : first + HEADER_LINES], first)}
    filled = [i for i, row in titles.items() if any(row)][: None if layout.skip_rows is None else 1]
    width = max((sum(map(bool, row)) for row in titles.values()), default=0)
    options = (_Found(name, rows, i, header_merit(titles[i], width, needed)) for i in filled)
    return max(options, key=lambda each: each.merit, default=_Found(name, [], 0, (0, False)))


def _fill_merged_rows(found: _Found, merges: Sequence[tuple[_Cell, _Cell]]) -> None:
    """A cell that is merged down a column is stored in its top row, and holds for them all."""
    for (top, left), (bottom, right) in merges:
        if left == right and top > found.header:
            rows = found.rows[top : bottom + 1]
            for row in rows:
                row[left : left + 1] = rows[0][left : left + 1]


def _titles(row: Sequence[object]) -> list[str]:
    return [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
