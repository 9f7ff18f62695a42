"""Limits on the predicted mean, where the most extreme predictions proved too extreme.

A network that learns heavy tails takes a huge, cheap house for an outlier, and prices the next one
by its size. Least squares would have levelled off there, so the mean is given that plateau.
"""

import math

import numpy as np

from uci_dropout.distributions.adjusted import UNBOUNDED, Bounds

# A plateau must remove this share of the squared error, and this many ordinary rows' worth.
LEAST_SHARE, LEAST_ROWS = 0.1, 25


def fit_plateaus(means: np.ndarray, y: np.ndarray, held_out_error: float) -> Bounds:
    """From the training rows' predictions, and the mean squared error of held-out rows."""
    least_gain = held_out_error * max(LEAST_SHARE * len(y), LEAST_ROWS)
    low, high = -_ceiling(-means, -y, least_gain), _ceiling(means, y, least_gain)
    return (low, high) if low < high else UNBOUNDED


def _ceiling(means: np.ndarray, y: np.ndarray, least_gain: float) -> float:
    """The c for which min(means, c) has the least squared error, or infinity if it gains little."""
    order = np.argsort(-means)
    top = means[order[0]]
    means, y, counts = means[order] - top, y[order] - top, np.arange(1, len(y) + 1)
    # Entry k is for a ceiling that lowers the k + 1 highest, and so lies above all the others.
    ceilings = np.clip(y.cumsum() / counts, np.append(means[1:], means[-1]), means)
    gains = (means * (means - 2 * y)).cumsum() - ceilings * (counts * ceilings - 2 * y.cumsum())
    return float(top + ceilings[gains.argmax()]) if gains.max() > least_gain else math.inf
