"""The search itself: validate candidates on held-out rows, then fit the best on all rows.

With one member that is a plain search. With several, they are picked among the candidates and
make an ensemble.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from uci_dropout._base.seeds import Seed, Stage
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.execution.jobs import FittedModel, Job, Task
from uci_dropout.execution.workers import Workers
from uci_dropout.models.model import Predictor
from uci_dropout.search import calibration
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Subset, TrainingSet
from uci_dropout.search.space import Candidate, Choice, Space, Trial
from uci_dropout.search.validation import validate

log = logging.getLogger(__name__)


class Learner(Protocol):
    """All that a search knows of a method."""

    @property
    def procedure(self) -> Procedure: ...

    def space(self, training: TrainingSet) -> Space: ...

    def choose(self, choice: Choice) -> Self:
        """The same method, with one value for each axis of its space."""

    def job(self, rows: Subset, seed: Seed) -> Job:
        """How to fit it on some rows, once it has been chosen."""


class Winner(NamedTuple):
    """One member of the final model."""

    choice: Choice
    noise: float | None = None  # the factor on it, if that is fitted


class HeldOut(NamedTuple):
    rows: np.ndarray
    share: float  # of all rows, that one fold held out
    predictions: Mixture  # by the winners, with their fitted noise


@dataclass(frozen=True, eq=False)
class SearchResult:
    model: Predictor | None  # None if it diverged
    trials: Sequence[Trial]
    chosen: Choice = field(default_factory=dict)
    losses: np.ndarray = field(default_factory=lambda: np.empty(0))
    edges: Sequence[str] = ()  # where the choice touches the bounds of the search
    winners: Sequence[Winner] = ()
    held_out: HeldOut | None = None  # if the noise was fitted
    fits: int | None = None  # None if a user's model may have searched inside its own


def preview(learner: Learner, training: TrainingSet) -> list[list[Job]]:
    """Jobs like those that one set needs, round by round. The winners count as the longest."""
    study, procedure = _Study(learner, training), learner.procedure
    rounds = procedure.strategy.preview(study.space) if study.folds else []
    searches = [
        [job for choice in choices for job in study.validation_jobs(Candidate(0, choice))]
        for choices in rounds
    ]
    refits = _refit_jobs(learner, training, [Winner(each.choice) for each in study.space.grid()])
    return [
        *searches,
        [max(refits, key=lambda job: job.work)] * procedure.members * procedure.copies,
    ]


def search(learner: Learner, sets: Sequence[TrainingSet], workers: Workers) -> list[SearchResult]:
    """A model for each set. All sets move in step, so that their fits can run together."""
    studies = [_Study(learner, training) for training in sets]
    trials: list[list[Trial]] = [[] for _ in sets]
    if studies[0].folds:
        spaces, evaluate = [study.space for study in studies], partial(_evaluate, studies, workers)
        trials = learner.procedure.strategy.run(spaces, sets, evaluate)
    verdicts = list(map(_Study.verdict, studies, trials))
    refits = [
        _refit_jobs(learner, *pair) for pair in zip(sets, (w for w, _ in verdicts), strict=True)
    ]
    return list(map(_Study.result, studies, trials, verdicts, workers.train(refits)))


def refit(
    learner: Learner, sets: Sequence[TrainingSet], winners: Sequence[Winner], workers: Workers
) -> list[Any]:
    """The winners of one search, fitted on each of some other sets. None where they diverged."""
    trained = workers.train([_refit_jobs(learner, training, winners) for training in sets])
    return [_combined(winners, fitted) for fitted in trained]


def _refit_jobs(learner: Learner, training: TrainingSet, winners: Sequence[Winner]) -> list[Job]:
    rows = training[:]
    return [
        learner.choose(winner.choice).job(rows, (*training.seed, Stage.REFIT, member))
        for member, winner in enumerate(winners)
    ]


def _combined(winners: Sequence[Winner], fitted: Sequence[FittedModel]) -> Any:
    """One model of all members, or None if half of them diverged."""
    models: list[Any] = [each.model for each in fitted]
    models = [
        model if winner.noise is None else model.with_noise(winner.noise)
        for winner, model in zip(winners, models, strict=True)
        if model
    ]
    if len(models) <= len(winners) / 2:
        return None
    return models[0].joined(models[1:]) if models[1:] else models[0]


def _evaluate(
    studies: Sequence["_Study"], workers: Workers, candidates: Sequence[Sequence[Candidate]]
) -> list[list[Trial]]:
    entries = [
        (study, each) for study, own in zip(studies, candidates, strict=True) for each in own
    ]
    fitted = workers.train([study.validation_jobs(each) for study, each in entries])
    tasks = [
        study.validation(candidate, models)
        for (study, candidate), models in zip(entries, fitted, strict=True)
    ]
    trials = iter(workers.run(tasks))
    return [[next(trials) for _ in own] for own in candidates]


class _Study:
    """One training set's way through the search."""

    def __init__(self, learner: Learner, training: TrainingSet) -> None:
        self.learner, self.procedure, self.training = learner, learner.procedure, training
        self.space = learner.space(training)
        has_something_to_learn = self.space.searched or self.procedure.fits_noise
        self.folds = self.procedure.validation.folds(training) if has_something_to_learn else []
        self.fits = 0
        self.held_y = np.concatenate([[], *(fold.held.y for fold in self.folds)])

    def validation_jobs(self, candidate: Candidate) -> list[Job]:
        chosen, seed = self.learner.choose(candidate.choice), self._seed(candidate)
        copies = self.procedure.copies
        places = [(copy,) for copy in range(copies)] if copies > 1 else [()]
        self.fits += len(self.folds) * copies
        return [
            chosen.job(fold.fitted, (*seed, *fold.place, *place))
            for fold in self.folds
            for place in places
        ]

    def _seed(self, candidate: Candidate) -> Seed:
        return (*self.training.seed, Stage.SEARCH, candidate.number)

    def validation(self, candidate: Candidate, fitted: Sequence[FittedModel]) -> Task[Trial]:
        """The work of scoring a candidate's models, the copies of each fold in turn."""
        copies = [Winner(candidate.choice)] * self.procedure.copies
        parts = [
            (_combined(copies, fitted[i * len(copies) :][: len(copies)]), fold.held.x)
            for i, fold in enumerate(self.folds)
        ]
        untried = Trial(candidate.choice, fitted[0].losses)
        return partial(validate, untried, parts, self.held_y, self._seed(candidate), self.procedure)

    def verdict(self, trials: Sequence[Trial]) -> tuple[list[Winner], Mixture | None]:
        """The members, and if their noise is fitted, their predictions of the held-out rows."""
        winners, predictions = self._picked(trials)
        return winners * self.procedure.copies, predictions

    def _picked(self, trials: Sequence[Trial]) -> tuple[list[Winner], Mixture | None]:
        members, usable = self.procedure.members, [trial for trial in trials if trial.scores]
        if not self.folds:
            return [Winner(self.space.grid()[0].choice)] * members, None
        picked = [self.procedure.strategy.best(usable)] if usable else []
        if members > 1 and usable:
            densities = [each.held_out.log_density(self.held_y) for each in usable if each.held_out]
            picked = [usable[i] for i in calibration.pick_members(np.array(densities), members)]
        if not (picked and self.procedure.fits_noise):
            return [Winner(trial.choice) for trial in picked], None
        together, factor = picked[0].held_out, 1.0
        if members > 1:  # those that disagree widen the mixture, so their own noise can shrink
            together = calibration.blend([each.held_out for each in picked if each.held_out])
            factor = calibration.calibrate(together, self.held_y, picked[0].floor)
            together = calibration.rescaled(together, factor, picked[0].floor)
        return [Winner(trial.choice, trial.noise * factor) for trial in picked], together

    def result(
        self,
        trials: Sequence[Trial],
        verdict: tuple[list[Winner], Mixture | None],
        fitted: Sequence[FittedModel],
    ) -> SearchResult:
        winners, predictions = verdict
        fits = None if any(each.hides_fits for each in fitted) else self.fits + len(fitted)
        if not (model := _combined(winners, fitted)):
            return SearchResult(None, trials, fits=fits)
        survivors = [winner for winner, each in zip(winners, fitted, strict=True) if each.model]
        chosen, edges = winners[0].choice, []
        if self.procedure.members > 1:
            chosen = dict(Counter(", ".join(map(str, each.choice.values())) for each in survivors))
        elif trials:
            edges = self.procedure.strategy.edges(self.space, trials, chosen)
        if lost := len(winners) - len(survivors):
            log.warning("%d of an ensemble's %d members diverged.", lost, len(winners))
            chosen = chosen | {"diverged members": lost}
        held_out = None
        if predictions is not None:
            rows = np.arange(len(self.training.y))
            held = np.concatenate([rows[fold.held.index] for fold in self.folds])
            held_out = HeldOut(held, len(held) / len(self.folds) / len(rows), predictions)
        losses = next(each.losses for each in fitted if each.model)
        return SearchResult(model, trials, chosen, losses, edges, survivors, held_out, fits)
