"""Training one network with anyone's torch optimizer.

The optimizer gets what `nn.Linear` layers would give it: separate tensors, weights shaped
(outputs, inputs), and a fresh `.grad` after each evaluation. It runs on the CPU, and the engine
supplies the gradient from whichever device it is on.
"""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any

import numpy as np
import torch

from uci_dropout._usercode.loading import name_of
from uci_dropout._usercode.running import reporting_failures
from uci_dropout._usercode.seeding import seeding_globals
from uci_dropout.engines.contract import (
    Objective,
    Optimizer,
    Tick,
    TrainedWeights,
    Training,
)
from uci_dropout.engines.stepwise.loop import Parameters, run_steps
from uci_dropout.errors import InputError


def train(
    fit: Training, parameters: Parameters, objective: Objective, tick: Tick
) -> TrainedWeights:
    name = f"optimizer {name_of(fit.optimizer.algorithm)}"
    with reporting_failures(name), seeding_globals(fit.seed), torch.enable_grad():
        return _train(fit, parameters, objective, tick)


def _train(fit: Training, start: Parameters, objective: Objective, tick: Tick) -> TrainedWeights:
    theta = start.theta.copy()
    gradient, loss, evaluated_at = np.empty_like(theta), np.empty(1), b""
    views, slopes = start.tensors(theta), start.tensors(gradient)
    parameters = [torch.nn.Parameter(torch.from_numpy(view.copy())) for view in views]

    def publish() -> None:
        for view, parameter in zip(views, parameters, strict=True):
            view[...] = parameter.detach().numpy()

    def closure() -> torch.Tensor:
        nonlocal evaluated_at, loss
        publish()
        if theta.tobytes() != evaluated_at:  # most optimizers ask again before they move
            evaluated_at = theta.tobytes()
            loss, gradient[:] = objective.evaluate(theta[None], with_gradients=True)
        for parameter, slope in zip(parameters, slopes, strict=True):
            parameter.grad = torch.from_numpy(slope.copy())
        return torch.from_numpy(loss.reshape(()).copy())

    optimizer = _instantiate(fit.optimizer, parameters, start.layers)
    scheduled = [] if fit.optimizer.schedule.is_constant else optimizer.param_groups
    rates = [(group, _lr(group)) for group in scheduled]

    def take_step(step: int, factor: float) -> float:
        nonlocal evaluated_at
        for group, lr in rates:
            group["lr"] = lr * factor
        evaluated_at = b""
        before = closure().item()  # some optimizers, such as SAM, expect a gradient to be there
        optimizer.step(closure)
        return before

    def weights() -> np.ndarray:
        _switch(optimizer, "eval")
        publish()
        _switch(optimizer, "train")
        return start.finish(theta)

    _switch(optimizer, "train")
    return run_steps(fit, objective, take_step, weights, tick)


def _instantiate(
    settings: Optimizer, parameters: list[torch.nn.Parameter], layers: Sequence[int]
) -> Any:
    assert callable(settings.algorithm)
    if settings.layer_lr_scale is None:  # a plain list, since L-BFGS takes no groups
        optimizer = settings.algorithm(parameters, **settings.options)
    else:
        groups: list[dict[str, Any]] = [{"params": []} for _ in settings.layer_lr_scale]
        for parameter, layer in zip(parameters, layers, strict=True):
            groups[layer]["params"].append(parameter)
        optimizer = settings.algorithm(groups, **settings.options)
        for group, scale in zip(optimizer.param_groups, settings.layer_lr_scale, strict=True):
            group["lr"] = _lr(group) * scale
    if isinstance(settings.algorithm, type):
        _require_known_options(optimizer, settings.options)
    return optimizer


def _require_known_options(optimizer: Any, names: Iterable[str]) -> None:
    # A wrapper may hand its options on to an optimizer that it holds.
    held = [each for each in vars(optimizer).values() if isinstance(each, torch.optim.Optimizer)]
    known = {word for each in (optimizer, *held) for word in _words_used(type(each))}
    for name in set(names) - known:
        raise InputError(f"{type(optimizer).__name__} has no option {name!r}")


def _words_used(kind: type) -> Iterator[object]:
    """Its methods' arguments and constants, since **kwargs would swallow a misspelt option."""
    for member in (member for base in kind.__mro__ for member in vars(base).values()):
        is_method = isinstance(member, FunctionType | staticmethod)
        if is_method and (code := getattr(inspect.unwrap(member), "__code__", None)):
            yield from (*code.co_varnames, *code.co_cellvars, *code.co_consts)


def _lr(group: dict[str, Any]) -> Any:
    if group.get("lr") is None:
        raise InputError("the optimizer has no learning rate to schedule or scale")
    return group["lr"]


def _switch(optimizer: Any, mode: str) -> None:
    """Schedule-free optimizers keep different weights for training and for evaluation."""
    if callable(switch := getattr(optimizer, mode, None)):
        switch()
