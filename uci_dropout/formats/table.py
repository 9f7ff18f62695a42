"""Writes a table as text, Markdown, LaTeX or CSV."""

import csv
import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uci_dropout.formats.escaping import csv_cell, latex, markdown, markdown_line, printable

Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Row
    panels: Mapping[str, Sequence[Row]]  # rows under each heading; "" for no heading
    caption: str = ""
    notes: Sequence[str] = ()

    def lines(self) -> list[tuple[bool, Row]]:
        """Every row, and whether it is a panel's heading."""
        lines: list[tuple[bool, Row]] = []
        for heading, rows in self.panels.items():
            lines += [(True, [heading])] if heading else []
            lines += [(False, row) for row in rows]
        return lines


def as_text(table: Table) -> str:
    header = [printable(cell) for cell in table.header]
    lines = [(is_heading, [printable(cell) for cell in row]) for is_heading, row in table.lines()]
    cells = [header, *(row for is_heading, row in lines if not is_heading)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def join(row: Row) -> str:
        return "  ".join(map(str.ljust, row, widths)).rstrip()

    body = [f"\n{row[0]}" if is_heading else join(row) for is_heading, row in lines]
    prose = [textwrap.fill(printable(text), 100) for text in (table.caption, *table.notes) if text]
    rule = join(["-" * width for width in widths])
    return "\n".join([join(header), rule, *body, "", *prose]).rstrip()


def as_markdown(table: Table) -> str:
    def join(row: Row) -> str:
        return f"| {' | '.join([*row, *[''] * (len(table.header) - len(row))])} |"

    body = [
        join([f"**{markdown(row[0])}**"] if is_heading else [markdown(cell) for cell in row])
        for is_heading, row in table.lines()
    ]
    grid = [join(list(map(markdown, table.header))), "|" + "---|" * len(table.header), *body]
    notes = "\n".join(f"- {markdown_line(note)}" for note in table.notes)
    return "\n\n".join(filter(None, ["\n".join(grid), markdown_line(table.caption), notes]))


def as_latex(table: Table) -> str:
    """Needs only booktabs. If graphicx is loaded, a wide table shrinks to fit."""

    def join(row: Row) -> str:
        return " & ".join(map(latex, row)) + r" \\"

    # LaTeX first sets a caption on one line, and fails if that is over five metres long.
    stretch = max(1, len(latex(table.caption)) / (len(table.caption) or 1))
    caption, *overflow = textwrap.wrap(table.caption, int(1500 / stretch**2) + 100) or [""]
    notes = [" ".join(overflow)] * bool(overflow) + list(table.notes)
    body = []
    for heading, rows in table.panels.items():
        title = rf"\multicolumn{{{len(table.header)}}}{{l}}{{\emph{{{latex(heading)}}}}} \\"
        body += [r"\midrule", *([title] if heading else []), *map(join, rows)]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex(caption)}}}",
            rf"\sbox0{{\begin{{tabular}}{{{'l' * len(table.header)}}}",
            r"\toprule",
            join(table.header),
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdefined\resizebox\ifdim\wd0>\linewidth",
            r"\sbox0{\resizebox{\linewidth}{!}{\copy0}}\fi\fi",
            r"\makebox[\linewidth]{\usebox0}",
            r"\par\smallskip\raggedright",
            *(rf"{latex(note)}\par" for note in notes),
            r"\end{table}",
        ]
    )


RENDERERS = {"text": as_text, "markdown": as_markdown, "latex": as_latex}


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(csv_cell, columns))
    writer.writerows([csv_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue().rstrip("\n")
