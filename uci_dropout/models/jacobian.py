"""How a network's one output changes with each of its weights, row by row, in float64."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from uci_dropout.engines.network import Network

CELLS_AT_ONCE = 2**20


def jacobians(
    network: Network, weights: np.ndarray, x: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Block by block: the outputs, and their rows x weights derivatives."""
    rows = max(256, CELLS_AT_ONCE // network.size)
    for first in range(0, len(x), rows):
        yield _jacobian(network, weights.astype(float), x[first : first + rows].astype(float))


def _jacobian(
    network: Network, weights: np.ndarray, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    tensors = network.tensors(weights)
    layers = list(zip(tensors[::2], tensors[1::2], strict=True))
    inputs, derivatives = [x], []
    for matrix, biases in layers[:-1]:
        z = inputs[-1] @ matrix + biases
        gate = expit(z) if network.activation == "silu" else z > 0
        inputs.append(z * gate)
        derivatives.append(gate + inputs[-1] * (1 - gate))
    jacobian, slopes = np.empty((len(x), network.size)), np.ones((len(x), 1))
    into = network.tensors(jacobian)
    for layer in reversed(range(len(layers))):
        np.multiply(inputs[layer][:, :, None], slopes[:, None], out=into[2 * layer])
        into[2 * layer + 1][:] = slopes
        if layer:
            slopes = slopes @ layers[layer][0].T * derivatives[layer - 1]
    return inputs[-1] @ layers[-1][0][:, 0] + layers[-1][1], jacobian
