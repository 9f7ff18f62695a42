"""The loss and gradient of a network whose dropout is relaxed, so that its rates can be learnt.

Each input of a layer is multiplied by keep / (1 - p), where for a uniform u

    keep = 1 / (1 + (p / (1 - p) * u / (1 - u)) ^ (1 / temperature)).

`methods/concrete_dropout.py` states the loss.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from uci_dropout._base.seeds import Seed, Stream
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import LANES
from uci_dropout.engines.cpu.layers import CHUNK, add_gradient, backward, padded
from uci_dropout.engines.cpu.losses import squared_error
from uci_dropout.engines.cpu.randomness import WORDS, draw_floats, new_generator
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import collapse, load, store, zeros
from uci_dropout.engines.cpu.workspace import (
    RELU,
    Net,
    aligned,
    drop_features,
    layer_derivatives,
    layer_inputs,
    layer_matrix,
    run_layer,
)
from uci_dropout.engines.network import Network
from uci_dropout.portable import Value

TEMPERATURE = 0.1
FIRST_RATE = 0.1


@dataclass(frozen=True)
class RelaxedNetwork(Network):
    """Its last tensor has the logit of each layer's rate, and the log of the noise's precision."""

    weight_cost: float = 0.0
    entropy_cost: float = 0.0

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [*super().shapes, (len(self.sizes),)]

    @property
    def layers(self) -> list[int]:
        return [*self.plain.layers, 0]

    @property
    def plain(self) -> Network:
        return Network(self.sizes, 0.0, 0.0, self.activation)

    def initial_weights(self, seed: Seed) -> np.ndarray:
        logits = [math.log(FIRST_RATE / (1 - FIRST_RATE))] * len(self.dropouts)
        return np.concatenate([self.plain.initial_weights(seed), logits, [0]], dtype=np.float32)


def keep_share(odds: Value) -> Value:
    """Of p / (1 - p) * u / (1 - u). Its tenth power suits the temperature, and needs no exp."""
    fifth = odds * odds * odds * odds * odds
    return 1 / (1 + fifth * fifth)


inline(keep_share)


class Relaxation(NamedTuple):
    weight_cost: float
    entropy_cost: float
    generator: np.ndarray
    words: np.ndarray  # the memory of `uniforms`
    # These are laid out like the units, without the overhang, which depends on the processor.
    uniforms: np.ndarray  # 1 + u
    factors: np.ndarray  # from the slope at a masked input to the slope at the sum that made it
    by_logit: np.ndarray  # each masked input's derivative by its layer's logit
    ones: np.ndarray
    squares: np.ndarray  # the chunk's part of the mean squared error, times the precision


def new_relaxation(fit: FitSpec, net: Net) -> Relaxation:
    network = fit.network
    assert isinstance(network, RelaxedNetwork)
    uniforms, factors, by_logit, ones = aligned(4, net.first_units[-1], CHUNK)
    ones.fill(1)
    return Relaxation(
        *(network.weight_cost, network.entropy_cost, new_generator(fit.seed, Stream.RELAXATION)),
        uniforms.view(np.uint64).reshape(-1, WORDS),
        *(uniforms, factors, by_logit, ones, np.zeros(1)),
    )


@inline
def _rate(net: Net, layer: int) -> float:
    return 1 / (1 + math.exp(-net.theta[net.bounds[-2] + layer]))


@inline
def _squares(net: Net, layer: int) -> float:
    total = 0.0
    for i in range(net.bounds[2 * layer], net.bounds[2 * layer + 1]):
        total += net.theta[i] * net.theta[i]
    return total


@inline
def _mask(own: Relaxation, net: Net, layer: int, rows: int) -> None:
    p, first, derivatives = _rate(net, layer), net.first_units[layer], layer_derivatives(net, layer)
    for unit in range(net.sizes[layer]):
        place = first + unit
        for row in range(0, rows, LANES):
            u = load(own.uniforms, place, row, 1, LANES) - 1
            odds = min(max(p / (1 - p) * u / (1 - u), 0.01), 100.0)  # so that nothing is denormal
            keep = keep_share(odds)
            keep = where(keep < 1e-12, 0.0, keep)
            value, mask = load(net.units, place, row, 1, LANES), keep * (1 / (1 - p))
            store(net.units, place, row, value * mask)
            store(own.by_logit, place, row, value * mask * (p - (1 - keep) * (1 / TEMPERATURE)))
            if net.activation == RELU:
                store(own.factors, place, row, where(value > 0, mask, 0.0))
            else:
                store(own.factors, place, row, mask * load(derivatives, unit, row, 1, LANES))


@inline
def chunk_loss(own: Relaxation, net: Net, rows: int, batch_rows: int, first_row: int) -> float:
    layers, log_precision = len(net.digits), net.theta[net.bounds[-1] - 1]
    draw_floats(own.generator, own.words)
    drop_features(net, padded(rows), batch_rows, first_row)
    loss = -log_precision
    for layer in range(layers):
        _mask(own, net, layer, padded(rows))
        run_layer(net, layer, padded(rows), batch_rows, first_row)
        p = _rate(net, layer)
        entropy = -p * math.log(p) - (1 - p) * math.log(1 - p)
        loss += own.weight_cost * _squares(net, layer) / (1 - p)
        loss -= own.entropy_cost * net.sizes[layer] * entropy
    outputs, targets = layer_inputs(net, layers)[:1], net.columns[net.sizes[0] :]
    own.squares[0] = squared_error(outputs, targets, rows, math.exp(log_precision) / batch_rows)
    return own.squares[0] + loss * rows / batch_rows


@inline
def _unmask(own: Relaxation, net: Net, layer: int, rows: int) -> Any:
    """Turn the slopes at a layer's masked inputs into those at the sums. Returns its logit's."""
    total = zeros(1, LANES)
    for place in range(net.first_units[layer], net.first_units[layer] + net.sizes[layer]):
        for row in range(0, rows, LANES):
            slope = load(net.units, place, row, 1, LANES)
            total += slope * load(own.by_logit, place, row, 1, LANES)
            store(net.units, place, row, slope * load(own.factors, place, row, 1, LANES))
    return collapse(total)


@inline
def add_chunk_gradient(own: Relaxation, net: Net, gradient: np.ndarray, rows: int) -> None:
    gradient[net.bounds[-1] - 1] += own.squares[0]
    for layer in range(len(net.digits) - 1, -1, -1):
        inputs, slopes = layer_inputs(net, layer), layer_inputs(net, layer + 1)
        weights, into = layer_matrix(net, net.theta, layer), layer_matrix(net, gradient, layer)
        add_gradient(len(inputs), into.shape[1], (inputs, slopes, padded(rows), into))
        args = weights, slopes, np.bool_(False), net.scales[layer], own.ones, inputs
        backward(net.sizes[layer], padded(rows), args)
        gradient[net.bounds[-2] + layer] += _unmask(own, net, layer, padded(rows))


@inline
def finish_gradient(own: Relaxation, net: Net, gradient: np.ndarray) -> None:
    gradient[net.bounds[-1] - 1] -= 1
    for layer in range(len(net.digits)):
        p, logit = _rate(net, layer), net.bounds[-2] + layer
        for i in range(net.bounds[2 * layer], net.bounds[2 * layer + 1]):
            gradient[i] += 2 * own.weight_cost / (1 - p) * net.theta[i]
        gradient[logit] += own.weight_cost * _squares(net, layer) * p / (1 - p)
        gradient[logit] += own.entropy_cost * net.sizes[layer] * net.theta[logit] * p * (1 - p)
