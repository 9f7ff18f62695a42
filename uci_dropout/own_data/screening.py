"""Stray values, such as 999 for "not measured", which would spoil every other row's prediction."""

import re

import numpy as np

from uci_dropout.distributions.adjusted import Bounds
from uci_dropout.tables.column import spans
from uci_dropout.tables.examples import Examples

FEWEST_ROWS = 20  # with fewer, nothing can be called stray
MOST_VALUES, MOST_SHARE = 3, 0.02  # more distinct values or more rows than this are real
MOST_PLACEHOLDERS = 0.2  # of the rows, where the value is all nines


def screen(examples: Examples, bounds: Bounds) -> tuple[Examples, list[str]]:
    """Without the rows whose target is stray, and with stray features empty. It says which."""
    said, x, y = [], examples.x, examples.y
    for column, span in zip(examples.columns, spans(examples.columns), strict=True):
        if column.kind != "category" and (stray := strays(x[:, span.start])).any():
            said.append(_message(examples, stray, f"column {column.name!r}", "it counts as empty"))
            x = x.copy() if x is examples.x else x
            x[stray, span.start] = np.nan
    examples = examples._replace(x=x)
    is_vouched_for = np.isfinite(np.where(y > np.median(y), bounds[1], bounds[0]))
    if (stray := strays(y) & ~is_vouched_for).any():
        outcome = "the row is left out. If it is real, give bounds that hold it"
        said.append(_message(examples, stray, "the target", outcome))
        examples = examples.take(~stray)
    return examples, said


def _message(examples: Examples, stray: np.ndarray, what: str, outcome: str) -> str:
    rows = ", ".join(map(str, examples.rows[stray][:10]))
    return f"In row {rows}, {what} is far from every other value, so {outcome}."


def strays(values: np.ndarray) -> np.ndarray:
    """The few values that a vast gap parts from the rest.

    The gap must be twice the range of the rest, and more where the rest has a long tail itself.
    So a heavy tail stays, and is learnt. So do values that keep each other company.
    """
    known, none = values[~np.isnan(values)], np.zeros(len(values), bool)
    if len(known) < FEWEST_ROWS:
        return none
    if not ((known.min() < known) & (known < known.max())).any():  # only two values
        return none
    low, middle, high = np.percentile(known, [25, 50, 75])
    if high == low and len(others := known[known != middle]) >= FEWEST_ROWS // 2:  # mostly zeros
        low, high = np.percentile([*others, *[middle] * (len(others) // 2)], [25, 75])
    distances = np.abs(values - middle)
    edges = np.unique(distances[distances > 5 * (high - low)])[-MOST_VALUES:]
    for i, edge in enumerate(edges if high > low else ()):
        stray, rest = distances >= edge, values[distances < edge]
        extent, gap = np.ptp(rest), edge - np.abs(rest - middle).max()
        are_nines = all(
            re.fullmatch(r"-?99+(\.9*0?)?", str(each)) for each in np.unique(values[stray])
        )
        is_few = stray.sum() <= max(
            1, (MOST_PLACEHOLDERS if are_nines else MOST_SHARE) * len(known)
        )
        is_cluster = not are_nines and (edges[i + 1 :] < 1.25 * edges[i:-1]).any()
        needed = max(2, extent / (high - low) / 2) * (1 if are_nines else 1.5)
        if is_few and not is_cluster and gap > needed * extent:
            return stray
    return none
