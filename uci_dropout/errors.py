"""The one exception that means "fix your input", as opposed to a bug."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, TypeVar

Number = TypeVar("Number", int, float)


class InputError(ValueError):
    """Something the user can put right. The command prints it as one line, with no traceback."""


def one_line(error: BaseException) -> str:
    """What went wrong in someone else's code, for the end of a message."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn a failure in a user's own code into one line that names it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{culprit} failed: {one_line(error)}") from error


def require_whole(name: str, value: object, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def require_positive(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}")
    return float(value)


def require_fraction(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise InputError(f"{name} must be at least 0 and below 1, not {value!r}")
    return float(value)


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return value


def require_not_negative(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number, 0 or above, not {value!r}")
    return float(value)


def require_numbers(
    name: str, values: Any, check: Callable[[str, object], Number]
) -> tuple[Number, ...] | None:
    """One number or several, checked, sorted and without repeats. None stays None."""
    if values is None:
        return None
    numbers = sorted({check(name, value) for value in as_list(values)})
    if not numbers:
        raise InputError(f"{name} needs at least one value")
    return tuple(numbers)


def require_seed(value: object) -> int:
    return require_whole("the seed", value, 0, 2**32 - 1)


def as_list(values: Any) -> list[Any]:
    """Where several values are allowed, one may stand alone."""
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
