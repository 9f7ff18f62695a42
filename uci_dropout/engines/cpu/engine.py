"""The fused CPU engine's face: training, sampling, and single steps for other optimizers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.engines.contract import (
    Evaluation,
    FitSpec,
    MixtureMember,
    MixtureSampler,
    Sampler,
    Tick,
    TrainedWeights,
    ignore,
)
from uci_dropout.engines.cpu import training
from uci_dropout.engines.cpu.forward import forward
from uci_dropout.engines.cpu.gradient import draw_batch, evaluate_cloud, new_batches
from uci_dropout.engines.cpu.jit import compiling
from uci_dropout.engines.cpu.mixtures import FusedMixtures
from uci_dropout.engines.cpu.sampling import FusedSampler
from uci_dropout.engines.likelihoods import MixtureDensity
from uci_dropout.engines.network import Network
from uci_dropout.engines.stepwise.dispatch import train_externally
from uci_dropout.engines.stepwise.loop import Parameters


@dataclass(frozen=True)
class FusedEngine:
    name = "fused"
    device = "cpu"

    def prepare(self, fit: FitSpec) -> None:
        weights = fit.network.initial_weights(fit.seed)
        with compiling():
            self.train([fit], ignore)
            if isinstance(fit.likelihood, MixtureDensity):
                member = MixtureMember(fit.network, weights, 1, fit.seed, noise=1.0, view=0)
                next(self.mixture_sampler([member], fit.likelihood.floor)([fit.x]))
            else:
                next(self.sampler(fit.network, weights, 1, fit.seed)(fit.x))

    def train(self, fits: Sequence[FitSpec], tick: Tick) -> list[TrainedWeights]:
        return [_train(fit, tick) for fit in fits]

    def objective(self, fit: FitSpec) -> "FusedObjective":
        return FusedObjective(fit)

    def forward(self, network: Network, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return forward(network, weights, x)

    def sampler(self, network: Network, weights: np.ndarray, passes: int, seed: Seed) -> Sampler:
        return FusedSampler(network, weights, passes, seed)

    def mixture_sampler(self, members: Sequence[MixtureMember], floor: float) -> MixtureSampler:
        return FusedMixtures(members, floor)


def _train(fit: FitSpec, tick: Tick) -> TrainedWeights:
    if fit.optimizer.is_rule:
        return training.train(fit, tick)
    return train_externally(fit, Parameters.of(fit), FusedObjective(fit), tick)


class FusedObjective:
    def __init__(self, fit: FitSpec) -> None:
        self._net, self._batches = new_batches(fit)
        self._batches_per_epoch, self._batch = fit.batches, 0

    def start_step(self, step: int) -> None:
        self._batch = step % self._batches_per_epoch
        draw_batch(self._net, self._batches, self._batch)

    def evaluate(self, cloud: np.ndarray, with_gradients: bool) -> Evaluation:
        cloud = np.ascontiguousarray(cloud, np.float32)
        losses = np.empty(len(cloud), np.float32)
        gradients = np.empty_like(cloud if with_gradients else cloud[:0])
        evaluate_cloud(self._net, self._batches, self._batch, cloud, losses, gradients)
        return losses, gradients if with_gradients else None
