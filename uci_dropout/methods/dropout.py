"""Gal & Ghahramani's method: search on held-out rows, then train the winner on all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from uci_dropout.engines.fit import Engine, Fit
from uci_dropout.errors import require_positive, require_whole
from uci_dropout.jobs import Job
from uci_dropout.methods.method import Choice, Selection, TrainingSet, Trial
from uci_dropout.model import DropoutModel, Standardised
from uci_dropout.network import Network
from uci_dropout.optimizers import OptimizerSpace
from uci_dropout.parallel import Workers
from uci_dropout.seeds import Seed, Stage

# Given each set's choices, each with a number that seeds it: each set's trials.
Evaluate = Callable[[Sequence[Sequence[tuple[int, Choice]]]], list[list[Trial]]]


class Search(Protocol):
    def describe(self) -> dict[str, Any]: ...

    def rounds(self) -> list[int]:
        """How many choices of one set each call to `evaluate` tries."""

    def first_choice(self) -> Choice:
        """The only one, if there are no rounds."""

    def run(self, sets: Sequence[TrainingSet], evaluate: Evaluate) -> list[list[Trial]]: ...

    def edges(
        self, training: TrainingSet, trials: Sequence[Trial], chosen: Choice
    ) -> list[str]: ...


@dataclass
class Dropout:
    search: Search
    optimizers: OptimizerSpace
    hidden: int
    units: int
    epochs: int
    batch_size: int
    lengthscale: float
    samples: int

    def __post_init__(self) -> None:
        for name, most in (
            ("hidden", 32),
            ("units", 4096),
            ("batch_size", 2**24),
            ("samples", 10**6),
        ):
            setattr(self, name, require_whole(name, getattr(self, name), 1, most))
        self.lengthscale = (
            0.0 if self.lengthscale == 0 else require_positive("lengthscale", self.lengthscale)
        )
        require_whole(
            "hidden layers x units x samples", self.hidden * self.units * self.samples, 1, 2 * 10**8
        )
        require_whole("hidden layers x units^2", self.hidden * self.units**2, 1, 5 * 10**7)
        self.optimizers.require_layers(self.hidden + 1)

    @property
    def holds_gil(self) -> bool:
        return self.optimizers.build({}).is_plugin

    def describe(self) -> dict[str, Any]:
        own = {
            name: value
            for name, value in vars(self).items()
            if name not in ("search", "optimizers")
        }
        return {"method": "dropout", **self.search.describe(), **own, **self.optimizers.describe()}

    def rounds(self, training: TrainingSet) -> list[tuple[Fit, int]]:
        inner, whole = (self._example(rows) for rows in (training.hold_out()[0], training))
        return [*((inner, count) for count in self.search.rounds()), (whole, 1)]

    def rehearse(self, training: TrainingSet, engine: Engine) -> None:
        self.optimizers.rehearse(self._example(training), engine)

    def fit(self, sets: Sequence[TrainingSet], workers: Workers) -> list[Selection]:
        if self.search.rounds():
            parts = [
                (Standardised.of(inner.x, inner.y), held)
                for inner, held in map(TrainingSet.hold_out, sets)
            ]
            trials = self.search.run(sets, partial(self._evaluate, parts, workers))
            best = [max(tried, key=lambda trial: trial.ll) for tried in trials]
            choices = [trial.choice if trial.outcome.model else None for trial in best]
        else:
            trials, choices = [[] for _ in sets], [self.search.first_choice() for _ in sets]
        refits = [
            self._job(
                Standardised.of(training.x, training.y), choice, (*training.seed, Stage.REFIT, 0)
            )
            for training, choice in zip(sets, choices, strict=True)
            if choice
        ]
        outcomes = iter(workers.train(refits))
        selections = []
        for training, tried, choice in zip(sets, trials, choices, strict=True):
            if choice:
                outcome, edges = next(outcomes), self.search.edges(training, tried, choice)
                selections.append(Selection(outcome.model, choice, outcome.losses, tried, edges))
            else:
                selections.append(Selection(None, trials=tried))
        return selections

    def _evaluate(
        self,
        parts: Sequence[tuple[Standardised, TrainingSet]],
        workers: Workers,
        proposals: Sequence[Sequence[tuple[int, Choice]]],
    ) -> list[list[Trial]]:
        jobs = [
            self._job(data, choice, (*held.seed, Stage.SEARCH, number), held)
            for (data, held), choices in zip(parts, proposals, strict=True)
            for number, choice in choices
        ]
        outcomes = iter(workers.train(jobs))
        return [[Trial(choice, next(outcomes)) for _, choice in choices] for choices in proposals]

    def _example(self, training: TrainingSet) -> Fit:
        return self._job(
            Standardised.of(training.x, training.y), self.search.first_choice(), training.seed
        ).fit

    def _job(
        self, data: Standardised, choice: Choice, seed: Seed, held: TrainingSet | None = None
    ) -> Job:
        dropout, tau = choice["dropout"], choice["tau"]
        rows, features = data.x.shape
        network = Network((features, *[self.units] * self.hidden, 1), dropout, dropout)
        penalty = self.lengthscale**2 * (1 - dropout) / (2 * rows * tau)
        optimizer = self.optimizers.build({name: choice[name] for name in self.optimizers.axes})
        fit = Fit(data.x, data.y, network, penalty, self.epochs, self.batch_size, seed, optimizer)
        make_model = partial(
            DropoutModel, network, data.x_scaling, data.y_scaling, tau, self.samples, seed
        )
        return Job(fit, make_model, held and (held.x, held.y))
