"""A network's shape, and how its parameters lie in one flat vector.

Each layer is an (inputs + 1) x outputs matrix, row by row: the weights, then the biases as the
last row. Every engine takes and returns this vector.
"""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from uci_dropout._base.arrays import Array
from uci_dropout._base.seeds import Seed, Stream, generator

ACTIVATIONS = ("relu", "silu", "step")


@dataclass(frozen=True)
class Network:
    """Dense layers, each preceded by dropout."""

    sizes: tuple[int, ...]  # features, units of each hidden layer, outputs
    input_dropout: float
    hidden_dropout: float
    activation: str = "relu"

    @property
    def dropouts(self) -> tuple[float, ...]:
        """The rate before each layer."""
        return (self.input_dropout, *[self.hidden_dropout] * (len(self.sizes) - 2))

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shape of each tensor: a layer's weights, then its biases."""
        return [shape for pair in pairwise(self.sizes) for shape in (pair, pair[1:])]

    @property
    def layers(self) -> list[int]:
        """Which layer each tensor belongs to."""
        return [tensor // 2 for tensor in range(len(self.shapes))]

    @property
    def bounds(self) -> list[int]:
        """Tensor i lies between bounds i and i + 1."""
        return [0, *accumulate(map(math.prod, self.shapes))]

    @property
    def size(self) -> int:
        return self.bounds[-1]

    def tensors(self, theta: Array) -> list[Array]:
        """Views of each tensor in `theta`, which may have leading axes."""
        return [
            theta[..., start:stop].reshape(*theta.shape[:-1], *shape)
            for (start, stop), shape in zip(pairwise(self.bounds), self.shapes, strict=True)
        ]

    def matrices(self, theta: np.ndarray) -> list[np.ndarray]:
        """Views of each layer in `theta`: its weights, with its biases as the last row."""
        return [
            theta[self.bounds[2 * layer] : self.bounds[2 * layer + 2]].reshape(-1, units)
            for layer, units in enumerate(self.sizes[1:])
        ]

    def initial_weights(self, seed: Seed) -> np.ndarray:
        """Glorot-uniform weights and zero biases, as in Keras."""
        random = generator(seed, Stream.WEIGHTS)
        theta = np.zeros(self.size, np.float32)
        for weights in self.tensors(theta)[::2]:
            limit = math.sqrt(6 / sum(weights.shape))
            weights[:] = random.uniform(-limit, limit, weights.shape)
        return theta
