"""Networks of one shape, their data and their randomness, as tensors on one device.

Everything a step needs is found from `step`, a counter on the device, and every batch has the same
shape: a short one is padded with rows of weight 0. So a step never waits for the host.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from uci_dropout._base.seeds import Stream
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.likelihoods import SquaredError
from uci_dropout.engines.network import Network
from uci_dropout.engines.torch.hashing import draw, is_kept, new_key, shuffled, threshold
from uci_dropout.engines.torch.losses import mixture_loss, squared_error

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "silu": torch.nn.functional.silu,
    "step": lambda x: x.sign().relu(),
}
MOST_STEPS_PER_SEGMENT = 20_000
Shuffle = Callable[[Tensor, Tensor, int], Tensor]


class Batch(NamedTuple):
    x: Tensor  # networks x rows x features
    y: Tensor  # networks x rows x targets
    shares: Tensor  # each row's share of the loss
    masks: list[Tensor]  # for each layer, networks x rows x inputs: 0, or 1 / (1 - dropout)


class Stack:
    def __init__(self, fits: Sequence[FitSpec], device: str, order_entries: int) -> None:
        """`order_entries` limits how many shuffled rows are held at once."""
        self.fits, self.device = fits, device
        self.first = fit = fits[0]
        self.rows, self.batch_size = len(fit.x), min(fit.batch_size, len(fit.x))

        distinct = {(id(fit.x), id(fit.y)): fit for fit in fits}
        tables = [np.hstack([fit.x, fit.y]) for fit in distinct.values()]
        sources = [list(distinct).index((id(fit.x), id(fit.y))) for fit in fits]
        weights = [fit.starting_weights() for fit in fits]
        self.table, self.sources = self.tensor(tables, np.float32), self.tensor(sources, np.int64)
        self.theta = self.tensor(weights, np.float32)
        self.penalties = self.tensor([fit.penalty for fit in fits], np.float32)
        floors = [getattr(fit.likelihood, "floor", 0) for fit in fits]
        self.floors = self.tensor(floors, np.float32)
        rates = np.array([fit.network.dropouts for fit in fits])
        self.thresholds = self.tensor(np.vectorize(threshold)(rates), np.int32)
        self.scales = self.tensor(1 / (1 - rates), np.float32)
        self.keys = {
            stream: self.tensor([new_key(fit.seed, stream) for fit in fits], np.int32)
            for stream in (Stream.BATCHES, Stream.MASKS, Stream.NOISE, Stream.PARAMETER_NOISE)
        }
        sizes = fit.batch_sizes[:, None]
        self.shares = self.tensor((np.arange(self.batch_size) < sizes) / sizes, np.float32)
        self.step = self.tensor([0], np.int64)

        per_epoch = len(fits) * fit.batches * self.batch_size
        limits = fit.epochs, order_entries // per_epoch, MOST_STEPS_PER_SEGMENT // fit.batches
        self.segment = max(1, min(limits))
        shape = len(fits), self.segment * fit.batches, self.batch_size
        self.order = torch.zeros(shape, dtype=torch.int32, device=device)

    def tensor(self, values: Any, dtype: type) -> Tensor:
        return torch.from_numpy(np.array(values, dtype, order="C")).to(self.device)

    def count(self, stop: int) -> Tensor:
        return torch.arange(stop, dtype=torch.int32, device=self.device)

    def segments(self, shuffle: Shuffle = shuffled) -> Iterator[range]:
        """Shuffle a segment of epochs into `order` and yield its steps, until training ends."""
        fit = self.first
        positions = self.count(fit.batches * self.batch_size).clamp(max=self.rows - 1)
        for epoch in range(0, fit.epochs, self.segment):
            keys = draw(self.keys[Stream.BATCHES][:, None], epoch + self.count(self.segment))
            self.order.copy_(shuffle(keys[..., None], positions, self.rows).view_as(self.order))
            yield range(epoch * fit.batches, min(epoch + self.segment, fit.epochs) * fit.batches)

    def batch(self) -> Batch:
        sizes = self.first.network.sizes
        chosen = self.order[:, self.step % self.order.shape[1]][:, 0]
        x, y = self.table[self.sources[:, None], chosen].tensor_split([sizes[0]], -1)
        keys = draw(self.keys[Stream.MASKS], self.step.int())[:, None, None]
        masks = dropout_masks(keys, self.batch_size, sizes, self.thresholds, self.scales)
        return Batch(x, y, self.shares[self.step % len(self.shares)], masks)

    def noise(self, steps: Tensor) -> Tensor:
        """Standard normal numbers: networks x steps x tensors."""
        return self._normals(Stream.NOISE, steps, len(self.first.network.shapes))

    def parameter_noise(self) -> Tensor:
        """This step's: networks x parameters."""
        return self._normals(Stream.PARAMETER_NOISE, self.step, self.theta.shape[1])[:, 0].float()

    def _normals(self, stream: Stream, steps: Tensor, count: int) -> Tensor:
        keys = draw(self.keys[stream][:, None], steps.int())
        bits = draw(keys[..., None], self.count(count))
        return torch.special.ndtri((bits.double() + (2**31 + 0.5)) / 2**32)

    def losses(self, theta: Tensor, batch: Batch) -> Tensor:
        tensors = self.first.network.tensors(theta)
        outputs = forward(self.first.network, tensors, batch.x, batch.masks)
        if isinstance(likelihood := self.first.likelihood, SquaredError):
            errors = squared_error(outputs, batch.y)
        else:
            floors = self.floors[:, None, None]
            errors = mixture_loss(outputs, batch.y, floors, likelihood.weigh_by_scale)
        squares = sum(weights.square().sum((1, 2)) for weights in tensors[::2])
        return (errors * batch.shares).sum(-1) + self.penalties * squares

    @torch.enable_grad()
    def losses_and_gradients(self, theta: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        theta = theta.detach().requires_grad_()
        losses = self.losses(theta, batch)
        return losses.detach(), torch.autograd.grad(losses.sum(), theta)[0]


def dropout_masks(
    keys: Tensor, rows: int, sizes: Sequence[int], thresholds: Tensor, scales: Tensor
) -> list[Tensor]:
    """Units are numbered through the whole network, so that no two layers share a draw."""
    row = torch.arange(rows, dtype=torch.int32, device=keys.device)[:, None]
    units = torch.arange(sum(sizes[:-1]), dtype=torch.int32, device=keys.device).split(sizes[:-1])
    return [
        is_kept(keys, row, unit, sum(sizes[:-1]), thresholds[:, layer, None, None])
        * scales[:, layer, None, None]
        for layer, unit in enumerate(units)
    ]


def forward(
    network: Network, tensors: Sequence[Tensor], x: Tensor, masks: Sequence[Tensor]
) -> Tensor:
    activation = ACTIVATIONS[network.activation]
    for layer, mask in enumerate(masks):
        weights, biases = tensors[2 * layer : 2 * layer + 2]
        x = (activation(x) if layer else x) * mask @ weights + biases.unsqueeze(-2)
    return x
