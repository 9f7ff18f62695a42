"""The fused CPU engine's face: training, sampling, and single steps for other optimizers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from uci_dropout.engines.cpu import sampling, training
from uci_dropout.engines.cpu.gradient import draw, evaluate_cloud, new_batches
from uci_dropout.engines.cpu.jit import announcing_compilation
from uci_dropout.engines.fit import Fit, Tick, Trained, ignore
from uci_dropout.engines.stepwise import train_stepwise
from uci_dropout.network import Network
from uci_dropout.seeds import Seed


@dataclass(frozen=True)
class FusedEngine:
    name = "fused"
    device = "cpu"

    def prepare(self, fit: Fit) -> None:
        with announcing_compilation():
            self.train([fit], ignore)
            next(
                self.sample(fit.network, fit.network.initial_weights(fit.seed), fit.x, 1, fit.seed)
            )

    def train(self, fits: Sequence[Fit], tick: Tick) -> list[Trained]:
        return [
            training.train(fit, tick)
            if fit.optimizer.is_rule
            else train_stepwise(fit, FusedObjective(fit), tick)
            for fit in fits
        ]

    def sample(
        self, network: Network, weights: np.ndarray, x: np.ndarray, passes: int, seed: Seed
    ) -> Iterator[np.ndarray]:
        return sampling.sample(network, weights, x, passes, seed)


class FusedObjective:
    def __init__(self, fit: Fit) -> None:
        self._net, self._batches = new_batches(fit)
        self._batches_per_epoch, self._batch = fit.batches, 0

    def start_step(self, step: int) -> None:
        self._batch = step % self._batches_per_epoch
        draw(self._net, self._batches, self._batch)

    def evaluate(
        self, cloud: np.ndarray, with_gradients: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        cloud = np.ascontiguousarray(cloud, np.float32)
        losses, gradients = (
            np.empty(len(cloud), np.float32),
            np.empty_like(cloud if with_gradients else cloud[:0]),
        )
        evaluate_cloud(self._net, self._batches, self._batch, cloud, losses, gradients)
        return losses, gradients if with_gradients else None
