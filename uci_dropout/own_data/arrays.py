"""What an estimator is given, frames included, as examples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_consistent_length, column_or_1d

from uci_dropout.errors import LARGEST_VALUE, OUT_OF_RANGE, InputError
from uci_dropout.own_data.inputs import Inputs
from uci_dropout.tables.column import numbered_columns
from uci_dropout.tables.encoding import encode
from uci_dropout.tables.examples import Examples, examples_of
from uci_dropout.tables.frames import read_frame
from uci_dropout.tables.numbers import read_numbers
from uci_dropout.tables.sheet import require_columns


def targets_of(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    column = pd.Series(column_or_1d(y, warn=True))
    if pd.api.types.infer_dtype(column) == "boolean":
        column = column.astype("boolean").astype("Float64")
    sheet = read_frame(column.to_frame("y"), source="the target")
    values = read_numbers(sheet, "y").values
    if (missing := np.isnan(values)).any():
        raise InputError(f"the target is missing (NaN) in row {missing.argmax()}; drop that row")
    return values


def examples_from(table: pd.DataFrame | np.ndarray, y: np.ndarray, groups: Any) -> Examples:
    """`groups` is a label for each row, or the name of a frame's column."""
    check_consistent_length(table, y)
    group = str(groups) if isinstance(groups, str | int) else None
    if isinstance(table, pd.DataFrame):
        sheet = read_frame(table, [group] if group else [])
        examples = examples_of(sheet, y, list(sheet.columns), group=group)
    else:
        if group:
            raise InputError("groups can name a column only if X is a frame")
        for row in np.flatnonzero(np.fmax.reduce(np.abs(table), 1) > LARGEST_VALUE)[:1]:
            raise InputError(f"X, row {row}: a feature {OUT_OF_RANGE}")
        columns = numbered_columns(table.shape[1])
        examples = Examples(table, y, columns, np.arange(len(y)))
    return examples if groups is None or group else _grouped(examples, groups)


def _grouped(examples: Examples, groups: Any) -> Examples:
    are_tuples = isinstance(groups, list | pd.Index) and isinstance(groups[0], tuple)
    numbers = pd.factorize(pd.Series(list(groups) if are_tuples else column_or_1d(groups)))[0]
    if len(numbers) != len(examples.y):
        raise InputError(f"groups has {len(numbers)} labels for {len(examples.y)} rows")
    if (numbers < 0).any():
        raise InputError(f"groups has no label for row {numbers.argmin()}")
    if not numbers.any():
        raise InputError("groups must name at least two groups")
    return examples._replace(groups=numbers, are_groups_learnt=False)


def features_from(
    table: pd.DataFrame | np.ndarray,
    titles: Sequence[str],
    inputs: Inputs,
    by_name: bool,
) -> np.ndarray:
    """New rows. Unless they are matched `by_name`, their columns are `titles` in that order."""
    columns = inputs.columns
    if isinstance(table, np.ndarray) and inputs.are_numbers:
        if len(columns) == len(titles):
            return table
        return table[:, [titles.index(column.name) for column in columns]]
    frame = pd.DataFrame(table)
    sheet = read_frame(frame if by_name else frame.set_axis(list(titles), axis=1))
    require_columns("X", list(sheet.columns), [column.name for column in columns], "")
    return encode(sheet, columns)
