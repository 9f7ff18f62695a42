"""A trained torch module of a user's: passes with dropout on and batch statistics frozen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from uci_dropout.distributions import Distribution, Mixture
from uci_dropout.distributions.adapters import from_torch
from uci_dropout.engines.contract import Engine
from uci_dropout.engines.modules.objective import one_pass
from uci_dropout.engines.modules.training import Builder, load_state
from uci_dropout.models.features import Scaling
from uci_dropout.models.model import SMALLEST_SCALE

SAMPLES_AT_ONCE = 2**22
TRIAL_PASSES = 3  # that must be equal, and draw no random number, before the rest are spared


@dataclass(frozen=True, eq=False)
class ModuleModel:
    builder: Builder
    states: np.ndarray  # one for each of a swarm's particles
    inputs: Scaling
    y_scaling: Scaling
    passes: int
    noise: float = 1.0  # standardised, for a module that gives only means
    scale_floor = SMALLEST_SCALE

    def with_noise(self, factor: float) -> Self:
        return replace(self, noise=self.noise * factor)

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Distribution]:
        units = float(self.y_scaling.centre), float(self.y_scaling.spread)
        inputs = torch.tensor(self.inputs.apply(x), device=engine.device)
        for block in inputs.split(max(1, SAMPLES_AT_ONCE // self.passes)):
            with self.builder.built(engine.device) as module:
                outputs = [
                    each for state in self.states for each in self._passes(module, state, block)
                ]
            if isinstance(outputs[0], torch.Tensor):
                means = torch.stack(outputs, 1).reshape(len(block), -1).float().cpu().numpy()
                yield Mixture(means, np.full((1, 1), self.noise, np.float32), None, *units)
            else:
                yield from from_torch(self.builder.name, outputs, len(block), *units)

    def _passes(self, module: nn.Module, state: np.ndarray, x: torch.Tensor) -> list[Any]:
        load_state(module, state)
        count, before = math.ceil(self.passes / len(self.states)), torch.get_rng_state()
        outputs = [one_pass(self.builder.name, module, x) for _ in range(min(count, TRIAL_PASSES))]
        if x.is_cpu and torch.equal(before, torch.get_rng_state()) and _are_equal(outputs):
            return outputs[:1]
        with torch.no_grad():
            return outputs + [module(x) for _ in range(count - len(outputs))]


def _are_equal(outputs: list[Any]) -> bool:
    def fingerprint(output: Any) -> torch.Tensor:
        with torch.random.fork_rng(devices=[]):
            return output if isinstance(output, torch.Tensor) else output.sample()

    first, *others = map(fingerprint, outputs)
    return all(torch.equal(first, other) for other in others)
