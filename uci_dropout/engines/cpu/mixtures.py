"""The components of an ensemble of mixture-density networks, from one call of one kernel.

Its members have only a few passes each, so every pass becomes a plain network, with its masks
multiplied into its weights. The kernel runs down one list of all their layers.
"""

import threading
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from uci_dropout.engines.contract import MixtureMember
from uci_dropout.engines.cpu.elementary import sigmoid
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import LANES, Fields, kernel
from uci_dropout.engines.cpu.layers import (
    NARROW,
    PRODUCTS,
    WIDE,
    add_products,
    padded,
    transpose,
    weighted_sums,
)
from uci_dropout.engines.cpu.losses import positive
from uci_dropout.engines.cpu.sampling import draw_keep
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import as_matrix, load, store, zeros
from uci_dropout.engines.cpu.tiling import tiled
from uci_dropout.engines.cpu.workspace import RELU, SILU, aligned
from uci_dropout.engines.network import ACTIVATIONS

ROWS = 64  # that go through together
BLOCK_ROWS = 512  # of one call: its components stay in cache while they are used
LINEAR = -1  # in place of an activation


class Layer(NamedTuple):
    first_weight: int  # in `Plan.theta`
    fan_in: int
    units: int
    source: int  # the first row of its inputs in `Plan.values`
    target: int  # and of its units
    activation: int  # LINEAR ends a pass


class Plan(NamedTuple):
    theta: np.ndarray
    layers: np.ndarray  # a `Layer` in each row
    noises: np.ndarray  # of each pass
    shares: np.ndarray  # of each pass in the whole mixture
    floor: float
    values: np.ndarray  # the views' columns, and then room for three layers, by ROWS or by one
    components: np.ndarray  # their means, scales and weights, by ROWS


