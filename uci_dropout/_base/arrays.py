"""Arrays that may be NumPy's or torch's."""

from typing import Any, Literal

import numpy as np
from array_api_compat import array_namespace

Array = Any  # a NumPy array or a torch tensor


def namespace_of(values: Array) -> Any:
    """The array API's functions for them. The general search takes as long as predicting a row."""
    return np if isinstance(values, np.ndarray) else array_namespace(values)


def on_host(values: Array, dtype: type = float, order: Literal["C"] | None = None) -> np.ndarray:
    """As NumPy's."""
    return np.asarray(values.cpu() if hasattr(values, "cpu") else values, dtype, order)


def some_rows(count: int, most: int) -> np.ndarray | slice:
    """All rows, or a fixed random choice. Every k-th would miss part of a periodic table."""
    if count <= most:
        return slice(None)
    return np.sort(np.random.RandomState(0).permutation(count)[:most])
