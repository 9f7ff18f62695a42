"""The units of work: fit one model, and describe its predictions of some rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.distributions import metrics
from uci_dropout.distributions.contract import Distribution
from uci_dropout.engines.contract import Engine, FitSpec, Tick, TrainedWeights
from uci_dropout.models.features import Lens, Scaling
from uci_dropout.models.model import Member, Model, Predictor

Output = TypeVar("Output")
Task = Callable[[Engine, Tick], Output]


class Checkpoint(NamedTuple):
    steps: int
    seconds: float
    model: Any


@dataclass(frozen=True, eq=False)
class FittedModel:
    model: Predictor | None  # None if training diverged
    losses: np.ndarray = field(default_factory=lambda: np.empty(0))
    checkpoints: Sequence[Checkpoint] = ()
    hides_fits: bool = False  # it may have fitted any number of models to get here


def fitted_model(trained: TrainedWeights, build: Callable[[np.ndarray], Predictor]) -> FittedModel:
    """`build` is given the weights of each snapshot in turn, and then the last."""
    checkpoints = [
        Checkpoint(each.steps, each.seconds, build(each.weights)) for each in trained.snapshots
    ]
    return FittedModel(
        None if trained.diverged else build(trained.weights), trained.losses, checkpoints
    )


class Job(Protocol):
    """One model to fit."""

    @property
    def steps(self) -> int:
        """How often it ticks."""

    @property
    def work(self) -> float:
        """In multiply-adds. A guess only makes the progress bar uneven."""

    def run(self, engine: Engine, tick: Tick) -> FittedModel: ...


@dataclass(frozen=True, eq=False)
class NetworkJob:
    """A network for an engine to train, and what its weights need to become a model."""

    fit: FitSpec
    inputs: Lens
    y_scaling: Scaling
    noise: float = 1.0  # as in `Member`
    passes: int = 1

    @property
    def steps(self) -> int:
        return self.fit.steps

    @property
    def work(self) -> float:
        return self.fit.work

    def model(self, weights: np.ndarray) -> Model:
        """A swarm's particles each become a member, and share the passes."""
        fit, cloud = self.fit, np.atleast_2d(weights)
        seeds = [(*fit.seed, i) for i in range(len(cloud))] if len(cloud) > 1 else [fit.seed]
        members = tuple(
            Member(self.inputs, fit.network, particle, seed, self.noise)
            for particle, seed in zip(cloud, seeds, strict=True)
        )
        return Model(members, self.y_scaling, math.ceil(self.passes / len(cloud)), fit.likelihood)

    def fitted(self, trained: TrainedWeights) -> FittedModel:
        return fitted_model(trained, self.model)

    def run(self, engine: Engine, tick: Tick) -> FittedModel:
        return run_jobs([self], engine, tick)[0]


@dataclass(frozen=True, eq=False)
class CustomJob:
    """Any other way to fit a model."""

    task: Task[FittedModel]
    steps: int = 1
    work: float = 1e10
    brief: Task[FittedModel] | None = None  # just enough of it to compile its kernels

    def run(self, engine: Engine, tick: Tick) -> FittedModel:
        return self.task(engine, tick)


def fit_specs(jobs: Sequence[Job]) -> list[FitSpec]:
    return [job.fit for job in jobs if isinstance(job, NetworkJob)]


def run_jobs(jobs: Sequence[Job], engine: Engine, tick: Tick) -> list[FittedModel]:
    """Networks go to the engine together, which may train them as one stack."""
    trained = iter(engine.train(fit_specs(jobs), tick))
    return [
        job.fitted(next(trained)) if isinstance(job, NetworkJob) else job.run(engine, tick)
        for job in jobs
    ]


def describe(
    parts: Sequence[tuple[Predictor, np.ndarray]],
    y: np.ndarray,
    seed: Seed,
    engine: Engine,
    tick: Tick,
    *,
    brief: bool = False,
) -> metrics.Rows | None:
    """Each model's predictions of its rows, end to end, against `y`. None if any is not finite."""

    def blocks() -> Iterator[Distribution]:
        for model, x in parts:
            for block in model.predict(x, engine):
                tick(0)  # a chance to stop
                yield block

    with np.errstate(all="ignore"):
        rows = metrics.describe_rows(blocks(), y, generator(seed, Stream.ONE_PASS), brief=brief)
    return rows if metrics.are_finite(rows) else None
