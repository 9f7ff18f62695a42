"""A dataset as the protocol sees it: rows, splits, and the settings that come with it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uci_dropout._base import digests

DROPOUT_GRID = (0.005, 0.01, 0.05, 0.1)
FEWEST_TRAINING_ROWS = 5
LARGEST_VALUE = 1e100  # its square must stay finite
OUT_OF_RANGE = f"is not a finite number within ±{LARGEST_VALUE}"


class Split(NamedTuple):
    train: np.ndarray  # row numbers. Their order matters: the last fifth validates.
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    x: np.ndarray
    y: np.ndarray
    splits: tuple[Split, ...]
    taus: tuple[float, ...] | None = None  # None: find a grid from each split's training rows
    dropouts: tuple[float, ...] = DROPOUT_GRID
    units: int = 50
    base_epochs: int = 40

    @cached_property
    def data_digest(self) -> str:
        return digests.of_arrays([self.x, self.y])

    @cached_property
    def split_digest(self) -> str:
        return digest_splits(self.splits)


def make_splits(rows: int, count: int) -> tuple[Split, ...]:
    """The reference's 90/10 splits. NumPy has frozen `RandomState`, so they never change."""
    random = np.random.RandomState(1)
    training = math.floor(0.9 * rows + 0.5)
    return tuple(Split(*np.split(random.permutation(rows), [training])) for _ in range(count))


def digest_splits(splits: tuple[Split, ...]) -> str:
    return digests.of_arrays(part for split in splits for part in split)
