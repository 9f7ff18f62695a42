"""A trained torch module of a user's: passes with dropout on and batch statistics frozen."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from uci_dropout._base.seeds import Seed
from uci_dropout.distributions import Distribution, Mixture
from uci_dropout.distributions.adapters import from_torch
from uci_dropout.engines.contract import Engine
from uci_dropout.engines.modules.passes import (
    copy_of,
    first_pass,
    generator_of,
    running_module,
    trainable,
)
from uci_dropout.models.features import Scaling
from uci_dropout.models.model import SMALLEST_SCALE

SAMPLES_AT_ONCE = 2**22
TRIAL_PASSES = 3  # that must be equal, and draw no random number, before the rest are spared


@dataclass(frozen=True, eq=False)
class ModuleModel:
    name: str
    module: nn.Module
    thetas: np.ndarray  # its trainable weights: a row for each of a swarm's particles
    seed: Seed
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
            with running_module(self.name, self.seed, engine.device):
                module = copy_of(self.module).to(engine.device)
                outputs = [
                    each for theta in self.thetas for each in self._passes(module, theta, block)
                ]
                if isinstance(outputs[0], torch.Tensor):
                    means = torch.stack(outputs, 1).reshape(len(block), -1).float().cpu().numpy()
                    noise = np.full((1, 1), self.noise, np.float32)
                    found: Iterable[Distribution] = [Mixture(means, noise, None, *units)]
                else:
                    found = from_torch(self.name, outputs, len(block), *units)
            yield from found

    @torch.no_grad()
    def _passes(self, module: nn.Module, theta: np.ndarray, x: torch.Tensor) -> list[Any]:
        nn.utils.vector_to_parameters(x.new_tensor(theta), trainable(module))
        count, generator = math.ceil(self.passes / len(self.thetas)), generator_of(str(x.device))
        draws, outputs = generator.get_state(), [first_pass(self.name, module, x)]
        outputs += [module(x) for _ in range(min(count, TRIAL_PASSES) - 1)]
        if torch.equal(draws, generator.get_state()) and _are_equal(outputs, generator):
            return outputs[:1]
        return outputs + [module(x) for _ in range(count - len(outputs))]


def _are_equal(outputs: list[Any], generator: torch.Generator) -> bool:
    draws = generator.get_state()

    def fingerprint(output: Any) -> torch.Tensor:
        generator.set_state(draws)
        return output if isinstance(output, torch.Tensor) else output.sample()

    first, *others = map(fingerprint, outputs)
    return all(torch.equal(first, other) for other in others)
