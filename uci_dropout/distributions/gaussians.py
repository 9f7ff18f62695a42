"""The CDF, quantiles and CRPS of mixtures of Gaussians, one for each row, in NumPy or torch."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from uci_dropout._base.arrays import Array, namespace_of

ROOT_2PI = math.sqrt(2 * math.pi)
TOLERANCE = 1e-8  # of a quantile's tail probability, relative
PARTNERS = 128  # the most other components that CRPS pairs one with, if all weigh the same


class Components(NamedTuple):
    """Each is rows x components."""

    means: Array
    scales: Array
    weights: Array

    def average(self, values: Array) -> Array:
        return namespace_of(values).einsum("rk,rk->r", values, self.weights)[:, None]

    def take(self, *index: Array) -> "Components":
        return Components(*(part[index] for part in self))


def cdf(parts: Components, y: Array) -> Array:
    """`y` is a column, here and in `crps`."""
    return parts.average(_normal_cdf((y - parts.means) / parts.scales))[:, 0]


def quantiles(parts: Components, levels: Sequence[float]) -> Array:
    """Levels x rows."""
    xp, rows, device = namespace_of(parts.means), len(parts.means), parts.means.device
    targets = np.repeat([levels, list(map(NormalDist().inv_cdf, levels))], rows, axis=1)
    level, z = xp.asarray(targets[..., None], device=device)
    parts = parts.take(xp.arange(len(level), device=device) % rows)
    own = parts.means + z * parts.scales  # the mixture's quantile lies among its components'
    low, high = xp.min(own, axis=1, keepdims=True), xp.max(own, axis=1, keepdims=True)
    centre = parts.average(parts.means)
    spread = xp.sqrt(parts.average((parts.means - centre) ** 2 + parts.scales**2))
    guess = xp.minimum(xp.maximum(centre + z * spread, low), high)
    return _solve(parts, level, low, guess, high).reshape(len(levels), rows)


def _solve(parts: Components, level: Array, low: Array, guess: Array, high: Array) -> Array:
    """Where each row's CDF is `level`: Halley's method, within a shrinking bracket."""
    xp = namespace_of(guess)
    found, rows = xp.empty_like(guess), xp.arange(len(guess), device=guess.device)
    for _ in range(100):
        found[rows] = guess
        distance = (guess - parts.means) / parts.scales
        excess = parts.average(_normal_cdf(distance)) - level
        (left,) = xp.nonzero((abs(excess) > TOLERANCE * xp.minimum(level, 1 - level))[:, 0])
        if not len(left):
            break
        if len(left) < len(rows):  # settled rows drop out
            parts, rows, distance = parts.take(left), rows[left], distance[left]
            level, excess = level[left], excess[left]
            low, guess, high = low[left], guess[left], high[left]
        low, high = xp.where(excess < 0, guess, low), xp.where(excess > 0, guess, high)
        densities = _normal_pdf(distance) / parts.scales
        slope = parts.average(densities) + 1e-100
        bend = -parts.average(densities * distance / parts.scales)
        halley = guess - excess / slope / (1 - excess * bend / (2 * slope**2)).clip(0.5, 2)
        guess = xp.where((low < halley) & (halley < high), halley, (low + high) / 2)
    return found


def crps(parts: Components, y: Array) -> Array:
    """E|X - y| - E|X - X'| / 2, where each term is a sum over Gaussians."""
    error = parts.average(_mean_absolute(parts.means - y, parts.scales))
    within = parts.average(parts.weights * parts.scales) / math.sqrt(math.pi)
    return (error - within)[:, 0] - _between(parts)


def _between(parts: Components) -> Array:
    """What the pairs of different components add to E|X - X'| / 2.

    Each adds the gap between its means, whose sum follows from their order, and a part from its
    scales. All pairs of 10,000 would be 50 million such parts, so the sorted components stand in a
    ring, and each meets those at evenly spaced distances along it or, if weights differ, all.
    """
    xp, (rows, count) = namespace_of(parts.means), parts.means.shape
    device = parts.means.device
    ring = parts.take(
        xp.arange(rows, device=device)[:, None], xp.argsort(parts.means, axis=1, stable=True)
    )
    below = ring.weights.cumsum(1)[:, :-1]
    gaps = xp.sum((ring.means[:, 1:] - ring.means[:, :-1]) * below * (1 - below), axis=1)
    if count <= PARTNERS + 1:
        i, j = (xp.asarray(index, device=device) for index in np.triu_indices(count, 1))
        return gaps + _overlap(ring.take(..., i), ring.take(..., j))
    partners = PARTNERS if xp.all(ring.weights == ring.weights[:, :1]) else count - 1
    stride = (count - 1) / partners
    shifts = (1 + int(stride * (partner + 0.25)) for partner in range(partners))
    turned = (Components(*(xp.roll(part, shift, axis=1) for part in ring)) for shift in shifts)
    return gaps + stride / 2 * sum(_overlap(ring, other) for other in turned)


def _overlap(a: Components, b: Components) -> Array:
    """How much further apart draws of each pair lie than its means."""
    gaps = abs(a.means - b.means)
    distances = _mean_absolute(gaps, (a.scales**2 + b.scales**2) ** 0.5)
    return a.average(b.weights * (distances - gaps))[:, 0]


def _normal_cdf(z: Array) -> Array:
    if isinstance(z, np.ndarray):
        from scipy.special import ndtr

        return ndtr(z)
    return (z * -math.sqrt(0.5)).erfc() / 2


def _normal_pdf(z: Array) -> Array:
    return namespace_of(z).exp(-0.5 * z * z) / ROOT_2PI


def _mean_absolute(mean: Array, scale: Array) -> Array:
    """E|Normal(mean, scale^2)|."""
    z = mean / scale
    return 2 * scale * _normal_pdf(z) + mean * (2 * _normal_cdf(z) - 1)
