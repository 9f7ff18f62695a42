"""Which way is uphill for each particle.

The interacting directions average a force over all particles j, weighted by a Gaussian kernel:
U_i = (1/N) sum_j K_ij force_ij. Every sum is a matrix product, so memory grows as particles x
dimensions and never as particles^2 x dimensions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Cloud(NamedTuple):
    x: np.ndarray  # particles x dimensions
    values: np.ndarray
    gradients: np.ndarray | None
    best: np.ndarray  # the best position known


@dataclass(frozen=True)
class Forces:
    locality: float = 1.0  # how fast the kernel falls with distance
    attraction: float = 0.0
    repulsion: float = 0.0  # the entropy term
    shaping: float = 0.0  # towards a Gaussian cloud


Direction = Callable[[Cloud, Forces], np.ndarray]


def gradient_descent(cloud: Cloud, forces: Forces) -> np.ndarray:
    """Each particle for itself."""
    assert cloud.gradients is not None
    return cloud.gradients


def gradient(cloud: Cloud, forces: Forces) -> np.ndarray:
    """Smoothed descent, attraction to the mean, repulsion between pairs, and shaping."""
    centred = cloud.x - cloud.x.mean(0)
    kernel = _kernel(centred, forces.locality)
    force = gradient_descent(cloud, forces) + forces.attraction * centred
    if forces.shaping:
        force += forces.shaping * centred / centred.var(0)
    pushes = 2 * forces.locality * forces.repulsion * np.ones_like(cloud.values)
    return _smooth(kernel, force, pushes, centred)


def gradient_free(cloud: Cloud, forces: Forces) -> np.ndarray:
    """Stein's identity trades each gradient for a value, as if the cloud were Gaussian.

    Two corrections to mlswarm: values are centred, so that adding a constant changes nothing, and
    the kernel's derivative has the same 1/dimensions as the kernel.
    """
    centred = cloud.x - cloud.x.mean(0)
    variances = (centred * centred).mean(0)
    rate = forces.locality / variances.sum()
    weights = cloud.values - cloud.values.mean() + forces.shaping
    force = weights[:, None] * centred / variances + forces.attraction * (cloud.x - cloud.best)
    return _smooth(_kernel(centred, rate), force, 2 * rate * weights, centred)


def _kernel(x: np.ndarray, rate: float) -> np.ndarray:
    products = x @ x.T
    squares = products.diagonal()
    return np.exp(-rate * np.maximum(squares[:, None] + squares - 2 * products, 0))


def _smooth(kernel: np.ndarray, force: np.ndarray, pushes: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(1/N) sum_j K_ij (force_j - pushes_j (x_i - x_j))."""
    kernel = kernel / len(x)
    return kernel @ (force + pushes[:, None] * x) - (kernel @ pushes)[:, None] * x


DIRECTIONS: dict[str, Direction] = {
    each.__name__: each for each in (gradient, gradient_free, gradient_descent)
}

# The forces that each direction has. Setting another is an error, not a silent nothing.
FORCES = {
    "gradient": ("locality", "attraction", "attraction_growth", "repulsion", "shaping"),
    "gradient_free": ("locality", "attraction", "attraction_growth", "shaping"),
    "gradient_descent": (),
}
