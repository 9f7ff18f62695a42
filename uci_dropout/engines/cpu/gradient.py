"""One batch: its rows and masks, then its loss and gradient."""

from typing import NamedTuple

import numpy as np

from uci_dropout._base.seeds import Stream
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu import backpropagation, relaxation, shallow
from uci_dropout.engines.cpu.backpropagation import Backpropagation, new_backpropagation
from uci_dropout.engines.cpu.inlining import by_class, inline
from uci_dropout.engines.cpu.jit import LANES, kernel
from uci_dropout.engines.cpu.layers import (
    CHUNK,
    NARROW,
    mask_stride,
)
from uci_dropout.engines.cpu.randomness import BLOCK_BYTES, draw_masks, new_generator, shuffle_next
from uci_dropout.engines.cpu.relaxation import Relaxation, RelaxedNetwork, new_relaxation
from uci_dropout.engines.cpu.shallow import Shallow, is_shallow, new_shallow
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import collapse, first_lanes, load, store, zeros
from uci_dropout.engines.cpu.workspace import (
    Net,
    aligned,
    new_net,
    new_table,
    take_rows,
)

# Kernels are compiled for the one that they meet.
Algorithm = Shallow | Backpropagation | Relaxation
_MODULES = {Shallow: shallow, Backpropagation: backpropagation, Relaxation: relaxation}
_chunk_loss, _add_chunk_gradient, _finish_gradient = (
    by_class({kind: getattr(module, name) for kind, module in _MODULES.items()})
    for name in ("chunk_loss", "add_chunk_gradient", "finish_gradient")
)


class Batches(NamedTuple):
    table: np.ndarray  # features, then targets
    order: np.ndarray  # this epoch's rows, then zeros for a padded batch to read
    size: int
    penalty: float
    gradient: np.ndarray
    algorithm: Algorithm
    shuffler: np.ndarray
    masker: np.ndarray


def new_batches(fit: FitSpec) -> tuple[Net, Batches]:
    table = new_table(fit.x, fit.y)
    size = min(fit.batch_size, len(table))
    net = new_net(fit.network, fit.starting_weights(), table.shape[1], mask_stride(size))
    return net, Batches(
        table=table,
        order=np.pad(np.arange(len(table), dtype=np.uint32), (0, NARROW)),
        size=size,
        penalty=float(fit.penalty),
        gradient=aligned(len(net.theta)),
        algorithm=_algorithm(fit, net),
        shuffler=new_generator(fit.seed, Stream.BATCHES),
        masker=new_generator(fit.seed, Stream.MASKS),
    )


def _algorithm(fit: FitSpec, net: Net) -> Algorithm:
    if isinstance(fit.network, RelaxedNetwork):
        return new_relaxation(fit, net)
    return new_shallow(fit.network) if is_shallow(fit) else new_backpropagation(fit)


@inline
def _extent(batches: Batches, batch: int) -> tuple[int, int]:
    first = batch * batches.size
    return first, min(batches.size, len(batches.table) - first)


@inline
def draw(net: Net, batches: Batches, batch: int) -> None:
    """Choose the rows and masks of an epoch's batch. Call it for each batch in turn."""
    first, rows = _extent(batches, batch)
    shuffle_next(batches.shuffler, batches.order[: len(batches.table)], first, rows)
    for layer in range(len(net.digits)):
        blocks = (net.sizes[layer] * mask_stride(rows) // 8 + BLOCK_BYTES - 1) // BLOCK_BYTES
        draw_masks(batches.masker, net.digits[layer], net.masks[net.first_blocks[layer] :][:blocks])


@inline
def _start_with_penalty(net: Net, penalty: float, gradient: np.ndarray) -> float:
    """Set the gradient to that of the penalty, and return the penalty."""
    if penalty == 0:
        for i in range(0, len(gradient), LANES):
            store(gradient, 0, i, zeros(1, LANES))
        return 0.0
    squares = zeros(1, LANES)
    for layer in range(len(net.digits)):
        biases = net.bounds[2 * layer + 1]
        for i in range(net.bounds[2 * layer], net.bounds[2 * layer + 2], LANES):
            weights = where(first_lanes(biases - i, LANES), load(net.theta, 0, i, 1, LANES), 0.0)
            squares += weights * weights
            store(gradient, 0, i, weights * (2 * penalty))
    for i in range(net.bounds[2 * len(net.digits)], net.bounds[-1]):  # parameters of no layer
        gradient[i] = 0
    return penalty * collapse(squares)


@inline
def evaluate(net: Net, batches: Batches, batch: int, with_gradient: bool) -> float:
    """The loss on the batch that was last drawn. Its gradient goes to `batches.gradient`."""
    first, batch_rows = _extent(batches, batch)
    loss = _start_with_penalty(net, batches.penalty, batches.gradient)
    for done in range(0, batch_rows, CHUNK):
        rows = min(CHUNK, batch_rows - done)
        take_rows(net, batches.table, batches.order[first + done :], rows)
        loss += _chunk_loss(batches.algorithm, net, rows, batch_rows, done)
        if with_gradient:
            _add_chunk_gradient(batches.algorithm, net, batches.gradient, rows)
    if with_gradient:
        _finish_gradient(batches.algorithm, net, batches.gradient)
    return loss


draw_batch = kernel(draw)


@kernel
def evaluate_cloud(
    net: Net,
    batches: Batches,
    batch: int,
    cloud: np.ndarray,
    losses: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """`evaluate` with each row of `cloud` as theta. `gradients` has as many rows, or none."""
    for particle in range(len(cloud)):
        for i in range(cloud.shape[1]):
            net.theta[i] = cloud[particle, i]
        losses[particle] = evaluate(net, batches, batch, len(gradients) > 0)
        if len(gradients):
            for i in range(cloud.shape[1]):
                gradients[particle, i] = batches.gradient[i]
