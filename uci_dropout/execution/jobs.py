"""The unit of work: train a network, make a model of it, and score that on held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.distributions import metrics
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine, FitSpec, Tick, TrainedWeights
from uci_dropout.models.model import Blueprint, Model, Predictor


@dataclass(frozen=True, eq=False)
class Job:
    fit: FitSpec
    blueprint: Blueprint
    validation: tuple[np.ndarray, np.ndarray] | None = None  # x and y, in their own units


@dataclass(frozen=True, eq=False)
class FittedModel:
    model: Model | None  # None if training diverged or the scores are not finite
    losses: np.ndarray
    scores: dict[str, float]  # on the validation rows


def run_jobs(jobs: Sequence[Job], engine: Engine, tick: Tick) -> list[FittedModel]:
    trained = engine.train([job.fit for job in jobs], tick)
    return [_outcome(job, result, engine, tick) for job, result in zip(jobs, trained, strict=True)]


def _outcome(job: Job, trained: TrainedWeights, engine: Engine, tick: Tick) -> FittedModel:
    if trained.diverged:
        return FittedModel(None, trained.losses, {})
    model = job.blueprint.build(job.fit, trained.weights)
    if job.validation is None:
        return FittedModel(model, trained.losses, {})
    x, y = job.validation
    rows = describe(model, x, y, job.fit.seed, engine, tick, brief=True)
    if rows is None:
        return FittedModel(None, trained.losses, {})
    return FittedModel(model, trained.losses, metrics.brief_scores(rows))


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
