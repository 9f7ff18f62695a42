"""The three matrix products of a dense layer, tiled to stay in registers.

Values lie unit by unit, with the rows of the batch along each vector. A layer's inputs end with a
row of ones, which gives the biases their gradient along with the weights'.
"""

from typing import Any

import numpy as np

from uci_dropout.engines.cpu.elementary import sigmoid
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import LANES, REGISTERS
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import (
    first_lanes,
    load,
    load_transposed,
    masked,
    pairs,
    row_sums,
    store,
)
from uci_dropout.engines.cpu.tiling import tiled

NARROW = max(LANES, 8)  # a whole byte of mask; batches are padded to a multiple of this
WIDE = LANES * REGISTERS // 8
# Tiles' widths and heights. A product needs about ten registers of sums to hide their latency.
STRIPS = {WIDE: [1], NARROW: [1]}
PRODUCTS = {WIDE: [6, 2, 1], NARROW: [10, 1] if NARROW < WIDE else [6, 2, 1]}
CHUNK = 128  # rows that pass through the network together, so that they stay in cache


@inline
def padded(rows: int) -> int:
    return (rows + NARROW - 1) // NARROW * NARROW


@inline
def mask_stride(rows: int) -> int:
    """The bits drawn for each unit. It does not follow the vectors' width, so neither do masks."""
    return (rows + 15) // 16 * 16


@inline
def add_products(
    total: Any, weights: np.ndarray, unit: int, values: np.ndarray, row: int, first: int, stop: int
) -> Any:
    for k in range(first, stop):
        total += load(weights, unit, k, total.rows, 1) * load(values, k, row, 1, total.columns)
    return total


@inline
def _biases(zero: Any, weights: np.ndarray, unit: int) -> Any:
    return where(zero < 1, load(weights, unit, weights.shape[1] - 1, zero.rows, 1), zero)


@inline
def weighted_sums(zero: Any, weights: np.ndarray, unit: int, inputs: np.ndarray, row: int) -> Any:
    biases = _biases(zero, weights, unit)
    return add_products(biases, weights, unit, inputs, row, np.intp(0), weights.shape[1] - 1)


@inline
def _drop(tile: Any, unit: int, row: int, keep: np.ndarray, scale: float) -> Any:
    return masked(keep, unit, row >> 3, tile * scale)


@tiled(STRIPS)
def drop_inputs(zero: Any, unit: int, row: int, args: Any) -> None:
    features, keep, scale, inputs = args
    tile = load(features, unit, row, zero.rows, zero.columns)
    store(inputs, unit, row, _drop(tile, unit, row, keep, scale))


@tiled(PRODUCTS)
def forward(zero: Any, unit: int, row: int, args: Any) -> None:
    """One layer. A ReLU and the dropout that follows it are cheap enough to do on the way.

    It adds the inputs from `first` to `stop`, so a large layer can go in parts that stay in cache.
    """
    weights, inputs, first, stop, is_relu, keep, scale, outputs = args
    if first == 0:
        total = _biases(zero, weights, unit)
    else:
        total = load(outputs, unit, row, zero.rows, zero.columns)
    total = add_products(total, weights, unit, inputs, row, first, stop)
    if is_relu:
        total = _drop(max(total, 0.0), unit, row, keep, scale)
    store(outputs, unit, row, total)


@tiled({WIDE: [2, 1], NARROW: [1]})  # two units at once hide the latency of exp
def activate(zero: Any, unit: int, row: int, args: Any) -> None:
    """SiLU or a step, then dropout, in place. Keeps the derivative of both for `backward`."""
    is_silu, has_dropout, keep, scale, values, derivatives = args
    z = load(values, unit, row, zero.rows, zero.columns)
    if is_silu:
        gate = sigmoid(z)
        value = z * gate
        derivative = gate + value * (1 - gate)
    else:
        value, derivative = where(z > 0, zero + 1, zero), zero
    if has_dropout:
        value = _drop(value, unit, row, keep, scale)
        derivative = _drop(derivative, unit, row, keep, scale)
    store(values, unit, row, value)
    store(derivatives, unit, row, derivative)


@tiled(PRODUCTS)
def backward(zero: Any, unit: int, row: int, args: Any) -> None:
    """Overwrite a layer's inputs with the loss's slope at the sums that made them."""
    weights, slopes, is_relu, scale, derivatives, inputs = args
    total = load(weights, unit, 0, zero.rows, 1) * load(slopes, 0, row, 1, zero.columns)
    total = add_products(total, weights, unit, slopes, row, 1, weights.shape[1])
    if is_relu:
        total = where(load(inputs, unit, row, zero.rows, zero.columns) > 0, total * scale, 0.0)
    else:
        total *= load(derivatives, unit, row, zero.rows, zero.columns)
    store(inputs, unit, row, total)


@tiled(dict.fromkeys([4, 2, 1], (5, 2, 1) if REGISTERS == 32 else (3, 1)))
def add_gradient(zero: Any, source: int, unit: int, args: Any) -> None:
    inputs, slopes, rows, gradient = args
    total = pairs(
        load(inputs, source, 0, zero.rows, LANES), load(slopes, unit, 0, zero.columns, LANES)
    )
    for row in range(LANES, rows, LANES):
        left = load(inputs, source, row, zero.rows, LANES)
        total += pairs(left, load(slopes, unit, row, zero.columns, LANES))
    so_far = load(gradient, source, unit, zero.rows, zero.columns)
    store(gradient, source, unit, so_far + row_sums(total, zero.columns))


@tiled({NARROW: [4]})
def transpose(zero: Any, column: int, row: int, args: Any) -> None:
    """`columns[:, i] = table[order[i]]`, or with no order `table[i]`."""
    table, order, columns = args
    store(columns, column, row, load_transposed(table, order, row, column, zero.columns))


@tiled(PRODUCTS)
def add_wide_gradient(zero: Any, source: int, unit: int, args: Any) -> None:
    """`add_gradient` without its horizontal sums: the units run along each vector instead.

    `by_row` has the slopes of some units, after the `skipped` ones. The last units overhang, and
    leave what lies there as it is.
    """
    inputs, by_row, rows, gradient, skipped = args
    total = add_products(zero, inputs, source, by_row, unit, 0, rows)
    unit += skipped
    total = where(first_lanes(gradient.shape[1] - unit, zero.columns), total, 0.0)
    store(gradient, source, unit, load(gradient, source, unit, zero.rows, zero.columns) + total)
