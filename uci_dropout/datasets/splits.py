"""Splits, and the families that make them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from uci_dropout._base import digests
from uci_dropout._base.files import SHIPPED

STANDARD, GAP = "standard", "gap"
STANDARD_SPLITS = 20
PUBLISHED_GAPS = SHIPPED / "gap_tests.npz"  # by the features' digest: a bit for each split and row


class Split(NamedTuple):
    """The row numbers to train on and to test on.

    Parameters
    ----------
    train : its order matters, since the protocol validates on its last fifth.
    test : none of them may be in `train`.
    """

    train: np.ndarray
    test: np.ndarray


def make_splits(rows: int, count: int = STANDARD_SPLITS) -> tuple[Split, ...]:
    """The reference's 90/10 splits. NumPy has frozen `RandomState`, so they never change."""
    random = np.random.RandomState(1)
    training = math.floor(0.9 * rows + 0.5)
    return tuple(Split(*np.split(random.permutation(rows), [training])) for _ in range(count))


def gap_splits(x: np.ndarray) -> tuple[Split, ...]:
    """Foong et al. 2019: each column in turn has its middle third tested.

    Ties fall at random, and a row whose cell is empty trains. But the published test sets owe their
    ties to one version of quicksort, so those are looked up.
    """
    random, digest = np.random.RandomState(1), digests.of_arrays([x])
    orders = [random.permutation(len(x)) for _ in x.T]
    with np.load(PUBLISHED_GAPS) as published:
        if digest in published:
            tested = list(np.unpackbits(published[digest], axis=1, count=len(x)).astype(bool))
        else:
            tested = [
                middle_third(column, order[column[order].argsort(kind="stable")])
                for column, order in zip(x.T, orders, strict=True)
            ]
    return tuple(
        Split(order[~is_tested[order]], np.flatnonzero(is_tested))
        for order, is_tested in zip(orders, tested, strict=True)
    )


def middle_third(column: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Whether each row is in it. Empty cells come last in `ascending`, and do not count."""
    known = int(np.count_nonzero(~np.isnan(column)))
    middle, half_width = known // 2, round(known / 6)
    is_tested = np.zeros(len(column), bool)
    is_tested[ascending[middle - half_width : middle + half_width]] = True
    return is_tested


class SplitFamily(NamedTuple):
    make: Callable[[np.ndarray], tuple[Split, ...]]  # from the features
    is_random: bool  # so its splits are exchangeable, and a paired test holds


FAMILIES = {
    STANDARD: SplitFamily(lambda x: make_splits(len(x)), is_random=True),
    GAP: SplitFamily(gap_splits, is_random=False),
}


def digest_splits(splits: Sequence[Split]) -> str:
    return digests.of_arrays(part for split in splits for part in split)
