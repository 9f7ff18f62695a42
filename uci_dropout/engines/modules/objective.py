"""A torch module's loss on one batch after another, with all its weights in one flat vector."""

import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uci_dropout._base.seeds import Stream, generator
from uci_dropout.engines.contract import Evaluation, Training
from uci_dropout.errors import InputError

BATCH_STATISTICS = nn.modules.batchnorm._NormBase


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


@torch.no_grad()
def one_pass(name: str, module: nn.Module, x: Tensor) -> Any:
    """Means or a distribution for each row, with dropout on and batch statistics frozen."""
    for part in module.train().modules():
        if isinstance(part, BATCH_STATISTICS):
            part.eval()
    output, rows = module(x), len(x)
    if not isinstance(output, Tensor | torch.distributions.Distribution):
        kind = type(output).__name__
        raise InputError(f"{name}.forward must return means or a torch distribution, not a {kind}")
    if (shape := _shape_of(output)) not in ((rows,), (rows, 1)):
        raise InputError(f"{name}.forward returned shape {shape} for {rows} rows, not ({rows},)")
    return output


def _shape_of(output: Any) -> tuple[int, ...]:
    return tuple(
        output.shape if isinstance(output, Tensor) else output.batch_shape + output.event_shape
    )


class ModuleObjective:
    """The module's parameters are views of `theta`, and their gradients of `gradient`."""

    def __init__(self, name: str, module: Any, fit: Training, device: str) -> None:
        self._name, self._module, self._fit = name, module, fit
        self._x, self._y = (torch.tensor(each, device=device) for each in (fit.x, fit.y[:, 0]))
        self._random, self._generator = generator(fit.seed, Stream.BATCHES), _generator_of(device)
        self._norms = [each for each in module.modules() if isinstance(each, BATCH_STATISTICS)]
        self._loss = (
            self._own_loss
            if inspect.ismethod(getattr(module, "loss", None))
            else self._default_loss
        )
        if not (parameters := trainable(module)):
            raise InputError(f"{name} has no parameter to train")
        # The targets come shaped like the output: (rows,) minus (rows, 1) would broadcast.
        self._y = self._y.reshape(-1, *_shape_of(one_pass(name, module, self._x[:3]))[1:])
        self.theta = nn.utils.parameters_to_vector(parameters).detach()
        self._next_draws = self._generator.get_state()
        self.gradient = torch.zeros_like(self.theta)
        sizes = [parameter.numel() for parameter in parameters]
        pieces = zip(parameters, self.theta.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, value, slope in pieces:
            parameter.data, parameter.grad = value.view_as(parameter), slope.view_as(parameter)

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


def _generator_of(device: str) -> torch.Generator:
    if device == "cpu":
        return torch.default_generator
    return torch.cuda.default_generators[torch.device(device).index or 0]
