"""The memory that one network's kernels work in, and the pass through its layers."""

import math
from typing import NamedTuple

import numpy as np

from uci_dropout.engines.cpu.inlining import inline, view
from uci_dropout.engines.cpu.layers import (
    CHUNK,
    NARROW,
    activate,
    drop_inputs,
    forward,
    mask_stride,
    padded,
    transpose,
)
from uci_dropout.engines.cpu.randomness import BLOCK_BYTES, WORDS, binary_digits
from uci_dropout.engines.cpu.tiles import as_matrix
from uci_dropout.engines.network import ACTIVATIONS, Network

RELU, SILU = ACTIVATIONS.index("relu"), ACTIVATIONS.index("silu")
LINE = 16  # floats in a cache line
CACHED_WEIGHTS = 8000  # a layer with more takes INPUTS_AT_ONCE of its inputs at a time
INPUTS_AT_ONCE = 48


class Net(NamedTuple):
    activation: int
    sizes: np.ndarray
    bounds: np.ndarray  # of each tensor in theta
    theta: np.ndarray
    scales: np.ndarray  # 1 / (1 - dropout), before each layer
    digits: np.ndarray  # of the same rates
    first_units: np.ndarray  # where each layer's inputs start in `units`
    units: np.ndarray  # every layer's inputs and then the outputs, by a chunk's rows
    derivatives: np.ndarray  # laid out like `units`; a ReLU does without
    columns: np.ndarray  # the table's columns, by a chunk's rows
    first_blocks: np.ndarray  # where each layer's masks start in `masks`
    masks: np.ndarray  # for each layer, its inputs x the batch's rows, as bits
    mask_bytes: np.ndarray  # the same memory


def aligned(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + LINE, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


def in_fours(columns: int) -> int:
    return math.ceil(columns / 4) * 4


def new_table(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Side by side, with columns in fours. It is aligned, since its rows are read at random."""
    features, columns = x.shape[1], x.shape[1] + y.shape[1]
    table = aligned(len(x), in_fours(columns))
    table[:, :features], table[:, features:columns] = x, y
    return table


def padded_table(x: np.ndarray) -> np.ndarray:
    """With rows and columns of zeros, to fill whole tiles."""
    rows, columns = x.shape
    table = np.zeros((padded(rows), in_fours(columns)), np.float32)
    table[:rows, :columns] = x
    return table


def new_net(network: Network, weights: np.ndarray, columns: int, mask_bits: int) -> Net:
    """Room for `network` and a table's `columns`, with `mask_bits` bits of mask for each unit."""
    theta = aligned((network.size // LINE + 2) * LINE)  # whole lines, and one for a tile's overhang
    theta[: network.size] = weights
    first_units = np.cumsum([0, *(size + 1 for size in network.sizes)])
    units = aligned(first_units[-1] + NARROW, CHUNK)  # a tile may overhang the outputs
    units[first_units[1:] - 1] = 1
    blocks = [math.ceil(size * mask_bits / 8 / BLOCK_BYTES) for size in network.sizes[:-1]]
    masks = np.zeros((sum(blocks), WORDS), np.uint64)
    return Net(
        activation=ACTIVATIONS.index(network.activation),
        sizes=np.array(network.sizes),
        bounds=np.array(network.bounds),
        theta=theta,
        scales=np.array([*(1 / (1 - rate) for rate in network.dropouts), 1], np.float32),
        digits=np.array([binary_digits(rate) for rate in network.dropouts]),
        first_units=first_units,
        units=units,
        derivatives=aligned(*units.shape),
        columns=aligned(in_fours(columns), CHUNK),
        first_blocks=np.cumsum([0, *blocks]),
        masks=masks,
        mask_bytes=masks.view(np.uint8),
    )


@view
def layer_matrix(net: Net, vector: np.ndarray, layer: int) -> np.ndarray:
    """A layer's weights and biases within `vector`, which is laid out like theta."""
    return as_matrix(vector, net.bounds[2 * layer], net.sizes[layer] + 1, net.sizes[layer + 1])


@view
def layer_inputs(net: Net, layer: int) -> np.ndarray:
    return as_matrix(net.units, net.first_units[layer] * CHUNK, net.sizes[layer] + 1, CHUNK)


@view
def layer_derivatives(net: Net, layer: int) -> np.ndarray:
    return as_matrix(net.derivatives, net.first_units[layer] * CHUNK, net.sizes[layer], CHUNK)


@view
def layer_masks(net: Net, layer: int, rows: int, first_row: int) -> np.ndarray:
    """The masks of a batch of `rows` rows, from `first_row` on."""
    start = net.first_blocks[layer] * BLOCK_BYTES + (first_row >> 3)
    return as_matrix(net.mask_bytes, start, net.sizes[layer], mask_stride(rows) >> 3)


@inline
def take_rows(net: Net, table: np.ndarray, order: np.ndarray | None, rows: int) -> None:
    """Make `table[order[:rows]]` the current chunk. `order` must reach to the padded length."""
    transpose(
        table.shape[1],
        padded(rows),
        (table, order, as_matrix(net.columns, 0, table.shape[1], CHUNK)),
    )


@inline
def drop_features(net: Net, rows: int, mask_rows: int, first_row: int) -> None:
    keep = layer_masks(net, 0, mask_rows, first_row)
    drop_inputs(net.sizes[0], rows, (net.columns, keep, net.scales[0], layer_inputs(net, 0)))


@inline
def run_layers(net: Net, layers: int, rows: int, mask_rows: int, first_row: int) -> None:
    """Pass the current chunk, which starts at `first_row` of its batch, through `layers` layers."""
    drop_features(net, rows, mask_rows, first_row)
    for layer in range(layers):
        run_layer(net, layer, rows, mask_rows, first_row)


@inline
def run_layer(net: Net, layer: int, rows: int, mask_rows: int, first_row: int) -> None:
    multiply_layer(net, layer, rows, mask_rows, first_row)
    if net.activation != RELU and layer + 2 < len(net.sizes):
        activate_layer(net, layer, rows, mask_rows, first_row)


@inline
def multiply_layer(net: Net, layer: int, rows: int, mask_rows: int, first_row: int) -> None:
    """All of a layer, unless its activation is another than ReLU."""
    weights, fan_in = layer_matrix(net, net.theta, layer).T, net.sizes[layer]
    inputs, outputs = layer_inputs(net, layer), layer_inputs(net, layer + 1)
    keep, scale = layer_masks(net, layer + 1, mask_rows, first_row), net.scales[layer + 1]
    is_relu = net.activation == RELU and layer + 2 < len(net.sizes)
    part = fan_in if weights.size < CACHED_WEIGHTS else INPUTS_AT_ONCE
    for first in range(0, fan_in, part):
        stop = min(first + part, fan_in)
        args = weights, inputs, first, stop, is_relu and stop == fan_in, keep, scale, outputs
        forward(len(weights), rows, args)


@inline
def activate_layer(net: Net, layer: int, rows: int, mask_rows: int, first_row: int) -> None:
    keep, scale = layer_masks(net, layer + 1, mask_rows, first_row), net.scales[layer + 1]
    values, derivatives = layer_inputs(net, layer + 1), layer_derivatives(net, layer + 1)
    args = net.activation == SILU, net.digits[layer + 1] != 0, keep, scale, values, derivatives
    activate(len(derivatives), rows, args)
