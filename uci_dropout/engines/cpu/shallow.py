"""The gradient of the benchmark's own kind of network: one layer of ReLUs, and one output.

Call a unit's gate open on a row where the unit is positive and not dropped, and let

    S[i, u] = sum of slope[row] * x[i, row] over the rows where u's gate is open.

With output weights v and dropout's scale c, the gradient of W[i, u] is c v[u] S[i, u], and that of
v[u] is c sum_i W[i, u] S[i, u]. So the pass keeps one bit for each unit and row, and nothing goes
backwards. S needs no multiplications either: four rows have sixteen subsets, whose sums are tabled
once and then looked up for every unit (the method of the Four Russians).
"""

from typing import Any, NamedTuple

import numpy as np

from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu.inlining import inline, view
from uci_dropout.engines.cpu.jit import LANES
from uci_dropout.engines.cpu.layers import (
    CHUNK,
    NARROW,
    PRODUCTS,
    WIDE,
    padded,
    transpose,
    weighted_sums,
)
from uci_dropout.engines.cpu.losses import squared_error
from uci_dropout.engines.cpu.tile_type import relu
from uci_dropout.engines.cpu.tiles import (
    as_matrix,
    collapse,
    load,
    load_indirect,
    load_transposed,
    masked,
    split_rows,
    store,
    store_nonzero,
    zeros,
)
from uci_dropout.engines.cpu.tiling import tiled
from uci_dropout.engines.cpu.workspace import (
    Net,
    aligned,
    drop_features,
    in_fours,
    layer_inputs,
    layer_masks,
    layer_matrix,
)
from uci_dropout.engines.network import Network

WIDTH = 16  # inputs whose subset sums are tabled together
TABLED_ROWS = 64  # their tables fill half of a small first-level cache
LARGE = 20_000  # weights


class Shallow(NamedTuple):
    gates: np.ndarray  # units x a chunk's rows, as bits
    low: np.ndarray  # for each half of those bytes, where its subset's sum lies in a table
    high: np.ndarray
    tables: np.ndarray  # sixteen subset sums for each four rows, by WIDTH inputs
    sums: np.ndarray  # S, as units x inputs; zero between batches
    by_input: np.ndarray  # the same, transposed
    inputs: np.ndarray  # 0, 1, 2, ... and then the last input again, for a tile to overhang


def is_shallow(fit: FitSpec) -> bool:
    """Unless it is so large that short batches do not pay for moving S about."""
    network = fit.network
    is_worthwhile = network.size < LARGE or fit.batch_size >= TABLED_ROWS
    return network.sizes[2:] == (1,) and network.activation == "relu" and is_worthwhile


