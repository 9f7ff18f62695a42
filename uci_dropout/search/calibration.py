"""What is chosen on held-out rows beside the candidate: noise scales, and an ensemble's members."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uci_dropout.distributions.mixture import Mixture

FACTOR_RANGE = (1e-5, 1e3)


def rescaled(mixture: Mixture, factor: float, floor: float) -> Mixture:
    return replace(mixture, scales=np.maximum(factor * mixture.scales, floor))


def calibrate(mixture: Mixture, y: np.ndarray, floor: float) -> float:
    """The multiplier of the components' scales under which `y` is most likely."""
    from scipy.optimize import minimize_scalar

    if mixture.weights is not None:  # NumPy reduces few components faster in this order
        means, scales, weights = map(np.asfortranarray, mixture.components())
        mixture = replace(mixture, means=means, scales=scales, weights=weights)

    def cost(log_factor: float) -> float:
        return -float(rescaled(mixture, math.exp(log_factor), floor).log_density(y).mean())

    # Below the floor the cost is flat, which would mislead the search.
    lowest = max(FACTOR_RANGE[0], floor / float(mixture.scales.max()))
    bounds = math.log(lowest), math.log(FACTOR_RANGE[1])
    return math.exp(minimize_scalar(cost, bounds=bounds, options={"xatol": 0.01}).x)


def pick_members(log_densities: np.ndarray, count: int) -> list[int]:
    """Greedily, with repeats, the candidates (rows) whose equal mixture is most likely."""
    picked: list[int] = []
    total = np.full(log_densities.shape[1], -np.inf)
    for _ in range(count):
        trials = np.logaddexp(total, log_densities)
        picked.append(int(trials.mean(1).argmax()))
        total = trials[picked[-1]]
    return picked


def blend(mixtures: Sequence[Mixture]) -> Mixture:
    """The equal mixture of some that share their rows and units."""
    parts = [each.components() for each in mixtures]
    means, scales, weights = (np.hstack(each) for each in zip(*parts, strict=True))
    return replace(mixtures[0], means=means, scales=scales, weights=weights / len(mixtures))
