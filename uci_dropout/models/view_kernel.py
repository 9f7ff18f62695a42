"""The compiled loop that makes a view's inputs. It treats every row alike, to the last bit."""

import math
from typing import Any, NamedTuple

import numpy as np

from uci_dropout.engines.cpu.elementary import log
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import LANES, Fields, compiling, kernel
from uci_dropout.engines.cpu.layers import add_products
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import load, store
from uci_dropout.engines.cpu.tiling import tiled

ROWS = 64  # that go through together, along the vectors


class Recipe(NamedTuple):
    """The *basis* is the softened columns, the softened directions and then the ramps."""

    soft_limit: float
    centre: np.ndarray
    spread: np.ndarray
    whitening: np.ndarray  # columns x directions
    bins: np.ndarray  # a row for each ramp: its column, its lower edge and its upper edge
    kept: np.ndarray  # the parts of the basis that are inputs
    scales: np.ndarray  # of those
    projection: np.ndarray  # further inputs x the basis
    offsets: np.ndarray  # of those


def prepared(recipe: Recipe) -> Recipe:
    """Ready for the kernel, which is compiled for one set of types and trusts the sizes."""
    types = [float] * 4 + [np.intp] + [np.float32] * 3
    arrays = (np.array(each, kind, order="C") for each, kind in zip(recipe[1:], types, strict=True))
    recipe = Recipe(float(recipe.soft_limit), *arrays)
    columns, directions = recipe.whitening.shape
    basis = columns + directions + len(recipe.bins)
    agreements = (
        recipe.centre.shape == recipe.spread.shape == (columns,),
        recipe.bins.shape[1:] == (3,) and np.isin(recipe.bins[:, 0], range(columns)).all(),
        recipe.kept.shape == recipe.scales.shape and np.isin(recipe.kept, range(basis)).all(),
        recipe.kept.ndim == recipe.offsets.ndim == 1,
        recipe.projection.shape == (*recipe.offsets.shape, basis),
    )
    if not all(agreements):
        raise ValueError("a view's sizes disagree")
    with compiling():
        fill(recipe, np.empty((0, columns)), np.empty((0, 0), np.float32))
    return recipe


def fill(recipe: Recipe, x: np.ndarray, inputs: np.ndarray) -> None:
    """Write what a network sees of the rows of `x` into `inputs`."""
    if x.shape[1] != len(recipe.centre):
        raise ValueError("a view's sizes disagree")
    width = ROWS if len(x) > LANES else LANES
    # Each has a last row to add up in.
    z = np.zeros((x.shape[1] + 1, width))
    basis = np.zeros((recipe.projection.shape[1] + 1, width), np.float32)
    _fill(tuple(recipe), np.array(x, float, order="C"), z, basis, inputs)


@kernel
def _fill(
    fields: Fields, x: np.ndarray, z: np.ndarray, basis: np.ndarray, inputs: np.ndarray
) -> None:
    recipe = Recipe(*fields)
    linear = len(recipe.whitening) + recipe.whitening.shape[1]
    for first in range(0, len(x), ROWS):
        rows = min(ROWS, len(x) - first)
        _standardise(recipe, x[first:], rows, z, basis)
        _whiten(recipe.whitening, z, rows, basis[len(recipe.whitening) :])
        for i in range(linear):
            for row in range(0, rows, LANES):
                store(basis, i, row, _softened(load(basis, i, row, 1, LANES), recipe.soft_limit))
        _ramp(recipe.bins, z, rows, basis[linear:])
        _select(recipe, basis, rows, inputs[first:])


@inline
def _standardise(
    recipe: Recipe, x: np.ndarray, rows: int, z: np.ndarray, basis: np.ndarray
) -> None:
    """An empty cell counts as its column's centre."""
    for column in range(x.shape[1]):
        centre, factor = recipe.centre[column], 1 / recipe.spread[column]
        for row in range(rows):
            cell = x[row, column]
            basis[column, row] = z[column, row] = 0 if np.isnan(cell) else (cell - centre) * factor


@inline
def _whiten(whitening: np.ndarray, z: np.ndarray, rows: int, directions: np.ndarray) -> None:
    """In float64, since a direction may be a tiny difference of columns."""
    total = z[len(whitening)]
    for direction in range(whitening.shape[1]):
        for row in range(rows):
            total[row] = 0
        for column in range(len(whitening)):
            weight = whitening[column, direction]
            if weight != 0:
                for row in range(rows):
                    total[row] += weight * z[column, row]
        for row in range(rows):
            directions[direction, row] = total[row]


@inline
def _softened(z: Any, limit: float) -> Any:
    """limit * arcsinh(z / limit)."""
    size = min(abs(z) * (1 / limit), 1e18)
    soft = limit * log(size + math.sqrt(size * size + 1))
    return where(z < 0, -soft, soft)


@inline
def _ramp(bins: np.ndarray, z: np.ndarray, rows: int, ramps: np.ndarray) -> None:
    """From -1/2 below each bin to 1/2 above it."""
    for i in range(len(bins)):
        column, low, slope = z[int(bins[i, 0])], bins[i, 1], 1 / (bins[i, 2] - bins[i, 1])
        for row in range(rows):
            ramp = np.float32((column[row] - low) * slope)
            ramps[i, row] = min(max(ramp, np.float32(0)), np.float32(1)) - np.float32(0.5)


@inline
def _select(recipe: Recipe, basis: np.ndarray, rows: int, inputs: np.ndarray) -> None:
    for i in range(len(recipe.kept)):
        part, scale = basis[recipe.kept[i]], recipe.scales[i]
        for row in range(rows):
            inputs[row, i] = scale * part[row]
    for i in range(len(recipe.projection)):
        _project(1, basis.shape[1], (recipe.projection[i], recipe.offsets[i], basis))
        for row in range(rows):
            inputs[row, len(recipe.kept) + i] = basis[-1, row]


@tiled({ROWS: [1], LANES: [1]})
def _project(zero: Any, _: int, row: int, args: Any) -> None:
    weights, offset, basis = args
    total = load(basis, 0, row, 1, zero.columns) * weights[0] + offset
    store(basis, len(weights), row, add_products(total, weights, 0, basis, row, 1, len(weights)))
