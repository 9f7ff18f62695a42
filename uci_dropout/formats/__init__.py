"""Tables and users' text, written as plain text, Markdown, LaTeX or CSV."""

from uci_dropout.formats.latex import as_latex
from uci_dropout.formats.table import as_markdown, as_text

RENDERERS = {"text": as_text, "markdown": as_markdown, "latex": as_latex}
