"""Which rows must be held out together, since one would give the others' targets away."""

import numpy as np

COARSE = 20  # distinct values in a column


def units_of(x: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """A number from 0 for each row. Rows share one if they share a group, or all their features."""
    copies = _copies(x)
    if groups is None:
        return np.arange(len(x)) if copies is None else copies
    groups = np.unique(groups, return_inverse=True)[1]
    if copies is None:
        return groups
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(x)), (groups, len(x) + copies)), shape=(2 * len(x),) * 2)
    joined = csgraph.connected_components(links, directed=False)[1][groups]
    units, sizes = np.unique(joined, return_inverse=True, return_counts=True)[1:]
    return groups if sizes.max() > len(x) / 2 else units  # chance copies can chain all groups up


def _copies(x: np.ndarray) -> np.ndarray | None:
    """None if no two rows are equal, or if chance explains it.

    Rows of a few coarse columns fill their grid. New rows will then equal old ones too, and holding
    out whole cells would overstate the errors.
    """
    cells, is_coarse = 1.0, True
    for column in x.T[:50]:
        counts = np.unique(column, return_counts=True)[1]
        if len(counts) == len(x):
            return None
        cells *= len(x) ** 2 / np.sum(counts.astype(float) ** 2)
        is_coarse &= len(counts) <= COARSE
    rows = np.ascontiguousarray(np.nan_to_num(x, nan=np.pi * 1e300) + 0.0)  # no -0.0
    distinct, copies = np.unique(rows.view(f"V{rows.strides[0]}")[:, 0], return_inverse=True)
    is_chance = is_coarse and cells <= 4 * len(distinct)
    return None if is_chance or len(distinct) == len(x) else copies
