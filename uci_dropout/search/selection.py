"""Models chosen on held-out rows, for data with no protocol of its own.

A design offers candidates. Each is cross-validated, and its noise is scaled to fit the held-out
rows. The members are then picked among the candidates and trained on all rows. With one member
that is a plain search; with several it is an ensemble.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from uci_dropout._base.seeds import Seed, Stage
from uci_dropout.distributions.metrics import rms
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine, FitSpec, Tick
from uci_dropout.execution.jobs import FittedModel, Job
from uci_dropout.execution.workers import Needs, Task, Workers
from uci_dropout.methods.method import Choice, SearchResult, TrainingSet, Trial
from uci_dropout.models.features import Scaling, View
from uci_dropout.models.model import Blueprint
from uci_dropout.search import calibration as validation
from uci_dropout.search.optimizers import OptimizerSpace

log = logging.getLogger(__name__)

SMALLEST_SCALE = 1e-5  # of the target's deviation: near where float32 ends
# Members trained on all rows err less than those that were validated, unless those missed only a
# tenth of the rows. Set on outside data.
ENSEMBLE_GAIN = 0.88


@dataclass(frozen=True, eq=False)
class Candidate:
    choice: Choice
    inputs: Scaling | View
    fit: FitSpec  # on all of the set's rows
    noise: float | None = None  # None: fitted on held-out rows


class Design(Protocol):
    @property
    def members(self) -> int: ...

    @property
    def passes(self) -> int: ...

    @property
    def optimizers(self) -> OptimizerSpace: ...

    def describe(self) -> dict[str, Any]: ...

    def candidates(self, training: TrainingSet, y_scaling: Scaling) -> list[Candidate]: ...


@dataclass(frozen=True, eq=False)
class _Validated:
    candidate: Candidate
    outcome: FittedModel
    noise: float
    mixture: Mixture | None  # of the held-out rows, with that noise; None if it diverged


_Verdict = tuple[float, Mixture, dict[str, float]] | None  # a noise, its mixture and the scores


class _Contest:
    """One training set's way through the selection."""

    def __init__(self, design: Design, training: TrainingSet) -> None:
        self.design, self.training, self.y_scaling = design, training, Scaling.of(training.y)
        self.candidates = design.candidates(training, self.y_scaling)
        is_settled = len(self.candidates) == 1 and self.candidates[0].noise is not None
        self.folds = [] if is_settled else validation.folds(len(training.y), training.seed)
        self.floor = self.candidates[0].fit.scale_floor or SMALLEST_SCALE

    def search_jobs(self) -> list[list[Job]]:
        """For each candidate, a job for each fold."""
        y = self.candidates[0].fit.y
        views = {id(each.fit.x): each.fit.x for each in self.candidates}
        data = {key: [(x[rows], y[rows]) for rows, _ in self.folds] for key, x in views.items()}
        return [
            [
                self.job(each, 1.0, (Stage.SEARCH, number, fold), x=x, y=y)
                for fold, (x, y) in enumerate(data[id(each.fit.x)])
            ]
            for number, each in enumerate(self.candidates)
        ]

    def job(self, candidate: Candidate, noise: float, place: Seed, **rows: Any) -> Job:
        fit = replace(candidate.fit, seed=(*self.training.seed, *place), **rows)
        return Job(fit, Blueprint(candidate.inputs, self.y_scaling, noise, self.design.passes))

    @property
    def held_y(self) -> np.ndarray:
        return np.concatenate([self.training.y[held] for _, held in self.folds])

    def check(self, candidate: Candidate, outcomes: Sequence[FittedModel]) -> Task[_Verdict]:
        """The work of scoring a candidate's folds."""
        models = [outcome.model for outcome in outcomes]
        parts = list(zip(models, (self.training.x[held] for _, held in self.folds), strict=True))
        return partial(_validate, parts, self.held_y, candidate.noise, self.floor)

    def refit_jobs(self, validated: Sequence[_Validated]) -> list[tuple[Candidate, Job]]:
        if not self.folds:
            picked = [(self.candidates[0], self.candidates[0].noise or 1.0)]
        else:
            picked = self._pick([each for each in validated if each.mixture])
        return [
            (each, self.job(each, noise, (Stage.REFIT, member)))
            for member, (each, noise) in enumerate(picked)
        ]

    def _pick(self, usable: Sequence[_Validated]) -> list[tuple[Candidate, float]]:
        mixtures, y = [each.mixture for each in usable if each.mixture], self.held_y
        if not mixtures:
            return []
        log_densities = np.array([each.log_density(y) for each in mixtures])
        picked = validation.pick_members(log_densities, self.design.members)
        factor = 1.0
        if len(picked) > 1 and usable[0].candidate.noise is None:
            # Members that disagree widen the mixture, so their own noise can shrink.
            together = validation.blend([mixtures[i] for i in picked])
            factor = validation.calibrate(together, y, self.floor)
            if len(self.folds[0][1]) > len(self.training.y) / 10:
                factor *= ENSEMBLE_GAIN
        return [(usable[i].candidate, usable[i].noise * factor) for i in picked]


