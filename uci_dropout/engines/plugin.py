"""Training one network with anyone's torch optimizer.

The optimizer gets what `nn.Linear` layers would give it: separate tensors, weights shaped
(outputs, inputs), and a fresh `.grad` after each evaluation. It runs on the CPU, and the engine
supplies the gradient from whichever device it is on.
"""

import inspect
from types import FunctionType
from typing import Any

import numpy as np
import torch

from uci_dropout.engines.fit import Fit, History, Objective, Optimizer, Tick, Trained
from uci_dropout.engines.stacked.threads import single_threaded
from uci_dropout.errors import InputError
from uci_dropout.seeds import seeding_globals

STEPS_PER_CHECK = 50


def train(fit: Fit, objective: Objective, tick: Tick) -> Trained:
    with single_threaded(), seeding_globals(fit.seed), torch.enable_grad():
        return _train(fit, objective, tick)


def _train(fit: Fit, objective: Objective, tick: Tick) -> Trained:
    theta = fit.network.initial_weights(fit.seed)
    gradient, loss, evaluated_at = np.empty_like(theta), np.empty(1), b""
    views, slopes = (
        [tensor.T for tensor in fit.network.tensors(each)] for each in (theta, gradient)
    )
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

    optimizer = _instantiate(fit.optimizer, parameters)
    schedule = fit.optimizer.schedule
    rates = (
        [] if schedule.is_constant else [(group, _lr(group)) for group in optimizer.param_groups]
    )
    history = History(fit)
    _switch(optimizer, "train")
    for first in range(0, fit.steps, STEPS_PER_CHECK):
        steps = range(first, min(first + STEPS_PER_CHECK, fit.steps))
        losses = []
        for step, factor in zip(steps, schedule.factors(steps, fit.steps).tolist(), strict=True):
            for group, lr in rates:
                group["lr"] = lr * factor
            objective.start_step(step)
            evaluated_at = b""
            losses.append(closure())  # some optimizers, such as SAM, expect a gradient to be there
            optimizer.step(closure)
            tick(1)
        history.record(steps, torch.stack(losses).numpy())
        if not losses[-1].isfinite():
            tick(fit.steps - steps.stop)
            break
    _switch(optimizer, "eval")
    publish()
    return Trained(theta, history.losses)


def _instantiate(settings: Optimizer, parameters: list[torch.nn.Parameter]) -> Any:
    assert callable(settings.algorithm)
    if settings.layer_lr_scale is None:  # a plain list, since L-BFGS takes no groups
        optimizer = settings.algorithm(parameters, **settings.options)
    else:
        layers = [{"params": parameters[i : i + 2]} for i in range(0, len(parameters), 2)]
        optimizer = settings.algorithm(layers, **settings.options)
        for group, scale in zip(optimizer.param_groups, settings.layer_lr_scale, strict=True):
            group["lr"] = _lr(group) * scale
    if isinstance(settings.algorithm, type):
        # A wrapper may hand its options on to an optimizer that it holds.
        held = [
            each for each in vars(optimizer).values() if isinstance(each, torch.optim.Optimizer)
        ]
        known = set().union(*(_words_used(type(each)) for each in (optimizer, *held)))
        for name in settings.options.keys() - known:
            raise InputError(f"{settings.algorithm.__name__} has no option {name!r}")
    return optimizer


def _words_used(kind: type) -> set[object]:
    """Its methods' arguments and constants, since **kwargs would swallow a misspelt option."""
    members = (member for base in kind.__mro__ for member in vars(base).values())
    methods = (
        inspect.unwrap(member)
        for member in members
        if isinstance(member, FunctionType | staticmethod)
    )
    codes = [method.__code__ for method in methods if isinstance(method, FunctionType)]
    return {
        word for code in codes for word in (*code.co_varnames, *code.co_cellvars, *code.co_consts)
    }


def _lr(group: dict[str, Any]) -> Any:
    if group.get("lr") is None:
        raise InputError("the optimizer has no learning rate to schedule or scale")
    return group["lr"]


def _switch(optimizer: Any, mode: str) -> None:
    """Schedule-free optimizers keep different weights for training and for evaluation."""
    if callable(switch := getattr(optimizer, mode, None)):
        switch()
