"""The fused CPU engine's face: training, sampling, and one step's gradient for plug-ins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uci_dropout.engines.cpu import sampling, training
from uci_dropout.engines.cpu.gradient import draw, evaluate, new_batches
from uci_dropout.engines.cpu.jit import announcing_compilation
from uci_dropout.engines.fit import Fit, Tick, Trained, ignore
from uci_dropout.network import Network
from uci_dropout.seeds import Seed


@dataclass(frozen=True)
class FusedEngine:
    name = "fused"
    device = "cpu"

    def prepare(self, fit: Fit) -> None:
        with announcing_compilation():
            (trained,) = self.train([fit], ignore)
            next(self.sample(fit.network, trained.weights, fit.x, 1, fit.seed))

    def train(self, fits: Sequence[Fit], tick: Tick) -> list[Trained]:
        return [_train(fit, tick) for fit in fits]

    def sample(
        self, network: Network, weights: np.ndarray, x: np.ndarray, passes: int, seed: Seed
    ) -> Iterator[np.ndarray]:
        return sampling.sample(network, weights, x, passes, seed)


def _train(fit: Fit, tick: Tick) -> Trained:
    if not fit.optimizer.is_plugin:
        return training.train(fit, tick)
    from uci_dropout.engines import plugin

    return plugin.train(fit, FusedObjective(fit), tick)


class FusedObjective:
    def __init__(self, fit: Fit) -> None:
        import torch

        self._net, self._batches = new_batches(fit)
        self._batches_per_epoch, self._batch = fit.batches, 0
        self.theta: Any = torch.from_numpy(self._net.theta[: fit.network.size])
        self.gradient: Any = torch.from_numpy(self._batches.gradient[: fit.network.size])

    def start_step(self, step: int) -> None:
        self._batch = step % self._batches_per_epoch
        draw(self._net, self._batches, self._batch)

    def evaluate(self) -> Any:
        return self.theta.new_full((), np.float32(evaluate(self._net, self._batches, self._batch, True)))
