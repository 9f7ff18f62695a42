"""AdamS, AdamUCB and AdamCB as torch optimizers for any model.

They weight Adam's gradient by how the loss compares with recent ones, so `step` needs the loss:

    loss.backward()
    optimizer.step(lambda: loss)

A full closure works too. The maths is in `uci_dropout.rules.adam`.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch.optim.optimizer import ParamsT

from uci_dropout.rules import RULES, Rule

__all__ = ["AdamCB", "AdamS", "AdamUCB"]


class _LossWeightedAdam(torch.optim.Optimizer):
    """
    Parameters
    ----------
    params, lr, betas, eps, amsgrad : as in `torch.optim.Adam`.
    eta : how much the loss's deviation from its running mean counts.
    weight_decay, decoupled_weight_decay : an L2 penalty, or if decoupled AdamW's decay.
    seed : starts AdamS's noise. By default it is the one given to `torch.manual_seed`.
    """

    rule: ClassVar[Rule]

    def __init_subclass__(cls) -> None:
        cls.__doc__ = f"{cls.__doc__}\n{_LossWeightedAdam.__doc__}"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        eta: float | None = None,
        weight_decay: float = 0.0,
        decoupled_weight_decay: bool = False,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        amsgrad: bool = False,
        seed: int | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "eta": self.rule.defaults["eta"] if eta is None else eta,
            "weight_decay": weight_decay,
            "decoupled_weight_decay": decoupled_weight_decay,
            "betas": betas,
            "eps": eps,
            "amsgrad": amsgrad,
            "seed": torch.initial_seed() if seed is None else seed,
        }
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        options = self.defaults | param_group
        self.rule.check({name: options[name] for name in self.rule.defaults})
        super().add_param_group(param_group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        if closure is None:
            raise ValueError(f"{type(self).__name__} needs the loss: call step(lambda: loss)")
        with torch.enable_grad():
            loss = closure()
        value = float(loss)
        for number, group in enumerate(self.param_groups):
            self._step_group(number, group, value)
        return loss

    def _step_group(self, number: int, group: dict[str, Any], loss: float) -> None:
        options, lr = self.rule.flatten(group), float(group["lr"])
        # Counted and not carried, so that a state_dict resumes the noise with no generator in it.
        group["steps"] = group.get("steps", 0) + 1
        random = np.random.default_rng([group["seed"], number, group["steps"]])
        for parameter in group["params"]:
            noise = float(random.standard_normal())
            if parameter.grad is None:
                continue
            if parameter.grad.is_sparse or parameter.is_complex():
                raise ValueError(f"{type(self).__name__} needs dense, real gradients")
            state = self.state[parameter]
            if not state:
                # Python floats, since load_state_dict would cast a tensor to the parameter's type.
                state["memory"] = (0.0,) * self.rule.memory
                state["exp_avg"] = torch.zeros_like(parameter)
                state["exp_avg_sq"] = torch.zeros_like(parameter)
            m, v = state["exp_avg"], state["exp_avg_sq"]
            moments = m, v, state.get("max_exp_avg_sq", v)
            memory, scalars = self.rule.coefficients(state["memory"], options, lr, loss, noise)
            new, (m, v, peak) = self.rule.update(parameter, parameter.grad, moments, scalars)
            state.update(memory=memory, exp_avg=m, exp_avg_sq=v)
            if group["amsgrad"]:
                state["max_exp_avg_sq"] = peak
            parameter.copy_(new)


class AdamS(_LossWeightedAdam):
    """The weight is sigma + eta * z * (loss - mu), with z standard normal. eta defaults to 1e-4."""

    rule = RULES["adams"]


class AdamUCB(_LossWeightedAdam):
    """The weight is sigma + eta * (loss - mu). eta defaults to 0.01."""

    rule = RULES["adamucb"]


class AdamCB(_LossWeightedAdam):
    """The weight is sigma * |mu| - (eta * |mu| - sigma) * (loss - mu). eta defaults to 5e-5."""

    rule = RULES["adamcb"]
