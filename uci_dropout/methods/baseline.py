"""What the field's baselines share: the benchmark's network, and training by their own recipes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.datasets import Dataset
from uci_dropout.engines.contract import FitSpec, Optimizer, TrainedWeights
from uci_dropout.engines.likelihoods import SquaredError
from uci_dropout.engines.network import Network
from uci_dropout.errors import InputError, require_choice, require_whole
from uci_dropout.execution.jobs import FittedModel, NetworkJob
from uci_dropout.methods.method import SearchedMethod
from uci_dropout.methods.options import NetworkOptions, option, values_of, whole
from uci_dropout.models.model import Member, Model, Predictor
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Standardised

MOST_WEIGHTS = 5 * 10**7  # over all the samples that a model keeps


@dataclass(frozen=True, kw_only=True)
class Baseline(NetworkOptions, SearchedMethod):
    activations: ClassVar[tuple[str, ...]] = ("relu", "silu")  # a step has no gradient

    def for_dataset(self, dataset: Dataset) -> Self:
        return replace(self, units=self.units or dataset.units)

    def network(self, data: Standardised, copies: int = 1, outputs: int = 1) -> Network:
        """The method will keep that many `copies` of its weights."""
        require_choice(f"activation for {self.name}", self.activation, self.activations)
        sizes = data.x.shape[1], *[self.units] * self.hidden, outputs
        network = Network(sizes, 0.0, 0.0, self.activation)
        require_whole(f"the weights that {self.name} keeps", copies * network.size, 1, MOST_WEIGHTS)
        return network


@dataclass(frozen=True, kw_only=True)
class TrainedBaseline(Baseline):
    """One that takes steps on batches, and fits its noise on the validation rows."""

    default_steps: ClassVar[int] = 20_000
    fewest_epochs: ClassVar[int] = 10

    epochx: int | None = option(
        None, whole(1, 100_000), help="multiplies the dataset's base epochs (the recipe's length)"
    )
    batch_size: int = option(128, whole(1, 2**24), help="rows in each step")
    base_epochs: int = 1
    rows: int = 1  # that a split trains on

    def for_dataset(self, dataset: Dataset) -> Self:
        known = super().for_dataset(dataset)
        return replace(known, base_epochs=dataset.base_epochs, rows=len(dataset.splits[0].train))

    @property
    def epochs(self) -> int:
        if self.epochx:
            return self.epochx * self.base_epochs
        batches = math.ceil(self.rows / self.batch_size)
        return max(math.ceil(self.default_steps / batches), self.fewest_epochs)

    @property
    def procedure(self) -> Procedure:
        return replace(super().procedure, fits_noise=True)

    def fit_spec(
        self, data: Standardised, network: Network, seed: Seed, optimizer: Optimizer
    ) -> FitSpec:
        """With no penalty: each recipe has its own place for the prior."""
        training: dict[str, Any] = {"epochs": self.epochs, "batch_size": self.batch_size}
        return FitSpec(data.x, data.y, network, 0.0, **training, seed=seed, optimizer=optimizer)

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        del settings["epochx"]
        lengths = {
            replace(self, epochx=epochx, batch_size=size).epochs
            for epochx in values_of(self.epochx)
            for size in values_of(self.batch_size)
        }
        return settings | {"epochs": sorted(lengths) if len(lengths) > 1 else lengths.pop()}


@dataclass(frozen=True, eq=False, kw_only=True)
class PosteriorJob(NetworkJob):
    """A network whose training is only the means to a distribution over its weights."""

    posterior: Callable[[TrainedWeights], Predictor | None]

    def fitted(self, trained: TrainedWeights) -> FittedModel:
        return FittedModel(None if trained.diverged else self.posterior(trained), trained.losses)


def posterior_job(
    fit: FitSpec, data: Standardised, posterior: Callable[[TrainedWeights], Predictor | None]
) -> PosteriorJob:
    return PosteriorJob(fit, data.inputs, data.y_scaling, posterior=posterior)


def sampled_model(
    data: Standardised,
    network: Network,
    weights: np.ndarray,
    noises: Sequence[float] | np.ndarray | float = 1.0,
) -> Model:
    """An equal mixture of Normal(the output under each row of `weights`, its noise^2)."""
    pairs = zip(weights.astype(np.float32), np.broadcast_to(noises, len(weights)), strict=True)
    members = (Member(data.inputs, network, theta, (0,), float(noise)) for theta, noise in pairs)
    return Model(tuple(members), data.y_scaling, 1, SquaredError())


def with_snapshots(fit: FitSpec, count: int, start: float) -> FitSpec:
    """Evenly spaced, after that share of the steps."""
    if fit.steps * (1 - start) < 2:
        raise InputError(f"{fit.steps} steps are too few to collect weights from; raise --epochx")
    steps = np.ceil(np.linspace(start * fit.steps, fit.steps, count + 1)[1:]).astype(int)
    return replace(fit, snapshots=tuple(np.unique(steps).tolist()))
