"""Tables and users' text, written as plain text, Markdown, LaTeX or CSV."""
