"""What a search chooses among, and what it learns of each choice."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np

from uci_dropout.distributions.metrics import Rows
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.errors import InputError
from uci_dropout.search.rows import TrainingSet

Choice = dict[str, Any]  # a value for each axis


class Candidate(NamedTuple):
    number: int  # seeds its networks
    choice: Choice


class Pilot(NamedTuple):
    """An axis whose values follow from the validation RMSE of one fit, at its first value."""

    axis: str
    values: Callable[[float | None], Sequence[Any]]  # None if that fit diverged


@dataclass(frozen=True)
class Space:
    axes: Mapping[str, Sequence[Any]]
    # These come last, and share a seed: an optimizer's options compete on equal terms.
    paired: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    continuous: Sequence[str] = ()  # axes that may take any value between their ends
    pilot: Pilot | None = None

    def __post_init__(self) -> None:
        for name in self.axes.keys() & self.paired.keys():
            raise InputError(f"both the method and its optimizer are given {name}; give it to one")

    @property
    def every_axis(self) -> dict[str, Sequence[Any]]:
        return {**self.axes, **self.paired}

    @property
    def searched(self) -> list[str]:
        return [name for name, values in self.every_axis.items() if len(values) > 1]

    def grid(self) -> list[Candidate]:
        return [
            Candidate(number, choice | options)
            for number, choice in enumerate(combinations(self.axes))
            for options in combinations(self.paired)
        ]


def combinations(axes: Mapping[str, Sequence[Any]]) -> list[Choice]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


@dataclass(frozen=True, eq=False)
class Trial:
    choice: Choice
    losses: np.ndarray
    scores: dict[str, float] = field(default_factory=dict)  # on held-out rows; none if it diverged
    rows: Rows = field(default_factory=dict)  # what those scores follow from
    noise: float = 1.0  # the factor on its noise that those rows call for
    floor: float = 0.0  # below which that factor takes no scale
    held_out: Mixture | None = None  # its predictions of them, if they are needed again

    @property
    def merit(self) -> float:
        """The validation log-likelihood, or the next best that it has. A diverged fit loses."""
        costs = (self.scores[name] for name in ("crps", "pinball", "rmse") if name in self.scores)
        return self.scores.get("ll", -next(costs, math.inf))


# From each training set's candidates to its trials. A GPU gets all their fits at once.
Evaluate = Callable[[Sequence[Sequence[Candidate]]], list[list[Trial]]]


class Strategy(Protocol):
    """Which choices are tried."""

    @property
    def text(self) -> str: ...

    def preview(self, space: Space) -> list[list[Choice]]:
        """For each call to `evaluate`, choices like those that one set will try."""

    def run(
        self, spaces: Sequence[Space], sets: Sequence[TrainingSet], evaluate: Evaluate
    ) -> list[list[Trial]]: ...

    def best(self, trials: Sequence[Trial]) -> Trial:
        """Of some that did not diverge."""

    def edges(self, space: Space, trials: Sequence[Trial], chosen: Choice) -> list[str]:
        """Where the choice touches the bounds of the search."""


def listed_edges(axes: Mapping[str, Sequence[Any]], chosen: Choice) -> list[str]:
    """Which choices are the largest or the smallest of several numbers."""
    edges = []
    for name, values in axes.items():
        if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
            ends = {min(values): f"smallest {name}", max(values): f"largest {name}"}
            edges += [ends[chosen[name]]] if chosen[name] in ends else []
    return edges
