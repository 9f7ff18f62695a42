"""Arrays that may be NumPy's or torch's."""

from typing import Any

import numpy as np
from array_api_compat import to_device

Array = Any  # a NumPy array or a torch tensor


def on_host(values: Array) -> np.ndarray:
    """As NumPy float64."""
    return np.asarray(to_device(values, "cpu"), dtype=float)
