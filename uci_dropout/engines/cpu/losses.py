"""Each returns a chunk's loss, and replaces its outputs by the loss's slope: 0 in the padding."""

import math
from typing import Any

import numpy as np

from uci_dropout.engines.cpu.elementary import exp, log
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import LANES
from uci_dropout.engines.cpu.layers import padded
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import collapse, first_lanes, load, store, zeros
from uci_dropout.engines.likelihoods import LOG_LIMIT


@inline
def squared_error(outputs: np.ndarray, targets: np.ndarray, rows: int, share: float) -> float:
    squares = zeros(1, LANES)
    for output in range(len(outputs)):
        for row in range(0, padded(rows), LANES):
            error = load(outputs, output, row, 1, LANES) - load(targets, output, row, 1, LANES)
            error = where(first_lanes(rows - row, LANES), error, 0.0)
            squares += error * error
            store(outputs, output, row, error * (2 * share))
    return share * collapse(squares)


@inline
def positive(output: Any) -> Any:
    """A scale or a weight, from the output that is its logarithm."""
    return exp(min(max(output, -LOG_LIMIT), LOG_LIMIT))


@inline
def _exponentiate(logs: np.ndarray, k: int, row: int) -> Any:
    """Replaces a logarithm by its exponential: negated if it was clipped, and so has no slope."""
    raw = load(logs, k, row, 1, LANES)
    value = positive(raw)
    store(logs, k, row, where(abs(raw) < LOG_LIMIT, value, -value))
    return value


@inline
def _component(outputs: np.ndarray, k: int, row: int, floor: float) -> Any:
    """After `_exponentiate`: component k's weight before normalising, and its scale."""
    count = len(outputs) // 3
    weight = abs(load(outputs, 2 * count + k, row, 1, LANES))
    return weight, floor + abs(load(outputs, count + k, row, 1, LANES))


@inline
def _store_if_unclipped(positives: np.ndarray, k: int, row: int, slope: Any) -> None:
    store(positives, k, row, where(load(positives, k, row, 1, LANES) > 0, slope, 0.0))


@inline
def mixture_loss(
    outputs: np.ndarray,
    targets: np.ndarray,
    rows: int,
    share: float,
    floor: float,
    weighted: bool,
    densities: np.ndarray,  # room for each component's
) -> float:
    """`likelihoods.mixture_parts` and `torch.losses.mixture_loss` are the definition."""
    count = len(outputs) // 3
    means, scales, logits = outputs, outputs[count:], outputs[2 * count :]
    total = zeros(1, LANES)
    for row in range(0, padded(rows), LANES):
        y = load(targets, 0, row, 1, LANES)
        mass, spread, closest = zeros(1, LANES), zeros(1, LANES), zeros(1, LANES) + math.inf
        for k in range(count):
            weight, scale = _exponentiate(logits, k, row), floor + _exponentiate(scales, k, row)
            z = (y - load(means, k, row, 1, LANES)) / scale
            store(means, k, row, z)
            mass, spread, closest = mass + weight, spread + weight * scale, min(closest, abs(z))

        density = zeros(1, LANES)  # times exp(closest^2 / 2), so that it cannot underflow
        for k in range(count):
            (weight, scale), z = _component(outputs, k, row, floor), load(means, k, row, 1, LANES)
            # Factored, since a fused multiply-add would not cancel two large, equal squares.
            own = weight / scale * exp(0.5 * (closest - z) * (closest + z))
            store(densities, k, 0, own)
            density += own

        row_weight = min(spread / mass, 1.0) if weighted else zeros(1, LANES) + 1
        row_weight = where(first_lanes(rows - row, LANES), row_weight * share, 0.0)
        nll = 0.5 * (closest * closest + math.log(2 * math.pi)) - log(density / mass)
        total += row_weight * nll
        for k in range(count):
            (weight, scale), z = _component(outputs, k, row, floor), load(means, k, row, 1, LANES)
            responsibility = load(densities, k, 0, 1, LANES) / density
            responsibility = row_weight * where(responsibility < 1e-12, 0.0, responsibility)
            store(means, k, row, -responsibility * z / scale)
            _store_if_unclipped(scales, k, row, responsibility * (1 - z * z) * (1 - floor / scale))
            _store_if_unclipped(logits, k, row, row_weight * weight / mass - responsibility)
    return collapse(total)
