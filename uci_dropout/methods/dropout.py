"""Gal & Ghahramani's method: search on held-out rows, then train the winner on all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from uci_dropout._base.seeds import Seed, Stage
from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.execution.jobs import Job
from uci_dropout.execution.workers import Needs, Workers
from uci_dropout.methods.architecture import Architecture
from uci_dropout.methods.method import Choice, SearchResult, TrainingSet, Trial
from uci_dropout.models.features import Scaling
from uci_dropout.models.model import Blueprint
from uci_dropout.search.optimizers import OptimizerSpace

# Given each set's choices, each with a number that seeds it: each set's trials.
Evaluate = Callable[[Sequence[Sequence[tuple[int, Choice]]]], list[list[Trial]]]


class Search(Protocol):
    def describe(self) -> dict[str, Any]: ...

    def rounds(self) -> list[int]:
        """How many choices of one set each call to `evaluate` tries."""

    def first_choice(self) -> Choice:
        """The only one, if there are no rounds."""

    def run(self, sets: Sequence[TrainingSet], evaluate: Evaluate) -> list[list[Trial]]: ...

    def edges(self, training: TrainingSet, trials: Sequence[Trial], chosen: Choice) -> list[str]:
        """Where the choice touches the bounds of the search."""


@dataclass(frozen=True, eq=False)
class _Standardised:
    x: np.ndarray
    y: np.ndarray
    x_scaling: Scaling
    y_scaling: Scaling

    @classmethod
    def of(cls, rows: TrainingSet) -> "_Standardised":
        x_scaling, y_scaling = Scaling.of(rows.x), Scaling.of(rows.y)
        return cls(x_scaling.apply(rows.x), y_scaling.apply(rows.y)[:, None], x_scaling, y_scaling)


@dataclass(frozen=True)
class Dropout:
    search: Search
    optimizers: OptimizerSpace
    architecture: Architecture
    epochs: int
    # The reference's penalty takes tau in the target's units, and would crush a network that
    # predicts dollars. With this set it takes the standardised target's tau.
    unit_free_prior: bool

    @property
    def needs(self) -> Needs:
        return self.optimizers.needs

    def describe(self) -> dict[str, Any]:
        own = {"method": "dropout", "epochs": self.epochs, "unit_free_prior": self.unit_free_prior}
        return own | self.search.describe() | vars(self.architecture) | self.optimizers.describe()

    def rounds(self, training: TrainingSet) -> list[tuple[FitSpec, int]]:
        inner, whole = (self._example(rows) for rows in (training.hold_out()[0], training))
        return [*((inner, count) for count in self.search.rounds()), (whole, 1)]

    def dry_run(self, training: TrainingSet, engine: Engine) -> None:
        self.optimizers.dry_run(self._example(training), engine)

    def fit(self, sets: Sequence[TrainingSet], workers: Workers) -> list[SearchResult]:
        if self.search.rounds():
            pairs = map(TrainingSet.hold_out, sets)
            parts = [(_Standardised.of(inner), held) for inner, held in pairs]
            trials = self.search.run(sets, partial(self._evaluate, parts, workers))
            best = [max(tried, key=lambda trial: trial.ll) for tried in trials]
            choices = [trial.choice if trial.outcome.model else None for trial in best]
        else:
            trials, choices = [[] for _ in sets], [self.search.first_choice() for _ in sets]
        refits = [
            self._job(_Standardised.of(training), choice, (*training.seed, Stage.REFIT, 0))
            for training, choice in zip(sets, choices, strict=True)
            if choice
        ]
        outcomes = iter(workers.train(refits))
        selections = []
        for training, tried, choice in zip(sets, trials, choices, strict=True):
            if choice:
                outcome, edges = next(outcomes), self.search.edges(training, tried, choice)
                selections.append(SearchResult(outcome.model, choice, outcome.losses, tried, edges))
            else:
                selections.append(SearchResult(None, trials=tried))
        return selections

    def _evaluate(
        self,
        parts: Sequence[tuple[_Standardised, TrainingSet]],
        workers: Workers,
        proposals: Sequence[Sequence[tuple[int, Choice]]],
    ) -> list[list[Trial]]:
        jobs = [
            [self._job(data, choice, (*held.seed, Stage.SEARCH, i), held) for i, choice in choices]
            for (data, held), choices in zip(parts, proposals, strict=True)
        ]
        return [
            [Trial(choice, outcome) for (_, choice), outcome in zip(choices, outcomes, strict=True)]
            for choices, outcomes in zip(proposals, workers.train_lists(jobs), strict=True)
        ]

    def _example(self, training: TrainingSet) -> FitSpec:
        return self._job(_Standardised.of(training), self.search.first_choice(), training.seed).fit

    def _job(
        self, data: _Standardised, choice: Choice, seed: Seed, held: TrainingSet | None = None
    ) -> Job:
        dropout, tau = choice["dropout"], choice["tau"]
        shape, spread = self.architecture, float(data.y_scaling.spread)
        network = shape.network(data.x.shape[1], dropout, dropout)
        prior_tau = tau * spread**2 if self.unit_free_prior else tau
        penalty = shape.penalty(dropout, len(data.x), prior_tau)
        optimizer = self.optimizers.build({name: choice[name] for name in self.optimizers.axes})
        fit = FitSpec(
            data.x, data.y, network, penalty, self.epochs, shape.batch_size, seed, optimizer
        )
        blueprint = Blueprint(data.x_scaling, data.y_scaling, tau**-0.5 / spread, shape.samples)
        return Job(fit, blueprint, (held.x, held.y) if held else None)
