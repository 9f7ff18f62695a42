"""What a method is given and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.execution.jobs import FittedModel
from uci_dropout.execution.workers import Needs, Workers
from uci_dropout.models.model import Predictor

Choice = dict[str, Any]  # dropout, tau, and the optimizer's options


@dataclass(frozen=True, eq=False)
class TrainingSet:
    x: np.ndarray
    y: np.ndarray
    seed: Seed

    def __getitem__(self, rows: slice) -> "TrainingSet":
        return TrainingSet(self.x[rows], self.y[rows], self.seed)

    def hold_out(self) -> tuple["TrainingSet", "TrainingSet"]:
        """The first four fifths to fit, and the rest to validate."""
        cut = int(0.8 * len(self.y))
        return self[:cut], self[cut:]


@dataclass(frozen=True, eq=False)
class Trial:
    choice: Choice
    outcome: FittedModel

    @property
    def ll(self) -> float:
        """The validation log-likelihood. A diverged fit loses to any other."""
        return self.outcome.scores.get("ll", -np.inf)


@dataclass(frozen=True, eq=False)
class SearchResult:
    model: Predictor | None  # None if it diverged
    chosen: Choice = field(default_factory=dict)
    losses: np.ndarray = field(default_factory=lambda: np.empty(0))
    trials: Sequence[Trial] = ()
    edges: Sequence[str] = ()  # where the choice touches the bounds of the search


class Method(Protocol):
    @property
    def needs(self) -> Needs: ...

    def describe(self) -> dict[str, Any]:
        """Every setting that affects the results, as JSON can hold it."""

    def rounds(self, training: TrainingSet) -> list[tuple[FitSpec, int]]:
        """The training that one set needs, in turn: a typical fit, and how many like it."""

    def dry_run(self, training: TrainingSet, engine: Engine) -> None:
        """Compile what is needed, and let a user's code fail before any real work starts."""

    def fit(self, sets: Sequence[TrainingSet], workers: Workers) -> list[SearchResult]: ...
