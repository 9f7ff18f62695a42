"""Writes a table as LaTeX floats that need only booktabs."""

import math
import re
import textwrap
from dataclasses import replace

from uci_dropout.formats.escaping import latex, printable
from uci_dropout.formats.table import Bold, Row, Table

LINE_CHARACTERS = 98  # that fit across an article's text in footnote size
PAGE_ROWS = 48


def as_latex(table: Table) -> str:
    """A wide table is folded and a long one is cut between its panels, so that neither shrinks."""
    comments = [f"% {printable(text)}" for text in table.details]
    return "\n".join([*comments, *map(_float, _pages(table))])


def _blocks(table: Table) -> list[Table]:
    """Runs of columns, about equally wide, each with the first column."""
    first, *widths = (max(map(_width, column)) for column in table.columns())
    room = max(LINE_CHARACTERS - first, LINE_CHARACTERS // 2)
    even = sum(widths) / max(1, math.ceil(sum(widths) / room))
    runs: list[list[int]] = [[]]
    for column, width in enumerate(widths, 1):
        used = sum(widths[i - 1] for i in runs[-1])
        if runs[-1] and (used >= even or used + width > room):
            runs.append([])
        runs[-1].append(column)
    return [table.with_columns([0, *run]) for run in runs]


def _width(cell: str) -> float:
    return len(cell) * (1.2 if isinstance(cell, Bold) else 1) + 1.5


def _pages(table: Table) -> list[Table]:
    pages = [replace(table, panels={})]
    for heading, rows in table.panels.items():
        longer = replace(pages[-1], panels={**pages[-1].panels, heading: rows})
        height = sum(len(block.lines()) + 2 for block in _blocks(longer))
        if pages[-1].panels and height > PAGE_ROWS:
            label = table.label and f"{table.label}-{len(pages) + 1}"
            pages.append(replace(table, panels={heading: rows}, label=label))
        else:
            pages[-1] = longer
    return pages


def _float(table: Table) -> str:
    # LaTeX first sets a caption on one line, and fails if that is over five metres long.
    stretch = max(1, len(latex(table.caption)) / (len(table.caption) or 1))
    caption, *overflow = textwrap.wrap(table.caption, int(1500 / stretch**2) + 100) or [""]
    notes = [" ".join(overflow)] * bool(overflow) + list(table.notes)
    label = re.sub(r"[^A-Za-z0-9]+", "-", table.label).strip("-")
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{latex(caption)}}}",
            rf"\label{{tab:{label or 'results'}}}\smallskip",
            *(line for block in _blocks(table) for line in _tabular(block)),
            r"\raggedright",
            *(rf"{latex(note)}\par" for note in notes),
            r"\end{table}",
        ]
    )


def _tabular(table: Table) -> list[str]:
    """If it is still too wide and graphicx is loaded, it shrinks to fit."""
    body = []
    for heading, rows in table.panels.items():
        title = rf"\multicolumn{{{len(table.header)}}}{{l}}{{\emph{{{latex(heading)}}}}} \\"
        body += [r"\midrule", *([title] if heading else []), *map(_row, rows)]
    return [
        rf"\sbox0{{\begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"\toprule",
        _row(table.header),
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdefined\resizebox\ifdim\wd0>\linewidth",
        r"\sbox0{\resizebox{\linewidth}{!}{\copy0}}\fi\fi",
        r"\makebox[\linewidth]{\usebox0}\par\smallskip",
    ]


def _row(row: Row) -> str:
    cells = (
        rf"\textbf{{{latex(cell)}}}" if isinstance(cell, Bold) else latex(cell) for cell in row
    )
    return " & ".join(cells) + r" \\"
