"""Tables in memory: pandas and polars frames, and Arrow's tables."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from uci_dropout.errors import InputError
from uci_dropout.tables.sheet import Sheet, require_columns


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
    columns = dict(zip(titles, (cells for _, cells in frame.items()), strict=True))
    return Sheet(source, columns, np.arange(len(frame)))
