"""Digests of data and of this package's source, which decide whether stored work may be reused."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

PACKAGE = Path(__file__).parents[1]
# What only asks for a benchmark's results, shows them, or has no part in them.
OUTSIDE_RESULTS = ("cli", "report", "own_data", "api", "progress", "__init__", "__main__")


def of_bytes(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.hexdigest()[:16]


def of_arrays(arrays: Iterable[np.ndarray]) -> str:
    """Depends on shapes and values alone, not on data types or memory layout."""
    return of_bytes(
        part
        for array in arrays
        for part in (str(array.shape).encode(), (array.astype("<f8") + 0.0).tobytes())  # no -0.0
    )


def of_files(paths: Iterable[Path]) -> str:
    return of_bytes(path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(paths))


@cache
def of_source() -> str:
    places = {path: Path(path.relative_to(PACKAGE).parts[0]).stem for path in PACKAGE.rglob("*.py")}
    return of_files(path for path, place in places.items() if place not in OUTSIDE_RESULTS)
