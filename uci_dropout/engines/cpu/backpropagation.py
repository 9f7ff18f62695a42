"""The gradient of any network, layer by layer from its outputs back to its features."""

import math
from typing import NamedTuple

import numpy as np

from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import LANES
from uci_dropout.engines.cpu.layers import (
    CHUNK,
    add_gradient,
    add_wide_gradient,
    backward,
    padded,
    transpose,
)
from uci_dropout.engines.cpu.losses import mixture_loss, squared_error
from uci_dropout.engines.cpu.tiles import as_matrix
from uci_dropout.engines.cpu.workspace import (
    RELU,
    Net,
    aligned,
    layer_derivatives,
    layer_inputs,
    layer_matrix,
    run_layers,
)
from uci_dropout.engines.likelihoods import MixtureDensity

UNITS_AT_ONCE = 64  # whose transposed slopes stay in cache


class Backpropagation(NamedTuple):
    scale_floor: float  # NaN for squared error
    weigh_by_scale: bool
    by_row: np.ndarray  # room for some slopes, transposed, and for the loss to work in


def new_backpropagation(fit: FitSpec) -> Backpropagation:
    mixture = fit.likelihood if isinstance(fit.likelihood, MixtureDensity) else None
    return Backpropagation(
        scale_floor=float(mixture.floor) if mixture else math.nan,
        weigh_by_scale=bool(mixture and mixture.weigh_by_scale),
        by_row=aligned(max(CHUNK * UNITS_AT_ONCE, LANES * fit.network.sizes[-1])),
    )


@inline
def chunk_loss(own: Backpropagation, net: Net, rows: int, batch_rows: int, first_row: int) -> float:
    layers = len(net.digits)
    outputs, targets = layer_inputs(net, layers)[:-1], net.columns[net.sizes[0] :]
    run_layers(net, layers, padded(rows), batch_rows, first_row)
    if math.isnan(own.scale_floor):
        return squared_error(outputs, targets, rows, 1 / (batch_rows * len(outputs)))
    room = as_matrix(own.by_row, 0, len(outputs), LANES)
    return mixture_loss(
        outputs, targets, rows, 1 / batch_rows, own.scale_floor, own.weigh_by_scale, room
    )


@inline
def add_chunk_gradient(own: Backpropagation, net: Net, gradient: np.ndarray, rows: int) -> None:
    for layer in range(len(net.digits) - 1, -1, -1):
        inputs, slopes = layer_inputs(net, layer), layer_inputs(net, layer + 1)
        into = layer_matrix(net, gradient, layer)
        units = into.shape[1]
        # Whichever wastes less: padding the units, or a horizontal sum for each weight.
        if padded(units) * rows <= units * (rows + 4 * LANES):
            for first in range(0, padded(units), UNITS_AT_ONCE):
                count = min(UNITS_AT_ONCE, padded(units) - first)
                by_row = as_matrix(own.by_row, 0, padded(rows), count)
                transpose(padded(rows), count, (slopes[first:], None, by_row))
                add_wide_gradient(len(inputs), count, (inputs, by_row, rows, into, first))
        else:
            add_gradient(len(inputs), units, (inputs, slopes, padded(rows), into))
        if layer > 0:
            weights = layer_matrix(net, net.theta, layer)
            derivatives = layer_derivatives(net, layer)
            args = weights, slopes, net.activation == RELU, net.scales[layer], derivatives, inputs
            backward(net.sizes[layer], padded(rows), args)


@inline
def finish_gradient(own: Backpropagation, net: Net, gradient: np.ndarray) -> None:
    """Each chunk has added its part."""
