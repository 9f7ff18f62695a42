"""Held-out rows of a training set, and what is chosen on them: noise scales and members."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.distributions.mixture import Mixture, stack_rows
from uci_dropout.engines.contract import Engine
from uci_dropout.models.model import Predictor

FOLDS = 5
ENOUGH_ROWS = 1000  # folds beyond those that hold out this many are not trained
MOST_ROWS = 5000
FACTOR_RANGE = (1e-5, 1e3)


def folds(rows: int, seed: Seed) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to fit and to hold out, at random since a user's rows may be sorted."""
    order = generator(seed, Stream.FOLDS).permutation(rows)
    size = min(max(1, rows // FOLDS), MOST_ROWS)
    starts = range(0, size * min(FOLDS, rows, math.ceil(ENOUGH_ROWS / size)), size)
    return [(np.delete(order, slice(i, i + size)), order[i : i + size]) for i in starts]


def predict_folds(parts: Sequence[tuple[Predictor, np.ndarray]], engine: Engine) -> Mixture:
    """Each fold's model on its own held-out rows, end to end."""
    with np.errstate(all="ignore"):
        return stack_rows([block for model, x in parts for block in model.predict(x, engine)])


def rescaled(mixture: Mixture, factor: float, floor: float) -> Mixture:
    return replace(mixture, scales=np.maximum(factor * mixture.scales, floor))


def calibrate(mixture: Mixture, y: np.ndarray, floor: float) -> float:
    """The multiplier of the components' scales under which `y` is most likely."""
    from scipy.optimize import minimize_scalar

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
