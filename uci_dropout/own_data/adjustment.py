"""The last steps of a prediction: each row's mixture is tamed, and then shifted and stretched.

They are one compiled loop. As array operations, they would take longer than a row's networks.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from uci_dropout._base.arrays import on_host
from uci_dropout.distributions.adjusted import Adjusted, Bounds
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.cpu.inlining import inline, summing
from uci_dropout.engines.cpu.jit import Fields, kernel


class Taming(NamedTuple):
    """Limits on the components of an ensemble, whose members can go wild. All are standardised."""

    lowest_mean: float = -math.inf
    highest_mean: float = math.inf
    narrowest: float = 0.0
    widest: float = math.inf


class Allowance(NamedTuple):
    """What is done for a row. Those of many rows are a matrix with these columns."""

    is_far: Any = 0.0  # 1 beyond the training range, where means are not tamed
    factor: Any = 1.0  # on the stretch
    trend: Any = 0.0  # how far the target's linear trend moves beyond that range
    mean: Any = math.nan  # over what the unknown cells could be, or NaN if there are none
    deviation: Any = math.nan  # likewise


FAMILIAR = Allowance()
_ALLOWANCE_FIELDS = len(FAMILIAR)
NO_ALLOWANCES = np.empty((0, _ALLOWANCE_FIELDS))  # for rows that are all familiar


def stacked(allowance: Allowance) -> np.ndarray:
    """From one with arrays among its fields."""
    return np.stack(np.broadcast_arrays(*allowance), axis=1, dtype=float)


class Adjustment:
    """A model's own part in it. The arguments are as in `TableModel`."""

    def __init__(self, taming: Taming, stretch: float, plateaus: Bounds, bounds: Bounds) -> None:
        self._bounds = bounds
        of_taming, of_plateaus, of_bounds = (
            tuple(map(float, each)) for each in (taming, plateaus, bounds)
        )
        self._settings = of_taming, float(stretch), of_plateaus, of_bounds

    def __call__(self, block: Mixture, allowances: np.ndarray) -> Adjusted:
        """A block with weights is an ensemble's. It is tamed, perhaps in place."""
        means = on_host(block.means, np.float32, "C")
        scales, weights = on_host(block.scales, np.float32, "C"), None
        if block.weights is not None:
            weights = on_host(block.weights, np.float32, "C")
            assert means.shape == scales.shape == weights.shape
            block = Mixture(means, scales, weights, block.offset, block.unit)
        found = np.empty((6, len(means)))
        units = block.offset, block.unit
        _adjust(means, scales, weights, units, allowances, *self._settings, found)
        centre, spread, shift, stretch, mean, deviation = found
        return Adjusted(block, centre, spread, shift, stretch, mean, deviation, self._bounds)


@kernel
def _adjust(
    means: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray | None,
    units: tuple[float, float],
    allowances: np.ndarray,
    of_taming: Fields,
    model_stretch: float,
    plateaus: Bounds,
    bounds: Bounds,
    found: np.ndarray,  # `Adjusted`'s arrays
) -> None:
    (offset, unit), taming = units, Taming(*of_taming)
    noise = math.nan
    for row in range(len(means)):
        allowance = FAMILIAR
        if row < len(allowances):
            allowance = Allowance(*to_fixed_tuple(allowances[row], _ALLOWANCE_FIELDS))
        if weights is not None:
            if not allowance.is_far:
                _clip_all(means[row], taming.lowest_mean, taming.highest_mean)
            _clip_all(scales[row], taming.narrowest, taming.widest)
        if row < len(scales):  # or else all rows share the first row's
            _, noise = _averages(scales[row], 0.0, weights, row)
        centre, _ = _averages(means[row], 0.0, weights, row)
        _, disagreement = _averages(means[row], centre, weights, row)
        centre, spread = offset + unit * centre, unit * math.sqrt(noise + disagreement)

        shift, stretch = 0.0, model_stretch * allowance.factor
        if not math.isnan(allowance.mean):
            shift, stretch = allowance.mean - centre, stretch * allowance.deviation / spread
        # Beyond the training range, the trend may go on or level off. And where the mean is held at
        # a plateau, the networks may yet be right, so the row widens as far as it moves.
        excess = centre + shift - _clip(centre + shift, plateaus[0], plateaus[1])
        shift -= excess
        # If the mean is not finite, this is NaN or infinite too.
        stretch = math.sqrt(stretch**2 + (allowance.trend / spread) ** 2 + (excess / spread) ** 2)

        mean = _clip(centre + shift, bounds[0], bounds[1])
        deviation = min(stretch * spread, (bounds[1] - bounds[0]) / 2)  # the most that they allow
        for i, value in enumerate((centre, spread, shift, stretch, mean, deviation)):
            found[i, row] = value


@inline
def _clip(value: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    return low if value < low else high if value > high else value


@inline
def _clip_all(values: np.ndarray, low: float, high: float) -> None:
    for k in range(len(values)):
        values[k] = _clip(values[k], np.float32(low), np.float32(high))


@summing
def _averages(
    values: np.ndarray, origin: float, weights: np.ndarray | None, row: int
) -> tuple[float, float]:
    """Of the distances from `origin`, and of their squares."""
    total = squares = 0.0
    for k in range(len(values)):
        distance = values[k] - origin
        weighted = distance if weights is None else distance * weights[row, k]
        total, squares = total + weighted, squares + weighted * distance
    count = len(values) if weights is None else 1
    return total / count, squares / count
