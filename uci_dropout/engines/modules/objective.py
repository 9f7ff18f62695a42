"""A torch module's loss on one batch after another, with all its weights in one flat vector."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uci_dropout._base.seeds import Stream, generator
from uci_dropout.engines.contract import Evaluation, Training
from uci_dropout.engines.modules.passes import (
    BATCH_NORMS,
    first_pass,
    generator_of,
    shape_of,
    trainable,
)
from uci_dropout.errors import InputError


class ModuleObjective:
    """The module's parameters are views of `theta`, and their gradients of `gradient`."""

    def __init__(self, name: str, module: Any, fit: Training, device: str) -> None:
        self._name, self._module, self._fit = name, module, fit
        self._x, y = (torch.tensor(each, device=device) for each in (fit.x, fit.y))
        # The targets come shaped like the output: (rows,) minus (rows, 1) would broadcast.
        self._y = y.reshape(-1, *shape_of(first_pass(name, module, self._x[:3]))[1:])
        self._norms = [each for each in module.train().modules() if isinstance(each, BATCH_NORMS)]
        self._loss = self._own_loss if _has_own_loss(module) else self._default_loss
        self._random, self._generator = generator(fit.seed, Stream.BATCHES), generator_of(device)
        self._next_draws = self._generator.get_state()
        if not (parameters := trainable(module)):
            raise InputError(f"{name} has no parameter to train")
        self.theta = nn.utils.parameters_to_vector(parameters).detach()
        self.gradient = torch.zeros_like(self.theta)
        sizes = [parameter.numel() for parameter in parameters]
        pieces = zip(parameters, self.theta.split(sizes), self.gradient.split(sizes), strict=True)
        self._views = [
            (each, value.view_as(each), slope.view_as(each)) for each, value, slope in pieces
        ]
        self._tie()

    def _tie(self) -> None:
        """Again after each step, since a module may replace its `.data` or clear its `.grad`."""
        for parameter, value, slope in self._views:
            if parameter.data_ptr() != value.data_ptr():
                parameter.data = value.copy_(parameter.data)
            if parameter.grad is not slope:
                parameter.grad = (
                    slope.zero_() if parameter.grad is None else slope.copy_(parameter.grad)
                )

    def start_step(self, step: int) -> None:
        if not (batch := step % self._fit.batches):  # shuffled once, so that a batch is a slice
            order = torch.from_numpy(self._random.permutation(len(self._x)))
            self._batches = [each[order].split(self._fit.batch_size) for each in (self._x, self._y)]
        self._batch = self._batches[0][batch], self._batches[1][batch]
        self._draws = self._next_draws
        for norm in self._norms:  # a batch of one row has no statistics of its own
            norm.train(len(self._batch[0]) > 1)

    def backward(self) -> float:
        """The loss at `theta`. Its gradient goes to `gradient`."""
        self.gradient.zero_()
        loss = self._loss(*self._batch, len(self._x))
        loss.backward()
        self._tie()
        return loss.item()

    def evaluate(self, cloud: np.ndarray, with_gradients: bool) -> Evaluation:
        """Every call within a step meets the same masks and noise, whatever the optimizer draws."""
        optimizers_draws = self._generator.get_state()
        losses, gradients = np.empty(len(cloud), np.float32), np.empty_like(cloud)
        for i, particle in enumerate(cloud):
            self._generator.set_state(self._draws)
            self.theta.copy_(torch.from_numpy(particle))
            if with_gradients:
                losses[i], gradients[i] = self.backward(), self.gradient.cpu().numpy()
            else:
                with torch.no_grad():
                    losses[i] = self._loss(*self._batch, len(self._x)).item()
                self._tie()
        self._next_draws = self._generator.get_state()
        self._generator.set_state(optimizers_draws)
        return losses, gradients if with_gradients else None

    def _own_loss(self, x: Tensor, y: Tensor, rows: int) -> Tensor:
        loss = self._module.loss(x, y, rows)
        if not (isinstance(loss, Tensor) and loss.numel() == 1):
            raise InputError(f"{self._name}.loss must return a tensor of one number")
        return loss

    def _default_loss(self, x: Tensor, y: Tensor, rows: int) -> Tensor:
        output = self._module(x)
        if isinstance(output, Tensor):
            return nn.functional.mse_loss(output, y)
        return -output.log_prob(y).mean()


def _has_own_loss(module: nn.Module) -> bool:
    """A criterion that it only holds, such as `nn.MSELoss()`, is not one."""
    loss = getattr(module, "loss", None)
    return callable(loss) and not str(getattr(loss, "__module__", "")).startswith("torch.")
