"""Splits, and the families that make them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from uci_dropout._base import digests


class Split(NamedTuple):
    """The row numbers to train on and to test on.

    The order of `train` matters: the protocol validates on its last fifth.
    """

    train: np.ndarray
    test: np.ndarray


class SplitFamily(NamedTuple):
    make: Callable[[np.ndarray, int], tuple[Split, ...]]  # from the features, and how many
    is_random: bool  # so its splits are exchangeable, and a paired test holds


def make_splits(rows: int, count: int) -> tuple[Split, ...]:
    """The reference's 90/10 splits. NumPy has frozen `RandomState`, so they never change."""
    random = np.random.RandomState(1)
    training = math.floor(0.9 * rows + 0.5)
    return tuple(Split(*np.split(random.permutation(rows), [training])) for _ in range(count))


STANDARD = "standard"
FAMILIES = {STANDARD: SplitFamily(lambda x, count: make_splits(len(x), count), is_random=True)}


def digest_splits(splits: Sequence[Split]) -> str:
    return digests.of_arrays(part for split in splits for part in split)
