"""Cells as labels, spelt the same whichever format they came from."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from uci_dropout.tables.cells import MISSING, distinct
from uci_dropout.tables.sheet import Sheet, key

EMPTY, UNSEEN = -1, -2  # in place of a category's number


def read_labels(sheet: Sheet, name: str) -> tuple[list[str | None], np.ndarray]:
    """The distinct cells in lower case, and each row's place among them."""

    def read() -> tuple[list[str | None], np.ndarray]:
        words, rows = distinct(sheet.text(name))
        return [word and key(word) for word in words.to_pylist()], rows

    return sheet.once((read_labels, name), read)


def count_categories(sheet: Sheet, name: str, is_declared: bool) -> Counter[str]:
    """In a declared category, even NA is one. So is the - of a column of + and -."""
    labels, rows = read_labels(sheet, name)
    counts: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(rows).tolist(), strict=True):
        if label is not None:
            counts[_canonical(label)] += count
    marks = [] if is_declared else [each for each in MISSING if each != "-" or "+" not in counts]
    for mark in marks:
        del counts[mark]
    return counts


def category_numbers(sheet: Sheet, name: str, categories: Sequence[str]) -> np.ndarray:
    """Each row's place in `categories`, or EMPTY, or UNSEEN."""
    exact = {label: i for i, label in enumerate(categories)}
    # A spreadsheet makes 7 of 007. That still finds it, unless there is a 07 as well.
    loose = Counter(map(_loosely, categories))
    similar = {_loosely(label): i for label, i in exact.items() if loose[_loosely(label)] == 1}

    def number(label: str | None) -> int:
        if label is None:
            return EMPTY
        found = exact.get(label, exact.get(_canonical(label), similar.get(_loosely(label))))
        return found if found is not None else EMPTY if label in MISSING else UNSEEN

    labels, rows = read_labels(sheet, name)
    return np.array(list(map(number, labels)), int)[rows]


def _canonical(label: str) -> str:
    """1, 1.0 and 1,0 are one label, as are 1.5 and 1,5."""
    if not (match := re.fullmatch(r"(-?\d+)[.,](\d{1,2})", label)):
        return label
    return f"{match[1]}.{match[2]}" if int(match[2]) else match[1]


def _loosely(label: str) -> str:
    label = {"true": "1", "false": "0"}.get(label, label)
    return f"{float(label):.17g}" if re.fullmatch(r"\d{1,15}(\.\d+)?", label) else _canonical(label)
