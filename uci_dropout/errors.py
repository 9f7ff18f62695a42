"""The exceptions that mean "fix your input", and the checks and words that go with them."""

import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any

LARGEST_VALUE = 1e100  # its square must stay finite
OUT_OF_RANGE = f"is not a finite number within ±{LARGEST_VALUE}"


class InputError(ValueError):
    """Something the user can put right. The command prints it as one line, with no traceback."""


class UserCodeError(InputError):
    """A user's own code failed. After its first line, the message has that code's traceback."""


class DataWarning(UserWarning):
    """Some rows were left out of a fit, or are unlike the rows that it saw."""


class Stopped(Exception):
    """Ends a worker thread: it cannot be killed, only asked to stop at its next tick."""


def one_line(error: BaseException) -> str:
    """What went wrong in someone else's code, for the end of a message."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * int(number != 1)}"


def require_whole(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def _require_real(name: str, value: object, holds: Callable[[float], bool], wanted: str) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and holds(float(value)):
        return float(value)
    raise InputError(f"{name} must be {wanted}, not {value!r}")


def require_positive(name: str, value: object) -> float:
    return _require_real(name, value, lambda x: 0 < x < math.inf, "a finite number above 0")


def require_not_negative(name: str, value: object) -> float:
    return _require_real(name, value, lambda x: 0 <= x < math.inf, "a finite number, 0 or above")


def require_fraction(name: str, value: object) -> float:
    return _require_real(name, value, lambda x: 0 <= x < 1, "at least 0 and below 1")


def require_level(name: str, value: object) -> float:
    return _require_real(name, value, lambda x: 0 < x < 1, "above 0 and below 1")


def require_seed(value: object) -> int:
    return require_whole("the seed", value, 0, 2**32 - 1)


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return value


def as_list(values: Any) -> list[Any]:
    """Where several values are allowed, one may stand alone."""
    are_several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if are_several else [values]
