"""A method on some splits: search on the training rows, then score on the test rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.datasets import Dataset
from uci_dropout.distributions.chains import diagnose
from uci_dropout.distributions.metrics import Rows
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.execution.jobs import describe
from uci_dropout.execution.workers import Workers
from uci_dropout.models.model import Model, Predictor
from uci_dropout.protocol.machine import describe_machine
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.selection import Learner, SearchResult, search
from uci_dropout.store import Record

Scored = tuple[Rows | None, Record]  # None if it diverged; and the machine that did the work


def training_set(dataset: Dataset, seed: int, split: int) -> TrainingSet:
    rows = dataset.splits[split].train
    return TrainingSet(dataset.x[rows], dataset.y[rows], (seed, split))


def evaluate(
    method: Learner, dataset: Dataset, seed: int, splits: Sequence[int], workers: Workers
) -> list[tuple[SearchResult, Scored]]:
    sets = [training_set(dataset, seed, split) for split in splits]
    results = search(method, sets, workers)

    # Test labels come into play here, after every choice has been made.
    tests = [dataset.splits[split].test for split in splits]
    tasks = [
        partial(_score, result.model, dataset.x[test], dataset.y[test], training.seed)
        for result, test, training in zip(results, tests, sets, strict=True)
    ]
    return list(zip(results, workers.run(tasks), strict=True))


def _score(
    model: Predictor | None, x: np.ndarray, y: np.ndarray, seed: Seed, engine: Engine, tick: Tick
) -> Scored:
    rows = describe([(model, x)], y, seed, engine, tick) if model else None
    if rows and isinstance(model, Model) and model.chains:
        draws = np.vstack([block.means for block in model.predict(x, engine)])
        rows |= diagnose(draws.reshape(len(x), model.chains, -1))
    return rows, describe_machine(engine.device)
