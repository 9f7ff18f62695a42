"""Writes a table as text, Markdown or CSV."""

import csv
import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from uci_dropout.formats.escaping import csv_cell, markdown, markdown_line, printable

Row = Sequence[str]


class Bold(str):
    """A cell that stands out. Plain text puts a star after it."""


@dataclass(frozen=True)
class Table:
    header: Row
    panels: Mapping[str, Sequence[Row]]  # rows under each heading; "" for no heading
    caption: str = ""
    notes: Sequence[str] = ()
    details: Sequence[str] = ()  # more notes, which LaTeX has only as comments
    label: str = ""

    def with_columns(self, columns: Sequence[int]) -> "Table":
        panels = {
            heading: [[row[i] for i in columns] for row in rows]
            for heading, rows in self.panels.items()
        }
        return replace(self, header=[self.header[i] for i in columns], panels=panels)

    def columns(self) -> list[Row]:
        """Each with its title first."""
        return list(zip(self.header, *chain(*self.panels.values()), strict=True))

    def without_empty_columns(self) -> "Table":
        filled = [i for i, (_, *cells) in enumerate(self.columns()) if any(cells) or not i]
        return self.with_columns(filled)

    def lines(self) -> list[tuple[bool, Row]]:
        """Every row, and whether it is a panel's heading."""
        lines: list[tuple[bool, Row]] = []
        for heading, rows in self.panels.items():
            lines += [(True, [heading])] if heading else []
            lines += [(False, row) for row in rows]
        return lines


def as_text(table: Table) -> str:
    header = [printable(cell) for cell in table.header]
    lines = [(is_heading, list(map(_starred, row))) for is_heading, row in table.lines()]
    cells = [header, *(row for is_heading, row in lines if not is_heading)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def join(row: Row) -> str:
        return "  ".join(map(str.ljust, row, widths)).rstrip()

    body = [f"\n{row[0]}" if is_heading else join(row) for is_heading, row in lines]
    texts = table.caption.replace("Bold:", "Starred:"), *table.notes, *table.details
    prose = [textwrap.fill(printable(text), 100) for text in texts if text]
    rule = join(["-" * width for width in widths])
    return "\n".join([join(header), rule, *body, "", *prose]).rstrip()


def _starred(cell: str) -> str:
    return printable(cell) + " *" * isinstance(cell, Bold)


def as_markdown(table: Table) -> str:
    def join(row: Row) -> str:
        return f"| {' | '.join([*row, *[''] * (len(table.header) - len(row))])} |"

    def shown(cell: str) -> str:
        return f"**{markdown(cell)}**" if isinstance(cell, Bold) else markdown(cell)

    body = [
        join([shown(Bold(cell) if is_heading else cell) for cell in row])
        for is_heading, row in table.lines()
    ]
    grid = [join(list(map(markdown, table.header))), "|" + "---|" * len(table.header), *body]
    notes = "\n".join(f"- {markdown_line(note)}" for note in (*table.notes, *table.details))
    return "\n\n".join(filter(None, ["\n".join(grid), markdown_line(table.caption), notes]))


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(csv_cell, columns))
    writer.writerows([csv_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().rstrip("\n")
