"""Writes a table as text, Markdown, LaTeX or CSV. Whatever its cells hold stays text."""

import csv
import io
import math
import re
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Row
    panels: Mapping[str, Sequence[Row]]  # rows under each heading; "" for no heading
    caption: str = ""
    notes: Sequence[str] = field(default=())

    def lines(self) -> list[tuple[bool, Row]]:
        """Every row, and whether it is a panel's heading."""
        return [
            line
            for heading, rows in self.panels.items()
            for line in [*([(True, [heading])] if heading else []), *((False, row) for row in rows)]
        ]


def as_text(table: Table) -> str:
    header = [_printable(cell) for cell in table.header]
    lines = [(is_heading, [_printable(cell) for cell in row]) for is_heading, row in table.lines()]
    cells = [header, *(row for is_heading, row in lines if not is_heading)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

    def join(row: Row) -> str:
        return "  ".join(
            cell.ljust(width) for cell, width in zip(row, widths, strict=True)
        ).rstrip()

    body = [f"\n{row[0]}" if is_heading else join(row) for is_heading, row in lines]
    prose = [textwrap.fill(_printable(text), 100) for text in (table.caption, *table.notes) if text]
    return "\n".join(
        [join(header), join(["-" * width for width in widths]), *body, "", *prose]
    ).rstrip()


def as_markdown(table: Table) -> str:
    def join(row: Row) -> str:
        return f"| {' | '.join([*row, *[''] * (len(table.header) - len(row))])} |"

    body = [
        join([f"**{_markdown(row[0])}**"] if is_heading else [_markdown(cell) for cell in row])
        for is_heading, row in table.lines()
    ]
    grid = [
        join([_markdown(cell) for cell in table.header]),
        "|" + "---|" * len(table.header),
        *body,
    ]
    notes = "\n".join(f"- {_markdown_line(note)}" for note in table.notes)
    return "\n\n".join(
        part for part in ("\n".join(grid), _markdown_line(table.caption), notes) if part
    )


def as_latex(table: Table) -> str:
    """Needs only booktabs. If graphicx is loaded, a wide table shrinks to fit."""

    def join(row: Row) -> str:
        return " & ".join(map(_latex, row)) + r" \\"

    # LaTeX first sets a caption on one line, and fails if that is over five metres long.
    stretch = max(1, len(_latex(table.caption)) / (len(table.caption) or 1))
    caption, *overflow = textwrap.wrap(table.caption, int(1500 / stretch**2) + 100) or [""]
    notes = [" ".join(overflow)] * bool(overflow) + list(table.notes)
    body = []
    for heading, rows in table.panels.items():
        title = rf"\multicolumn{{{len(table.header)}}}{{l}}{{\emph{{{_latex(heading)}}}}} \\"
        body += [r"\midrule", *([title] if heading else []), *map(join, rows)]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{_latex(caption)}}}",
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
            *(rf"{_latex(note)}\par" for note in notes),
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


def csv_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        is_number = re.fullmatch(r"[-+]\d*[.,]?\d+([eE][-+]?\d+)?", value)
        return value if is_number else f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _printable(text))


def _markdown_line(text: str) -> str:
    """At the start of a line, more characters mean something: headings and lists."""
    return re.sub(r"^(\d*)([#+.)=-])", r"\1\\\2", _markdown(text).lstrip())


_LATEX = {
    **{char: rf"\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after a row's end these would be its options
    **{char: f"${char}$" for char in "<>|"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{
        "±": r"$\pm$",
        "ß": r"\ss{}",
        "ø": r"\o{}",
        "ł": r"\l{}",
        "æ": r"\ae{}",
        "`": r"\`{}",
        '"': "''",
    },
    **{"\N{EN DASH}": "--", "\N{EM DASH}": "---"},
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in (
            "alpha",
            "beta",
            "gamma",
            "delta",
            "epsilon",
            "eta",
            "lambda",
            "mu",
            "sigma",
            "tau",
        )
    },
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def _latex(text: str) -> str:
    escaped = "".join(map(_latex_char, unicodedata.normalize("NFC", _printable(text))))
    escaped = re.sub(r"(?<![\w.-])-(?=\d)", "$-$", escaped)
    return escaped.replace("--epochx", "-{}-epochx").replace("$$", "${}$")


def _latex_char(char: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", char))
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"(U+{ord(char):04X})"  # pdflatex has no glyph for it without other packages
