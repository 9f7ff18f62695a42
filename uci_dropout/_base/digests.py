"""Short digests of bytes and arrays, which decide whether stored work may be reused."""

import hashlib
from collections.abc import Iterable

import numpy as np


def of_bytes(parts: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.hexdigest()[:16]


def of_arrays(arrays: Iterable[np.ndarray]) -> str:
    """Depends on shapes and values alone, not on data types or memory layout."""
    return of_bytes(
        part for array in arrays for part in (str(array.shape).encode(), _as_float64(array))
    )


def _as_float64(array: np.ndarray) -> memoryview:
    plain = np.add(array, 0.0, dtype="<f8", order="C")  # no -0.0
    return plain.reshape(-1).view(np.uint8).data
