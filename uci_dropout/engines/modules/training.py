"""Builds a user's module and trains it with a rule, a plug-in optimizer or the swarm."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import nn

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout._usercode.running import running
from uci_dropout.engines.contract import Optimizer, Tick, TrainedWeights, Training
from uci_dropout.engines.modules.objective import ModuleObjective, trainable
from uci_dropout.engines.stepwise.dispatch import train_externally
from uci_dropout.engines.stepwise.loop import Parameters, run_steps
from uci_dropout.errors import InputError


@dataclass(frozen=True, eq=False)
class Builder:
    """Makes the same module each time, so that only its numbers need to be kept."""

    name: str
    make: Callable[[], Any]
    seed: Seed

    @contextmanager
    def built(self, device: str) -> Iterator[nn.Module]:
        """The block counts as the user's code."""
        gpus = [] if device == "cpu" else [torch.device(device)]
        with running(self.name, self.seed), torch.random.fork_rng(gpus), _unvalidated():
            for gpu in gpus:
                torch.cuda.default_generators[gpu.index].manual_seed(torch.initial_seed())
            if not isinstance(module := self.make(), nn.Module):
                raise InputError(
                    f"{self.name} must make a torch module, not {type(module).__name__}"
                )
            yield module.to(device)


@contextmanager
def _unvalidated() -> Iterator[None]:
    """Or torch would raise at a NaN, where a fit that diverges should only lose the search."""
    before = torch.distributions.Distribution._validate_args
    torch.distributions.Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        torch.distributions.Distribution.set_default_validate_args(before)


def state_of(module: nn.Module, theta: np.ndarray) -> np.ndarray:
    """Each row of `theta`, followed by the buffers, such as batch statistics."""
    buffers = [each.detach().cpu().numpy().ravel() for each in module.buffers()]
    return np.array([np.concatenate([particle, *buffers]) for particle in np.atleast_2d(theta)])


@torch.no_grad()
def load_state(module: nn.Module, state: np.ndarray) -> None:
    tensors = [*trainable(module), *module.buffers()]
    pieces = torch.from_numpy(state).split([tensor.numel() for tensor in tensors])
    for tensor, values in zip(tensors, pieces, strict=True):
        tensor.copy_(values.view(tensor.shape))


@dataclass(frozen=True, eq=False)
class ModuleSpec(Training):
    builder: Builder
    x: np.ndarray
    y: np.ndarray
    epochs: int
    batch_size: int
    seed: Seed
    optimizer: Optimizer
    snapshots: tuple[int, ...] = ()


def train(fit: ModuleSpec, device: str, tick: Tick) -> TrainedWeights:
    """Its weights are rows for `load_state`."""
    with fit.builder.built(device) as module, torch.enable_grad():
        objective = ModuleObjective(fit.builder.name, module, fit, device)
        parameters = _parameters(module, objective.theta)
        scales, layers = fit.optimizer.layer_lr_scale, parameters.layers[-1] + 1
        if scales and len(scales) != layers:
            raise InputError(
                f"layer-lr-scale needs {layers} values, one for each part with weights"
            )
        if fit.optimizer.is_rule:
            return _apply_rule(fit, parameters, objective, tick)
        return train_externally(fit, parameters, objective, tick)


def _parameters(module: nn.Module, theta: torch.Tensor) -> Parameters:
    shapes = [tuple(parameter.shape) for parameter in trainable(module)]
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    owners = [
        name.rpartition(".")[0] for name, each in module.named_parameters() if each.requires_grad
    ]
    layers = [number for number, (_, own) in enumerate(groupby(owners)) for _ in own]

    def tensors(vector: np.ndarray) -> list[np.ndarray]:
        return list(map(np.reshape, np.split(vector, ends[:-1]), shapes))

    return Parameters(theta.cpu().numpy().copy(), tensors, layers, partial(state_of, module))


def _apply_rule(
    fit: ModuleSpec, parameters: Parameters, objective: ModuleObjective, tick: Tick
) -> TrainedWeights:
    """On all weights at once, and on a CPU in NumPy, whose small operations are the quicker."""
    optimizer, rule, on_cpu = fit.optimizer, fit.optimizer.rule, objective.theta.is_cpu
    theta, gradient = (
        each.numpy() if on_cpu else each for each in (objective.theta, objective.gradient)
    )
    options, rates = rule.flatten(optimizer.options), optimizer.layer_rates(parameters.layers)
    sizes, random = (
        [each.size for each in parameters.tensors(parameters.theta)],
        generator(fit.seed, Stream.NOISE),
    )
    lr = float(rates[0]) if optimizer.layer_lr_scale is None else rates
    memory, state = (0.0,) * rule.memory, (0 * theta,) * rule.state

    def for_each_weight(coefficient: Any) -> Any:
        if not isinstance(coefficient, np.ndarray):
            return float(coefficient)
        spread = coefficient.astype(np.float32).repeat(sizes)
        return spread if on_cpu else objective.theta.new_tensor(spread)

    def take_step(step: int, factor: float) -> float:
        nonlocal memory, state
        loss, noise = objective.backward(), random.standard_normal(len(sizes))
        memory, coefficients = rule.coefficients(memory, options, lr * factor, loss, noise)
        theta[:], state = rule.update(
            theta, gradient, state, tuple(map(for_each_weight, coefficients))
        )
        return loss

    def weights() -> np.ndarray:
        return parameters.finish(objective.theta.cpu().numpy())

    with np.errstate(all="ignore"):
        return run_steps(fit, objective, take_step, weights, tick)
