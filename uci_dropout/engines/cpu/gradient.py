"""One batch: its rows and masks, then its loss and gradient."""

import math
from typing import NamedTuple

import numpy as np

from uci_dropout._base.seeds import Stream
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu.jit import LANES, inline, kernel
from uci_dropout.engines.cpu.layers import (
    CHUNK,
    NARROW,
    add_gradient,
    add_wide_gradient,
    backward,
    mask_stride,
    padded,
)
from uci_dropout.engines.cpu.losses import mixture_loss, squared_error
from uci_dropout.engines.cpu.randomness import BLOCK_BYTES, draw_masks, new_generator, shuffle_next
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import collapse, first_lanes, load, store, zeros
from uci_dropout.engines.cpu.workspace import (
    RELU,
    Net,
    aligned,
    layer_derivatives,
    layer_inputs,
    layer_matrix,
    new_net,
    new_table,
    run_layers,
    take_rows,
)
from uci_dropout.engines.likelihoods import MixtureDensity


class Batches(NamedTuple):
    table: np.ndarray  # features, then targets
    order: np.ndarray  # this epoch's rows, then zeros for a padded batch to read
    size: int
    penalty: float
    scale_floor: float  # NaN for squared error
    weigh_by_scale: bool
    gradient: np.ndarray
    by_row: np.ndarray  # room for a layer's slopes, transposed
    shuffler: np.ndarray
    masker: np.ndarray


def new_batches(fit: FitSpec) -> tuple[Net, Batches]:
    table = new_table(fit.x, fit.y)
    size = min(fit.batch_size, len(table))
    net = new_net(fit.network, fit.starting_weights(), table.shape[1], mask_stride(size))
    mixture = fit.likelihood if isinstance(fit.likelihood, MixtureDensity) else None
    return net, Batches(
        table=table,
        order=np.pad(np.arange(len(table), dtype=np.uint32), (0, NARROW)),
        size=size,
        penalty=float(fit.penalty),
        scale_floor=float(mixture.floor) if mixture else math.nan,
        weigh_by_scale=bool(mixture and mixture.weigh_by_scale),
        gradient=aligned(len(net.theta)),
        by_row=aligned(min(size, CHUNK), padded(max(fit.network.sizes[1:]))),
        shuffler=new_generator(fit.seed, Stream.BATCHES),
        masker=new_generator(fit.seed, Stream.MASKS),
    )


@inline
def _extent(batches: Batches, batch: int) -> tuple[int, int]:
    first = batch * batches.size
    return first, min(batches.size, len(batches.table) - first)


@kernel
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
    theta, slopes = net.theta[None, :], gradient[None, :]
    squares = zeros(1, LANES)
    for layer in range(len(net.digits)):
        biases = net.bounds[2 * layer + 1]
        for i in range(net.bounds[2 * layer], net.bounds[2 * layer + 2], LANES):
            weights = where(first_lanes(biases - i, LANES), load(theta, 0, i, 1, LANES), 0.0)
            squares += weights * weights
            store(slopes, 0, i, weights * (2 * penalty))
    return penalty * collapse(squares)


@kernel
def evaluate(net: Net, batches: Batches, batch: int, with_gradient: bool) -> float:
    """The loss on the batch that was last drawn. Its gradient goes to `batches.gradient`."""
    first, batch_rows = _extent(batches, batch)
    layers = len(net.digits)
    outputs, targets = layer_inputs(net, layers)[:-1], net.columns[net.sizes[0] :]
    loss = _start_with_penalty(net, batches.penalty, batches.gradient)
    for done in range(0, batch_rows, CHUNK):
        rows = min(CHUNK, batch_rows - done)
        take_rows(net, batches.table, batches.order[first + done :], rows)
        run_layers(net, layers, padded(rows), mask_stride(batch_rows), done)
        if math.isnan(batches.scale_floor):
            loss += squared_error(outputs, targets, rows, 1 / (batch_rows * len(outputs)))
        else:
            floor, weighted = batches.scale_floor, batches.weigh_by_scale
            loss += mixture_loss(outputs, targets, rows, 1 / batch_rows, floor, weighted)
        if with_gradient:
            _propagate_back(net, batches.gradient, batches.by_row, rows)
    return loss


@inline
def _propagate_back(net: Net, gradient: np.ndarray, by_row: np.ndarray, rows: int) -> None:
    for layer in range(len(net.digits) - 1, -1, -1):
        inputs, slopes = layer_inputs(net, layer), layer_inputs(net, layer + 1)
        into = layer_matrix(net, gradient, layer)
        if min(into.shape) > 4 * len(by_row):
            add_wide_gradient(inputs, slopes, rows, into, by_row)
        else:
            add_gradient(len(inputs), into.shape[1], (inputs, slopes, padded(rows), into))
        if layer > 0:
            weights = layer_matrix(net, net.theta, layer)
            derivatives = layer_derivatives(net, layer)
            args = weights, slopes, net.activation == RELU, net.scales[layer], derivatives, inputs
            backward(net.sizes[layer], padded(rows), args)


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
