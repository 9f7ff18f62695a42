"""Scores during training, for --track.

The chosen settings are trained again with snapshots, after the search has ended. So no choice can
see these scores, and the last snapshot is the very model that was scored.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from uci_dropout._base.seeds import Seed, Stage
from uci_dropout.datasets import Dataset
from uci_dropout.distributions import metrics
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.execution.jobs import FittedModel, Job, describe
from uci_dropout.execution.workers import Workers
from uci_dropout.protocol.evaluation import training_set
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.selection import Learner
from uci_dropout.search.space import Choice, Trial
from uci_dropout.search.validation import validate
from uci_dropout.store import Record

POINTS = 20
Rows = tuple[np.ndarray, np.ndarray]  # x and y


def _jobs(learner: Learner, training: TrainingSet, choice: Choice) -> list[Job]:
    """A fit without the validation rows, and the final fit."""
    chosen, (fold, *_) = learner.choose(choice), learner.procedure.validation.folds(training)
    return [
        _with_snapshots(chosen.job(fold.fitted, (*training.seed, Stage.SEARCH, 0))),
        _with_snapshots(chosen.job(training[:], (*training.seed, Stage.REFIT, 0))),
    ]


def _with_snapshots(job: Any) -> Job:
    """At whole epochs, closest together at the start, where the scores move fastest."""
    epochs = np.unique(np.ceil(job.fit.epochs * (np.arange(1, POINTS + 1) / POINTS) ** 2))
    steps = tuple(int(epoch) * job.fit.batches for epoch in epochs)
    watched: Job = replace(job, fit=replace(job.fit, snapshots=steps))
    return watched


def track(
    learner: Learner, dataset: Dataset, seed: int, choices: Mapping[int, Choice], workers: Workers
) -> dict[int, list[Record]]:
    """Each split's points, under the choice that it made."""
    sets = [training_set(dataset, seed, split) for split in choices]
    trained = workers.train(list(map(partial(_jobs, learner), sets, choices.values())))
    tasks = []
    for split, training, (inner, final) in zip(choices, sets, trained, strict=True):
        held, test = (
            learner.procedure.validation.folds(training)[0].held,
            dataset.splits[split].test,
        )
        rows = (held.x, held.y), (dataset.x[test], dataset.y[test])
        tasks.append(partial(_points, inner, final, *rows, training.seed, learner.procedure))
    return dict(zip(choices, workers.run(tasks), strict=True))


def _points(
    inner: FittedModel,
    final: FittedModel,
    held: Rows,
    test: Rows,
    seed: Seed,
    procedure: Procedure,
    engine: Engine,
    tick: Tick,
) -> list[Record]:
    points, untried = [], Trial({}, inner.losses)
    for early, (steps, seconds, model) in zip(inner.checkpoints, final.checkpoints, strict=False):
        trial = validate(untried, [(early.model, held[0])], held[1], seed, procedure, engine, tick)
        model = model.with_noise(trial.noise) if procedure.fits_noise else model
        rows = describe([(model, test[0])], test[1], seed, engine, tick, brief=True)
        point: Record = {"steps": steps, "seconds": seconds}
        for part, scores in (("validation", trial.scores), ("test", metrics.scores(rows or {}))):
            point[part] = {name: scores[name] for name in metrics.TRACKED if name in scores}
        points.append(point)
    return points
