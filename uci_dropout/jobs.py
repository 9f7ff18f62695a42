"""The unit of work: train a network, make a model of it, and score that on held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from uci_dropout import metrics
from uci_dropout.engines.fit import Engine, Fit, Tick, Trained
from uci_dropout.model import Blueprint, Model, Predictor
from uci_dropout.predictive import Mixture
from uci_dropout.seeds import Seed, Stream, generator


@dataclass(frozen=True, eq=False)
class Job:
    fit: Fit
    blueprint: Blueprint
    validation: tuple[np.ndarray, np.ndarray] | None = None  # x and y, in their own units


@dataclass(frozen=True, eq=False)
class Outcome:
    model: Model | None  # None if training diverged or the scores are not finite
    losses: np.ndarray
    scores: dict[str, float]  # on the validation rows


def run_jobs(jobs: Sequence[Job], engine: Engine, tick: Tick) -> list[Outcome]:
    trained = engine.train([job.fit for job in jobs], tick)
    return [_outcome(job, result, engine, tick) for job, result in zip(jobs, trained, strict=True)]


def _outcome(job: Job, trained: Trained, engine: Engine, tick: Tick) -> Outcome:
    if trained.diverged:
        return Outcome(None, trained.losses, {})
    model = job.blueprint.build(job.fit, trained.weights)
    if job.validation is None:
        return Outcome(model, trained.losses, {})
    x, y = job.validation
    rows = describe(model, x, y, job.fit.seed, engine, tick, brief=True)
    if rows is None:
        return Outcome(None, trained.losses, {})
    return Outcome(model, trained.losses, metrics.brief_scores(rows))


def describe(
    model: Predictor,
    x: np.ndarray,
    y: np.ndarray,
    seed: Seed,
    engine: Engine,
    tick: Tick,
    *,
    brief: bool = False,
) -> metrics.Rows | None:
    """Each row's prediction against its target, or None if any of it is not finite."""

    def blocks() -> Iterator[Mixture]:
        for block in model.predict(x, engine):
            tick(0)  # a chance to stop
            yield block

    with np.errstate(all="ignore"):
        rows = metrics.describe_rows(blocks(), y, generator(seed, Stream.ONE_PASS), brief=brief)
    return rows if all(np.isfinite(values).all() for values in rows.values()) else None