class FusedMixtures(threading.local):
    """Each thread that calls it gets a workspace of its own."""

    def __init__(self, members: Sequence[MixtureMember], floor: float) -> None:
        self._count = sum(each.passes * each.network.sizes[-1] // 3 for each in members)
        self._plan = tuple(_plan(members, floor, self._count))

    def __call__(self, views: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        for first in range(0, len(views[0]), BLOCK_ROWS):
            table = np.concatenate([each[first : first + BLOCK_ROWS] for each in views], axis=1)
            parts = np.empty((3, padded(len(table)), padded(self._count)), np.float32)
            _mix_block(self._plan, table, parts)
            yield parts[:, : len(table), : self._count]


def _plan(members: Sequence[MixtureMember], floor: float, components: int) -> Plan:
    widths = {each.view: each.network.sizes[0] for each in members}
    starts = [0, *accumulate(widths[each] for each in sorted(widths))]
    # Padded, since the tiles of a lone row overhang its units.
    widest = padded(max(max(each.network.sizes[1:]) for each in members))
    rooms = [starts[-1] + i * widest for i in range(4)]
    layers, matrices, size = [], [], 0
    for member in members:
        last = len(member.network.sizes) - 2
        # The first layer has a room of its own, since passes may share it. The others alternate.
        places = [starts[member.view], rooms[0], *(rooms[1 + i % 2] for i in range(last))]
        for depth, matrix in _masked_layers(member):
            activation = LINEAR if depth == last else ACTIVATIONS.index(member.network.activation)
            fan_in, units = member.network.sizes[depth : depth + 2]
            layers.append(Layer(size, fan_in, units, places[depth], places[depth + 1], activation))
            matrices.append(matrix.ravel())
            size += matrix.size
    passes = np.array([each.passes for each in members])
    return Plan(
        theta=np.concatenate([*matrices, np.zeros(NARROW)], dtype=np.float32),  # tiles overhang
        layers=np.array(layers),
        noises=np.repeat([each.noise for each in members], passes).astype(np.float32),
        shares=np.repeat(1 / passes / len(members), passes).astype(np.float32),
        floor=float(floor),
        values=aligned(rooms[-1], ROWS),
        components=aligned(3, padded(components), ROWS),
    )


def _masked_layers(member: MixtureMember) -> Iterator[tuple[int, np.ndarray]]:
    """Pass after pass, each layer's depth and matrix. With no input dropout, the first is once."""
    network = member.network
    matrices = network.matrices(member.weights)
    keep = draw_keep(network, member.passes, member.seed) if any(network.dropouts) else []
    for turn in range(member.passes):
        for depth, (matrix, rate) in enumerate(zip(matrices, network.dropouts, strict=True)):
            if rate:
                masked = matrix.copy()
                masked[:-1] *= keep[depth][turn, :, None] * np.float32(1 / (1 - rate))
                yield depth, masked
            elif depth or not turn:
                yield depth, matrix


@kernel
def _mix_block(fields: Fields, table: np.ndarray, parts: np.ndarray) -> None:
    plan = Plan(*fields)
    for first in range(0, len(table), ROWS):
        rows, turn = min(ROWS, len(table) - first), 0
        stride = ROWS if rows > 1 else 1
        values = as_matrix(plan.values, 0, len(plan.values), stride)
        for column in range(table.shape[1]):
            for row in range(rows):
                values[column, row] = table[first + row, column]
        for i in range(len(plan.layers)):
            layer = _layer(plan.layers, i)
            matrix = as_matrix(plan.theta, layer.first_weight, layer.fan_in + 1, layer.units)
            inputs = as_matrix(values, layer.source * stride, layer.fan_in, stride)
            outputs = as_matrix(values, layer.target * stride, layer.units, stride)
            _run_layer(matrix, inputs, layer.activation, outputs, rows)
            if layer.activation == LINEAR:
                _add_components(plan, outputs, rows, turn)
                turn += 1
        for part in range(3):
            args = plan.components[part], None, parts[part, first:]
            transpose(padded(rows), parts.shape[2], args)


@inline
def _run_layer(
    matrix: np.ndarray, inputs: np.ndarray, activation: int, outputs: np.ndarray, rows: int
) -> None:
    """Rows lie along the vectors, but a lone row's units do. The sums are the same to the bit."""
    if rows > 1:
        height, width, laid_out = len(outputs), padded(rows), outputs
        _multiply(height, width, (matrix.T, inputs, activation == RELU, laid_out))
    else:
        height, width, laid_out = 1, padded(len(outputs)), as_matrix(outputs, 0, 1, len(outputs))
        _multiply_row(height, width, (matrix, inputs.T, activation == RELU, laid_out))
    if activation not in (RELU, LINEAR):
        _activate(height, width, (activation == SILU, laid_out))


@inline
def _layer(layers: np.ndarray, i: int) -> Layer:
    return Layer(layers[i, 0], layers[i, 1], layers[i, 2], layers[i, 3], layers[i, 4], layers[i, 5])


@tiled(PRODUCTS)
def _multiply(zero: Any, unit: int, row: int, args: Any) -> None:
    weights, inputs, is_relu, outputs = args
    total = weighted_sums(zero, weights, unit, inputs, row)
    store(outputs, unit, row, max(total, 0.0) if is_relu else total)


@tiled({8 * LANES: [1], 4 * LANES: [1], 2 * LANES: [1], NARROW: [1]})
def _multiply_row(zero: Any, row: int, unit: int, args: Any) -> None:
    matrix, inputs, is_relu, outputs = args
    biases = load(matrix, len(matrix) - 1, unit, 1, zero.columns)
    total = add_products(biases, inputs, row, matrix, unit, 0, len(matrix) - 1)
    store(outputs, row, unit, max(total, 0.0) if is_relu else total)


@tiled({WIDE: [2, 1], NARROW: [4, 1]})
def _activate(zero: Any, unit: int, row: int, args: Any) -> None:
    is_silu, values = args
    z = load(values, unit, row, zero.rows, zero.columns)
    store(values, unit, row, z * sigmoid(z) if is_silu else where(z > 0, zero + 1, zero))


@inline
def _add_components(plan: Plan, outputs: np.ndarray, rows: int, turn: int) -> None:
    """From one pass's outputs. `likelihoods.mixture_parts` is the definition."""
    count = len(outputs) // 3
    means, scales, weights = plan.components[0], plan.components[1], plan.components[2]
    for row in range(0, rows, LANES):
        mass = zeros(1, LANES)
        for k in range(count):
            scale = plan.floor + positive(load(outputs, count + k, row, 1, LANES))
            weight = positive(load(outputs, 2 * count + k, row, 1, LANES))
            store(means, turn * count + k, row, load(outputs, k, row, 1, LANES))
            store(scales, turn * count + k, row, max(plan.noises[turn] * scale, plan.floor))
            store(weights, turn * count + k, row, weight)
            mass += weight
        factor = plan.shares[turn] / mass
        for k in range(turn * count, (turn + 1) * count):
            store(weights, k, row, factor * load(weights, k, row, 1, LANES))
