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
from uci_dropout.execution.jobs import FittedModel, Job, Task
from uci_dropout.execution.workers import Workers
from uci_dropout.models.model import Predictor
from uci_dropout.search import calibration
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Subset, TrainingSet
from uci_dropout.search.space import Candidate, Choice, Space, Trial
from uci_dropout.search.validation import validate

log = logging.getLogger(__name__)

# Members trained on all rows err less than those that were validated, unless those missed only a
# tenth of the rows. Set on outside data.
ENSEMBLE_GAIN = 0.88


class Learner(Protocol):
    """All that a search knows of a method."""

    @property
    def procedure(self) -> Procedure: ...

    def space(self, training: TrainingSet) -> Space: ...

    def choose(self, choice: Choice) -> Self:
        """The same method, with one value for each axis of its space."""

    def job(self, rows: Subset, seed: Seed) -> Job:
        """How to fit it on some rows, once it has been chosen."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    model: Predictor | None  # None if it diverged
    trials: Sequence[Trial]
    chosen: Choice = field(default_factory=dict)
    losses: np.ndarray = field(default_factory=lambda: np.empty(0))
    edges: Sequence[str] = ()  # where the choice touches the bounds of the search


def preview(learner: Learner, training: TrainingSet) -> list[list[Job]]:
    """Jobs like those that one set needs, round by round. The winners count as the longest."""
    study, procedure = _Study(learner, training), learner.procedure
    rounds = procedure.strategy.preview(study.space) if study.folds else []
    searches = [
        [job for choice in choices for job in study.validation_jobs(Candidate(0, choice))]
        for choices in rounds
    ]
    refits = [study.refit_job(each.choice, 0) for each in study.space.grid()]
    return [*searches, [max(refits, key=lambda job: job.work)] * procedure.members]


def search(learner: Learner, sets: Sequence[TrainingSet], workers: Workers) -> list[SearchResult]:
    """A model for each set. All sets move in step, so that their fits can run together."""
    studies = [_Study(learner, training) for training in sets]
    trials: list[list[Trial]] = [[] for _ in sets]
    if studies[0].folds:
        spaces, evaluate = [study.space for study in studies], partial(_evaluate, studies, workers)
        trials = learner.procedure.strategy.run(spaces, sets, evaluate)
    winners = list(map(_Study.winners, studies, trials))
    refits = [
        [study.refit_job(choice, member) for member, (choice, _) in enumerate(members)]
        for study, members in zip(studies, winners, strict=True)
    ]
    return list(map(_Study.result, studies, trials, winners, workers.train(refits)))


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


class _Winner(NamedTuple):
    choice: Choice
    noise: float  # the factor on it


class _Study:
    """One training set's way through the search."""

    def __init__(self, learner: Learner, training: TrainingSet) -> None:
        self.learner, self.procedure, self.training = learner, learner.procedure, training
        self.space, self.all_rows = learner.space(training), training[:]
        has_something_to_learn = self.space.searched or self.procedure.fits_noise
        self.folds = self.procedure.validation.folds(training) if has_something_to_learn else []
        self.held_y = np.concatenate([[], *(fold.held.y for fold in self.folds)])

    def validation_jobs(self, candidate: Candidate) -> list[Job]:
        chosen, seed = self.learner.choose(candidate.choice), self._seed(candidate)
        return [chosen.job(fold.fitted, (*seed, *fold.place)) for fold in self.folds]

    def refit_job(self, choice: Choice, member: int) -> Job:
        seed = (*self.training.seed, Stage.REFIT, member)
        return self.learner.choose(choice).job(self.all_rows, seed)

    def _seed(self, candidate: Candidate) -> Seed:
        return (*self.training.seed, Stage.SEARCH, candidate.number)

    def validation(self, candidate: Candidate, fitted: Sequence[FittedModel]) -> Task[Trial]:
        """The work of scoring a candidate's models, one for each fold."""
        parts = [(each.model, fold.held.x) for each, fold in zip(fitted, self.folds, strict=True)]
        untried = Trial(candidate.choice, fitted[0].losses)
        return partial(validate, untried, parts, self.held_y, self._seed(candidate), self.procedure)

    def winners(self, trials: Sequence[Trial]) -> list[_Winner]:
        """One for each member."""
        if not self.folds:
            return [_Winner(self.space.grid()[0].choice, 1.0)] * self.procedure.members
        usable = [trial for trial in trials if trial.scores]
        if self.procedure.members == 1 or not usable:
            best = sorted(usable, key=lambda trial: -trial.merit)[:1]
            return [_Winner(trial.choice, trial.noise) for trial in best]
        mixtures, y = [trial.held_out for trial in usable if trial.held_out], self.held_y
        log_densities = np.array([mixture.log_density(y) for mixture in mixtures])
        picked, factor = calibration.pick_members(log_densities, self.procedure.members), 1.0
        if self.procedure.fits_noise:
            # Members that disagree widen the mixture, so their own noise can shrink.
            together = calibration.blend([mixtures[i] for i in picked])
            factor = calibration.calibrate(together, y, usable[0].floor)
            if len(self.folds[0].held.y) > len(self.training.y) / 10:
                factor *= ENSEMBLE_GAIN
        return [_Winner(usable[i].choice, usable[i].noise * factor) for i in picked]

    def result(
        self, trials: Sequence[Trial], winners: Sequence[_Winner], fitted: Sequence[FittedModel]
    ) -> SearchResult:
        survivors = [pair for pair in zip(winners, fitted, strict=True) if pair[1].model]
        if len(survivors) <= len(winners) / 2:
            return SearchResult(None, trials)
        models: list[Any] = [each.model for _, each in survivors]
        if self.procedure.fits_noise:
            noises = (winner.noise for winner, _ in survivors)
            models = [model.with_noise(noise) for model, noise in zip(models, noises, strict=True)]
        (choice, _), first = survivors[0]
        if len(winners) == 1:
            edges = self.procedure.strategy.edges(self.space, trials, choice) if trials else []
            return SearchResult(models[0], trials, choice, first.losses, edges)
        counts = Counter(", ".join(map(str, winner.choice.values())) for winner, _ in survivors)
        if lost := len(winners) - len(survivors):
            log.warning("%d of an ensemble's %d members diverged.", lost, len(winners))
            counts["diverged members"] = lost
        return SearchResult(models[0].joined(models[1:]), trials, dict(counts), first.losses)
