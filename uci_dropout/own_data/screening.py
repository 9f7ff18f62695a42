"""Stray values, such as 999 for "not measured", which would spoil every other row's prediction."""

import numpy as np

from uci_dropout.tables.column import spans
from uci_dropout.tables.examples import Examples

FEWEST_ROWS = 20  # with fewer, nothing can be called stray
MOST_VALUES, MOST_SHARE = 3, 0.02  # more distinct values or more rows than this are real


def screen(examples: Examples) -> tuple[Examples, list[str]]:
    """Without the rows whose target is stray, and with stray features empty. It says which."""
    said, x = [], examples.x
    for column, span in zip(examples.columns, spans(examples.columns), strict=True):
        if column.kind != "category" and (stray := strays(x[:, span.start])).any():
            said.append(_message(examples, stray, f"column {column.name!r}", "it counts as empty"))
            x = x.copy() if x is examples.x else x
            x[stray, span.start] = np.nan
    examples = examples._replace(x=x)
    if (stray := strays(examples.y)).any():
        said.append(_message(examples, stray, "the target", "the row is left out"))
        examples = examples.take(~stray)
    return examples, said


def _message(examples: Examples, stray: np.ndarray, what: str, outcome: str) -> str:
    rows = ", ".join(map(str, examples.rows[stray][:10]))
    return f"In row {rows}, {what} is far from every other value, so {outcome}."


def strays(values: np.ndarray) -> np.ndarray:
    """The few values that a vast gap parts from the rest.

    The gap must be twice the range of the rest, and more where the rest has a long tail itself.
    So a heavy tail stays, and is learnt.
    """
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_ROWS:
        return np.zeros(len(values), bool)
    low, middle, high = np.percentile(known, [25, 50, 75])
    distances = np.abs(values - middle)
    for edge in (
        np.unique(distances[distances > 5 * (high - low)])[-MOST_VALUES:] if high > low else ()
    ):
        stray = distances >= edge
        rest = values[distances < edge]
        extent, gap = np.ptp(rest), edge - np.abs(rest - middle).max()
        is_few = stray.sum() <= max(1, MOST_SHARE * len(known))
        if is_few and gap > extent * max(2, extent / (high - low) / 2):
            return stray
    return np.zeros(len(values), bool)
