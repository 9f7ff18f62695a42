"""A dataset as the protocol sees it: rows, splits, and the settings that come with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uci_dropout._base import digests
from uci_dropout.datasets.splits import FAMILIES, STANDARD, Split, digest_splits, make_splits
from uci_dropout.errors import (
    LARGEST_VALUE,
    OUT_OF_RANGE,
    InputError,
    as_list,
    require_choice,
    require_fraction,
    require_positive,
    require_whole,
)

FEWEST_TRAINING_ROWS = 5
MOST_SPLITS = 1000


@dataclass(frozen=True, eq=False, init=False)
class Dataset:
    """Rows to benchmark on. They are checked as a folder's are.

    Parameters
    ----------
    name : what reports call it.
    x : rows x features. NaN is an empty cell, which counts as its column's training mean.
    y : each row's target.
    splits : `Split`s, or (train, test) pairs of row numbers, or how many standard ones to
        generate. By default, those of the family.
    taus : the dropout method's grid of noise precisions. None finds one in each split.
    dropouts : its grid of rates.
    units : in each hidden layer.
    base_epochs : what `epochx` multiplies.
    split_family : "standard", 20 random 90/10 splits; or "gap", the middle third of each feature.
    """

    name: str
    x: np.ndarray
    y: np.ndarray
    splits: tuple[Split, ...]
    taus: tuple[float, ...] | None
    dropouts: tuple[float, ...]
    units: int
    base_epochs: int
    split_family: str

    def __init__(
        self,
        name: str,
        x: Any,
        y: Any,
        splits: Sequence[Any] | int | None = None,
        taus: Sequence[float] | None = None,
        dropouts: Sequence[float] = (0.005, 0.01, 0.05, 0.1),
        units: int = 50,
        base_epochs: int = 40,
        split_family: str = STANDARD,
    ) -> None:
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"a dataset's name must be text, not {name!r}")
        x, y = _checked_rows(name, x, y)
        family = FAMILIES[require_choice("split family", split_family, FAMILIES)]
        if splits is None:
            splits = family.make(x)
        elif isinstance(splits, int):
            if split_family != STANDARD:
                raise InputError(f"the features decide how many {split_family} splits there are")
            splits = make_splits(len(y), require_whole("splits", splits, 1, MOST_SPLITS))
        pairs = [
            _checked_split(f"{name}: split {i}", each, len(y)) for i, each in enumerate(splits)
        ]
        require_whole(f"the number of {name}'s splits", len(pairs), 1, MOST_SPLITS)
        vars(self).update(
            name=name,
            x=x,
            y=y,
            splits=tuple(pairs),
            taus=None if taus is None else _grid("taus", taus, require_positive),
            dropouts=_grid("dropouts", dropouts, require_fraction),
            units=require_whole("units", units, 1, 4096),
            base_epochs=require_whole("base_epochs", base_epochs, 1, 10**6),
            split_family=split_family,
        )

    @cached_property
    def data_digest(self) -> str:
        return digests.of_arrays([self.x, self.y])

    @cached_property
    def split_digest(self) -> str:
        return digest_splits(self.splits)

    def describe(self) -> dict[str, Any]:
        """Its part of a run's key."""
        return {
            "name": self.name,
            "rows": len(self.y),
            "features": self.x.shape[1],
            "splits": len(self.splits),
            "split_family": self.split_family,
            "base_epochs": self.base_epochs,
            "data_digest": self.data_digest,
            "split_digest": self.split_digest,
        }


def _checked_rows(name: str, x: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    try:
        x, y = np.asarray(x, float), np.asarray(y, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: x and y must hold numbers ({error})") from error
    if x.ndim != 2 or not x.shape[1] or y.shape != x.shape[:1]:
        shapes = f"not {x.shape} and {y.shape}"
        raise InputError(f"{name}: x must be rows x features, with one y for each row, {shapes}")
    for what, wrong in (
        ("the target", ~(np.abs(y) <= LARGEST_VALUE)),
        ("a feature", ((x > LARGEST_VALUE) | (x < -LARGEST_VALUE)).any(1)),
    ):
        if wrong.any():
            raise InputError(f"{name}, row {wrong.argmax()}: {what} {OUT_OF_RANGE}")
    return x, y


def _checked_split(place: str, split: Any, rows: int) -> Split:
    parts = [np.asarray(part) for part in as_list(split)]
    if len(parts) != 2 or any(part.ndim != 1 or part.dtype.kind not in "iuf" for part in parts):
        raise InputError(f"{place} must be a pair: the row numbers to train on and to test on")
    train, test = (row_numbers(place, part, rows) for part in parts)
    if len(train) < FEWEST_TRAINING_ROWS or not len(test):
        raise InputError(f"{place} needs {FEWEST_TRAINING_ROWS} training rows and a test row")
    if len(shared := test[np.isin(test, train, kind="table")]):
        raise InputError(f"{place} has row {shared[0]} in both its training and test rows")
    return Split(train, test)


def row_numbers(place: str, values: np.ndarray, limit: int) -> np.ndarray:
    wrong = (values % 1 != 0) | (values < 0) | (values >= limit)
    if wrong.any():
        raise InputError(
            f"{place}: {values[wrong][0]:g} is not a whole number from 0 to {limit - 1}"
        )
    return values.astype(np.int64, copy=False)


def _grid(name: str, values: Any, check: Any) -> tuple[float, ...]:
    if not (grid := tuple(check(f"each of {name}", value) for value in as_list(values))):
        raise InputError(f"{name} needs at least one value")
    return grid
