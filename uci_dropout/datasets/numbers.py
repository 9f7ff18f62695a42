"""Text files of nothing but finite numbers and white space, as the reference writes them."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from uci_dropout.errors import LARGEST_VALUE, OUT_OF_RANGE, InputError


def read_numbers(path: Path) -> np.ndarray:
    """A matrix, with a row for each line that is not blank."""
    text = _without_comments(path)
    values, widths = _parse(path, text), [len(line.split()) for line in text.splitlines()]
    first = next(filter(None, widths))
    for line, width in enumerate(widths, 1):
        if width and width != first:
            raise InputError(f"{path}, line {line}: {width} values, but the first row has {first}")
    return values.reshape(-1, first)


def read_values(path: Path) -> np.ndarray:
    """A vector, however it is spread over lines."""
    return _parse(path, _without_comments(path))


def _without_comments(path: Path) -> str:
    try:
        return re.sub("#.*", "", path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _parse(path: Path, text: str) -> np.ndarray:
    with suppress(ValueError):
        values = np.array(text.split(), float)
        if np.abs(values).max() <= LARGEST_VALUE:
            return values
    for number, line in enumerate(text.splitlines(), 1):
        for word in line.split():
            _require_number(f"{path}, line {number}", word)
    raise InputError(f"{path} is empty")


def _require_number(place: str, word: str) -> None:
    try:
        value = float(word)
    except ValueError:
        raise InputError(
            f"{place}: {word[:40]!r} is not a number. The file must hold only numbers, "
            "with decimal points, separated by spaces or tabs, and no header"
        ) from None
    if not abs(value) <= LARGEST_VALUE:
        raise InputError(f"{place}: {word} {OUT_OF_RANGE}")