def new_shallow(network: Network) -> Shallow:
    features, units, _ = network.sizes
    columns, rows = padded(features + 1), padded(units)
    gates, low, high = np.zeros((3, units * CHUNK // 8), np.uint8)
    return Shallow(
        gates=gates,
        low=low,
        high=high,
        tables=aligned(TABLED_ROWS * 4 * WIDTH),
        sums=aligned(rows, columns),
        by_input=aligned(in_fours(features + 1), rows),
        inputs=np.arange(columns, dtype=np.uint32).clip(max=features),
    )


@view
def _by_unit(vector: np.ndarray) -> np.ndarray:
    """With a stride that the compiler knows, which frees registers."""
    return as_matrix(vector, 0, len(vector) // (CHUNK // 8), CHUNK // 8)


@inline
def chunk_loss(own: Shallow, net: Net, rows: int, batch_rows: int, first_row: int) -> float:
    drop_features(net, padded(rows), batch_rows, first_row)
    inputs, outputs = layer_inputs(net, 0), layer_inputs(net, 2)[:1]
    weights, head = layer_matrix(net, net.theta, 0).T, net.theta[net.bounds[2] :]
    units, keep = len(weights), layer_masks(net, 1, batch_rows, first_row)
    for row in range(0, padded(rows), LANES):
        store(outputs, 0, row, zeros(1, LANES))
    _forward(units, padded(rows), (weights, inputs, keep, head, _by_unit(own.gates), outputs))
    for row in range(0, padded(rows), LANES):
        store(outputs, 0, row, load(outputs, 0, row, 1, LANES) * net.scales[1] + head[units])
    return squared_error(outputs, net.columns[net.sizes[0] :], rows, 1 / batch_rows)


@inline
def add_chunk_gradient(own: Shallow, net: Net, gradient: np.ndarray, rows: int) -> None:
    """Adds to S, and to the gradient of the output's bias."""
    inputs, outputs, units = layer_inputs(net, 0), layer_inputs(net, 2), net.sizes[1]
    slopes = zeros(1, LANES)
    for row in range(0, padded(rows), LANES):
        slopes += load(outputs, 0, row, 1, LANES)
    gradient[net.bounds[3]] += collapse(slopes)
    for i in range(len(own.gates)):
        gates = own.gates[i]
        own.low[i], own.high[i] = (gates & 15) * (WIDTH // 2), (gates >> 4) * (WIDTH // 2)
    for start in range(0, rows, TABLED_ROWS):
        count = min(TABLED_ROWS, padded(rows) - start)
        _add_sums(1, own.sums.shape[1], (own, inputs, outputs.T, start, count, units))


@tiled(PRODUCTS | {WIDE: [5, 1]})  # it needs two more registers
def _forward(zero: Any, unit: int, row: int, args: Any) -> None:
    weights, inputs, keep, head, gates, outputs = args
    z = weighted_sums(zero, weights, unit, inputs, row)
    hidden = relu(masked(keep, unit, row >> 3, z))
    store_nonzero(gates, unit, row >> 3, hidden)
    total, values = load(outputs, 0, row, 1, zero.columns), split_rows(hidden)
    for k in range(zero.rows):
        total += head[np.uint64(unit + k)] * values[k]
    store(outputs, 0, row, total)


@tiled({WIDTH: [1], NARROW: [1]})
def _add_sums(zero: Any, _: int, source: int, args: Any) -> None:
    """Add some rows to the part of S that starts at input `source`."""
    own, inputs, slopes, start, rows, units = args
    for row in range(0, rows, 4):
        four = load_transposed(inputs, own.inputs, source, start + row, zero.columns)
        _table_subsets(
            as_matrix(own.tables, 0, 4 * rows, WIDTH),
            4 * row,
            four * load(slopes, start + row, 0, 4, 1),
        )
    low, high = _by_unit(own.low), _by_unit(own.high)
    _look_up(units, rows >> 3, (zero, own.tables, low, high, own.sums, source, start >> 3))


@inline
def _table_subsets(tables: np.ndarray, first: int, rows: Any) -> None:
    """Entry n is the sum of those of four rows whose bits are set in n."""
    a, b, c, d = split_rows(rows)
    low, high = (a, b, a + b), (c, d, c + d)
    for i in range(3):
        store(tables, first + i + 1, 0, low[i])
        store(tables, first + 4 * (i + 1), 0, high[i])
        for j in range(3):
            store(tables, first + 4 * (i + 1) + j + 1, 0, high[i] + low[j])


@tiled({8: [2, 1], 1: [1]})
def _look_up(some: Any, unit: int, first: int, args: Any) -> None:
    """Several units at a time hide the latency of their additions."""
    strip, tables, low, high, sums, source, skipped = args
    total = load(sums, unit, source, some.rows, strip.columns)
    for k in range(some.columns):
        start, byte = 32 * WIDTH * (first + k), skipped + first + k
        first_four = load_indirect(tables, start, low, unit, byte, total)
        total += first_four + load_indirect(tables, start + 16 * WIDTH, high, unit, byte, total)
    store(sums, unit, source, total)


@inline
def finish_gradient(own: Shallow, net: Net, gradient: np.ndarray) -> None:
    """From S to the gradient. The last units overhang, and add zeros there."""
    weights, into = layer_matrix(net, net.theta, 0), layer_matrix(net, gradient, 0)
    head, into_head = net.theta[net.bounds[2] :], gradient[net.bounds[2] :]
    columns, units = own.by_input.shape
    transpose(columns, units, (own.sums, None, own.by_input))
    for unit in range(0, units, LANES):
        factors, total = load(head, 0, unit, 1, LANES) * net.scales[1], zeros(1, LANES)
        for source in range(len(weights)):
            sums = load(own.by_input, source, unit, 1, LANES)
            total += sums * load(weights, source, unit, 1, LANES)
            store(into, source, unit, load(into, source, unit, 1, LANES) + factors * sums)
        store(into_head, 0, unit, load(into_head, 0, unit, 1, LANES) + total * net.scales[1])
    flat = as_matrix(own.sums, 0, 1, own.sums.size)
    for i in range(0, own.sums.size, LANES):
        store(flat, 0, i, zeros(1, LANES))
