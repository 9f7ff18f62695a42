"""A figure with its standard error."""

import math
from typing import NamedTuple


class Estimate(NamedTuple):
    mean: float
    se: float
    printed: str | None = None  # as published; otherwise the digits follow the error

    def __str__(self) -> str:
        if self.printed:
            return self.printed
        if self.mean == -math.inf:
            return "-inf"
        if not math.isfinite(self.mean):
            return "diverged"
        if not self.se > 0:
            return f"{self.mean:.4g}"
        return f"{rounded(self.mean, self.se)} ± {rounded(self.se, self.se)}"


def _decimals(error: float) -> int:
    """The decimal places that show two significant digits of `error`."""
    return 1 - int(f"{error:.1e}".partition("e")[2])


def rounded(value: float, error: float) -> str:
    if not (0 < error < math.inf):
        return f"{value:.4g}"
    decimals = _decimals(error)
    if not -6 <= decimals <= 9 or abs(value) >= 1e12:
        return f"{value:.{max(1, decimals - _decimals(abs(value) or error) + 1)}e}"
    return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"


def two_sided_p(difference: float, error: float, freedom: int) -> float:
    """Of a t-test."""
    from scipy.special import stdtr

    if error == 0:
        return float(difference == 0)
    return float(2 * stdtr(freedom, -abs(difference) / error))
