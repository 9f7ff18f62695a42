"""Running a user's module: seeded, copied, and with its batch statistics frozen."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from uci_dropout._base.seeds import Seed
from uci_dropout._base.torch_settings import unvalidated
from uci_dropout._usercode.running import running
from uci_dropout.errors import InputError

BATCH_NORMS = nn.modules.batchnorm._NormBase


@contextmanager
def running_module(name: str, seed: Seed, device: str) -> Iterator[None]:
    gpus = [] if device == "cpu" else [torch.device(device)]
    with running(name, seed), torch.random.fork_rng(gpus), unvalidated():
        if gpus:
            generator_of(device).manual_seed(torch.initial_seed())
        yield


def generator_of(device: str) -> torch.Generator:
    if device == "cpu":
        return torch.default_generator
    return torch.cuda.default_generators[torch.device(device).index or 0]


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def copy_of(module: nn.Module) -> nn.Module:
    """With all its state, such as a counter or a frozen average of its weights."""
    with _Detaching():
        return copy.deepcopy(module)


class _Detaching(torch.overrides.TorchFunctionMode):
    """torch will not copy a tensor that a module kept from its last pass, such as a KL term."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **kwargs or {})


@torch.no_grad()
def first_pass(name: str, module: Any, x: Tensor) -> Any:
    """Means or a distribution for each row. It leaves dropout on, and batch statistics frozen."""
    if not isinstance(module, nn.Module):
        raise InputError(f"{name} must make a torch module, not a {type(module).__name__}")
    for part in module.train().modules():
        part.training = not isinstance(part, BATCH_NORMS)
    kept = [
        (part, key, buffer.clone())
        for part in module.modules()
        for key, buffer in part.named_buffers(recurse=False)
        if part.training and buffer.is_floating_point()
    ]
    output = module(x)
    # A part of the user's own whose buffers follow the batch keeps statistics too.
    moved = [
        (part, key, old) for part, key, old in kept if not torch.equal(getattr(part, key), old)
    ]
    if moved:
        for part, key, old in moved:
            part.training = False
            getattr(part, key).copy_(old)
        output = module(x)
    return _checked(name, output, len(x))


def _checked(name: str, output: Any, rows: int) -> Any:
    if not isinstance(output, Tensor | torch.distributions.Distribution):
        kind = type(output).__name__
        raise InputError(f"{name}.forward must return means or a torch distribution, not a {kind}")
    if (shape := shape_of(output)) not in ((rows,), (rows, 1)):
        raise InputError(f"{name}.forward returned shape {shape} for {rows} rows, not ({rows},)")
    return output


def shape_of(output: Any) -> tuple[int, ...]:
    is_means = isinstance(output, Tensor)
    return tuple(output.shape if is_means else output.batch_shape + output.event_shape)
