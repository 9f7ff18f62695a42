"""Users' text made safe for each format: whatever it holds, it stays text."""

import math
import re
import unicodedata
from typing import Any

_GREEK = ("alpha", "beta", "gamma", "delta", "epsilon", "eta", "mu", "sigma", "tau")
_LATEX = {
    **{char: rf"\{char}" for char in "#$%&_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after a row's end these would be its options
    **{char: f"${char}$" for char in "<>|"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"`": r"\`{}", '"': "''", "±": r"$\pm$", "\N{EN DASH}": "--", "\N{EM DASH}": "---"},
    **{"↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$", "≥": r"$\geq$"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "ł": r"\l{}", "æ": r"\ae{}", "λ": r"$\lambda$"},
    **{unicodedata.lookup(f"GREEK SMALL LETTER {name}"): f"$\\{name}$" for name in _GREEK},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def csv_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        is_number = re.fullmatch(r"[-+]\d*[.,]?\d+([eE][-+]?\d+)?", value)
        return value if is_number else f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def plot_text(text: str) -> str:
    """Dollar signs would start matplotlib's maths."""
    return text.replace("$", r"\$")


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))


def markdown_line(text: str) -> str:
    """At the start of a line, more characters mean something: headings and lists."""
    return re.sub(r"^(\d*)([#+.)=-])", r"\1\\\2", markdown(text).lstrip())


def latex(text: str) -> str:
    escaped = "".join(map(_latex_char, unicodedata.normalize("NFC", printable(text))))
    escaped = re.sub(r"(?<![\w.-])-(?=\d)", "$-$", escaped)
    return escaped.replace("--epochx", "-{}-epochx").replace("$$", "${}$")


def _latex_char(char: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", char))
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"(U+{ord(char):04X})"  # pdflatex has no glyph for it without other packages
