"""Tables in memory: pandas and polars frames, and Arrow's tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from uci_dropout.errors import InputError
from uci_dropout.tables.sheet import Sheet, require_columns

MOST_COPIED_ROWS = 10_000


def as_frame(table: Any) -> pd.DataFrame | None:
    """None for what is only an array of numbers."""
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table) if table.dtype.kind in "Mm" and table.ndim == 2 else None
    if hasattr(table, "to_pandas") and hasattr(table, "columns"):
        table = table.to_pandas()
    return table if isinstance(table, pd.DataFrame) else None


def read_frame(frame: pd.DataFrame, needed: Sequence[str] = (), source: str = "X") -> Sheet:
    """Its rows are numbered from 0, as `iloc` has them."""
    titles = list(map(str, frame.columns))
    for title, count in Counter(titles).items():
        if count > 1:
            raise InputError(f"X has {count} columns called {title!r}")
    require_columns("X", titles, needed, "")
    columns = dict(zip(titles, _columns(frame), strict=True))
    return Sheet(source, columns, np.arange(len(frame)))


def _columns(frame: pd.DataFrame) -> Iterator[pd.Series | np.ndarray]:
    """Neighbours with one plain type come together, since each Series is slow to make."""
    start = 0
    for dtype, run in groupby(frame.dtypes, key=lambda each: each.char if _is_plain(each) else ""):
        count = len(list(run))
        block, start = frame.iloc[:, start : start + count], start + count
        if dtype and len(frame) <= MOST_COPIED_ROWS:
            yield from block.to_numpy().T
        else:
            yield from (cells for _, cells in block.items())


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"
