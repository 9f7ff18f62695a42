"""A training set, and the ways to hold some of its rows out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from uci_dropout._base.remembering import Remembering
from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.models.features import Lens, Scaling
from uci_dropout.search.groups import units_of

FOLDS = 5
ENOUGH_UNITS = 1000  # folds beyond those that hold out this many are not trained
MOST_UNITS = 5000  # held out by one fold


@dataclass(frozen=True, eq=False)
class TrainingSet(Remembering):
    """All that a method may see of a split."""

    x: np.ndarray
    y: np.ndarray
    seed: Seed
    groups: np.ndarray | None = None  # rows with the same number are held out together
    dates: tuple[int, ...] = ()  # the columns that count days since 1970

    @cached_property
    def units(self) -> np.ndarray:
        """What folds are made of: single rows, or groups, or all the copies of a row."""
        units = units_of(self.x, self.groups)
        return units if units.any() else np.arange(len(units))

    @cached_property
    def y_scaling(self) -> Scaling:
        return Scaling.of(self.y)

    def __getitem__(self, index: slice | np.ndarray) -> "Subset":
        return Subset(self, index)


class Standardised(NamedTuple):
    x: np.ndarray
    y: np.ndarray  # a column
    inputs: Lens
    y_scaling: Scaling


@dataclass(frozen=True, eq=False)
class Subset(Remembering):
    """The rows of a training set that one model is fitted on, or validated on."""

    whole: TrainingSet
    index: slice | np.ndarray

    @cached_property
    def x(self) -> np.ndarray:
        return self.whole.x[self.index]

    @cached_property
    def y(self) -> np.ndarray:
        return self.whole.y[self.index]

    @cached_property
    def standardised(self) -> Standardised:
        """By these rows' own means and deviations, as the protocol has it."""
        inputs, y_scaling = Scaling.of(self.x), Scaling.of(self.y)
        return Standardised(
            inputs.apply(self.x), y_scaling.apply(self.y)[:, None], inputs, y_scaling
        )

    @cached_property
    def pooled_y(self) -> np.ndarray:
        """In the whole set's units, so that the folds' predictions can be pooled."""
        return self.whole.y_scaling.apply(self.y)[:, None]

    def seen_through(self, inputs: Lens) -> Standardised:
        whole = self.whole
        everything = whole.once(inputs, partial(inputs.apply, whole.x))
        x = self.once(inputs, lambda: everything[self.index])
        return Standardised(x, self.pooled_y, inputs, whole.y_scaling)


class Fold(NamedTuple):
    fitted: Subset
    held: Subset
    place: Seed = ()  # tells its networks' seeds from other folds'


class Validation(NamedTuple):
    folds: Callable[[TrainingSet], list[Fold]]
    text: str


def _last_fifth(training: TrainingSet) -> list[Fold]:
    cut = int(0.8 * len(training.y))
    return [Fold(training[:cut], training[cut:])]


def _random_folds(training: TrainingSet) -> list[Fold]:
    """At random, since a user's rows may be sorted."""
    units = int(training.units.max()) + 1
    turns = generator(training.seed, Stream.FOLDS).permutation(units).argsort()[training.units]
    order, size = turns.argsort(kind="stable"), min(max(1, units // FOLDS), MOST_UNITS)
    count = min(FOLDS, units, math.ceil(ENOUGH_UNITS / size))
    parts = starmap(slice, pairwise(turns[order].searchsorted(size * np.arange(count + 1))))
    return [
        Fold(training[np.delete(order, part)], training[order[part]], (i,))
        for i, part in enumerate(parts)
    ]


LAST_FIFTH = Validation(_last_fifth, "the last fifth of each split's training rows")
CROSS_VALIDATION = Validation(_random_folds, "folds of each split's training rows")
