"""Builds a user's module and trains it with a rule, a plug-in optimizer or the swarm."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import nn

from uci_dropout._base.seeds import Stream, generator
from uci_dropout.engines.contract import Tick, TrainedWeights, Training
from uci_dropout.engines.modules.objective import ModuleObjective
from uci_dropout.engines.modules.passes import copy_of, running_module, trainable
from uci_dropout.engines.stepwise.dispatch import train_externally
from uci_dropout.engines.stepwise.loop import Parameters, run_steps
from uci_dropout.errors import InputError


@dataclass(frozen=True, eq=False)
class ModuleSpec(Training):
    name: str
    build: Callable[[], Any]


def train(fit: ModuleSpec, device: str, tick: Tick) -> tuple[TrainedWeights, list[nn.Module]]:
    """Its trainable weights, and a copy of the module at each snapshot and then at the end."""
    with running_module(fit.name, fit.seed, device), torch.enable_grad():
        module = fit.build().to(device)
        objective, copies = ModuleObjective(fit.name, module, fit, device), []

        def finish(theta: np.ndarray) -> np.ndarray:
            copies.append(copy_of(module))
            return theta.copy()

        parameters = _parameters(module, objective.theta)._replace(finish=finish)
        scales, layers = fit.optimizer.layer_lr_scale, parameters.layers[-1] + 1
        if scales and len(scales) != layers:
            raise InputError(
                f"layer-lr-scale needs {layers} values, one for each part with weights"
            )
        loop = _apply_rule if fit.optimizer.is_rule else train_externally
        return loop(fit, parameters, objective, tick), copies


def _parameters(module: nn.Module, theta: torch.Tensor) -> Parameters:
    shapes = [tuple(parameter.shape) for parameter in trainable(module)]
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    owners = [
        name.rpartition(".")[0] for name, each in module.named_parameters() if each.requires_grad
    ]
    layers = [number for number, (_, own) in enumerate(groupby(owners)) for _ in own]

    def tensors(vector: np.ndarray) -> list[np.ndarray]:
        return list(map(np.reshape, np.split(vector, ends[:-1]), shapes))

    return Parameters(theta.cpu().numpy().copy(), tensors, layers)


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
        spread = tuple(map(for_each_weight, coefficients))
        if rule.is_noisy:
            normals = random.standard_normal(len(theta), np.float32)
            spread += (normals if on_cpu else objective.theta.new_tensor(normals),)
        theta[:], state = rule.update(theta, gradient, state, spread)
        return loss

    def weights() -> np.ndarray:
        return parameters.finish(objective.theta.cpu().numpy())

    with np.errstate(all="ignore"):
        return run_steps(fit, objective, take_step, weights, tick)
