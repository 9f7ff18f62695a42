"""Arrays that may be NumPy's or torch's."""

from typing import Any

import numpy as np
from array_api_compat import to_device

Array = Any  # a NumPy array or a torch tensor


def on_host(values: Array) -> np.ndarray:
    """As NumPy float64."""
    return np.asarray(to_device(values, "cpu"), dtype=float)


def some_rows(count: int, most: int) -> np.ndarray | slice:
    """All rows, or a fixed random choice. Every k-th would miss part of a periodic table."""
    if count <= most:
        return slice(None)
    return np.sort(np.random.RandomState(0).permutation(count)[:most])
