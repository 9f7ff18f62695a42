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
        if not math.isfinite(self.mean):
            return "diverged"
        if not self.se:
            return f"{self.mean:.4g}"
        return f"{rounded(self.mean, self.se)} ± {rounded(self.se, self.se)}"


def decimals_for(error: float) -> int:
    """The decimal places that show two significant digits of `error`."""
    return 1 - int(f"{error:.1e}".partition("e")[2])


def rounded(value: float, error: float) -> str:
    if not (0 < error < math.inf):
        return f"{value:.4g}"
    decimals = decimals_for(error)
    if not -6 <= decimals <= 9 or abs(value) >= 1e12:
        return f"{value:.{max(1, decimals - decimals_for(abs(value) or error) + 1)}e}"
    return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"