def _validate(
    parts: Sequence[tuple[Any, np.ndarray]],
    y: np.ndarray,
    noise: float | None,
    floor: float,
    engine: Engine,
    tick: Tick,
) -> _Verdict:
    if not all(model for model, _ in parts):
        return None
    mixture = validation.predict_folds(parts, engine)
    with np.errstate(all="ignore"):
        noise = noise or validation.calibrate(mixture, y, floor)
        mixture = validation.rescaled(mixture, noise, floor)
        scores = {"ll": float(mixture.log_density(y).mean()), "rmse": rms(mixture.mean() - y)}
    return (noise, mixture, scores) if np.isfinite(list(scores.values())).all() else None


@dataclass(frozen=True)
class Selected:
    design: Design

    @property
    def needs(self) -> Needs:
        return self.design.optimizers.needs

    def describe(self) -> dict[str, Any]:
        return self.design.describe()

    def rounds(self, training: TrainingSet) -> list[tuple[FitSpec, int]]:
        """The members are not known yet, so they count as the longest candidate."""
        contest = _Contest(self.design, training)
        searches = [(jobs[0].fit, len(jobs)) for jobs in contest.search_jobs() if jobs]
        longest = max((each.fit for each in contest.candidates), key=lambda fit: fit.work)
        return [*searches, (longest, self.design.members)]

    def dry_run(self, training: TrainingSet, engine: Engine) -> None:
        first, *_ = _Contest(self.design, training[:20]).candidates
        self.design.optimizers.dry_run(first.fit, engine)

    def fit(self, sets: Sequence[TrainingSet], workers: Workers) -> list[SearchResult]:
        contests = [_Contest(self.design, training) for training in sets]
        validated = self._search(contests, workers)
        refits = list(map(_Contest.refit_jobs, contests, validated))
        trained = workers.train_lists([[job for _, job in each] for each in refits])
        return [
            _selection([candidate for candidate, _ in picked], outcomes, tried)
            for picked, outcomes, tried in zip(refits, trained, validated, strict=True)
        ]

    def _search(self, contests: Sequence[_Contest], workers: Workers) -> list[list[_Validated]]:
        searching = [contest for contest in contests if contest.folds]
        entries = [(contest, each) for contest in searching for each in contest.candidates]
        jobs = [each for contest in searching for each in contest.search_jobs()]
        trained = list(zip(entries, workers.train_lists(jobs), strict=True))
        verdicts = workers.run([contest.check(each, folds) for (contest, each), folds in trained])
        found: dict[_Contest, list[_Validated]] = {contest: [] for contest in contests}
        for ((contest, candidate), (first, *_)), verdict in zip(trained, verdicts, strict=True):
            noise, mixture, scores = verdict or (1.0, None, {})
            outcome = FittedModel(first.model if verdict else None, first.losses, scores)
            found[contest].append(_Validated(candidate, outcome, noise, mixture))
        return list(found.values())


def _selection(
    members: Sequence[Candidate], outcomes: Sequence[FittedModel], validated: Sequence[_Validated]
) -> SearchResult:
    trials = [Trial(each.candidate.choice, each.outcome) for each in validated]
    survivors = [pair for pair in zip(members, outcomes, strict=True) if pair[1].model]
    if len(survivors) <= len(members) / 2:
        return SearchResult(None, trials=trials)
    models = [outcome.model for outcome in outcomes if outcome.model]
    model = replace(models[0], members=tuple(member for each in models for member in each.members))
    candidate, outcome = survivors[0]
    if len(members) == 1:
        return SearchResult(model, candidate.choice, outcome.losses, trials)
    chosen = dict(Counter(each.choice["regime"] for each, _ in survivors))
    if lost := len(members) - len(survivors):
        log.warning("%d of an ensemble's %d members diverged.", lost, len(members))
        chosen["diverged members"] = lost
    return SearchResult(model, chosen, outcome.losses, trials)
