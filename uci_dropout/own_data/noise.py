"""The last word on the noise, from the held-out predictions of the networks that were chosen."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uci_dropout.distributions.contract import Distribution
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.models.model import Model
from uci_dropout.own_data.predictions import central_levels
from uci_dropout.search.calibration import calibrate, rescaled

FREEDOMS = (math.inf, 12, 7, 4.5, 3, 2)  # of Student's t, from no heavy tails to very heavy ones
STRATA = np.array([0, 0.3, 0.6, 0.8, 0.92, 0.98, 1])  # of the passes, each with one scale
EMPTINESS_PRIOR = 0.5  # the deviation of the log of the stretch that an empty cell calls for
SMALLEST_STRETCH = 0.1  # where nearly all targets are met exactly, as zeros can be
LARGEST_ATTENUATION = 1.5  # beyond it, the predictions hardly vary and the slope is noise
COVERAGE = 0.9  # of the interval that is calibrated
# These three were set on other tables than those of results/coverage.md.
SPENT_ROWS = 5  # choosing on the held-out rows flatters the winners, by this many rows' worth
TRUSTED_ROWS = 30  # with this many, their coverage counts as much as their likelihood
LONE_GAIN = 0.5  # of one network's gain from more rows; choosing it has flattered it by the rest


class Noise(NamedTuple):
    factor: float
    of_passes: np.ndarray | None  # as in `Model`

    def applied_to(self, held_out: Mixture) -> Mixture:
        if self.of_passes is None:
            return replace(held_out, scales=self.factor * held_out.scales)
        of_passes = np.resize(self.of_passes, held_out.means.shape[1]).astype(np.float32)
        return replace(held_out, scales=self.factor * held_out.scales[:1, :1] * of_passes)

    def given_to(self, networks: Model) -> Model:
        return replace(networks.with_noise(self.factor), pass_noises=self.of_passes)


def fit_emptiness(held_out: Mixture, y: np.ndarray, empty: np.ndarray) -> tuple[float, np.ndarray]:
    """The most probable c and w, if a row's errors are c exp(w . empty) times as large."""
    from scipy.optimize import minimize

    squares = ((y - held_out.mean()) / held_out.std()) ** 2
    squares = np.minimum(squares / (squares.mean() or 1), 25)
    design = np.c_[np.ones(len(y)), empty]
    precision = np.r_[0, np.full(empty.shape[1], EMPTINESS_PRIOR**-2)]

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = design @ weights
        relative = squares * np.exp(-2 * logs)
        value = np.sum(logs + relative / 2) + precision @ weights**2 / 2
        return value, (1 - relative) @ design + precision * weights

    weights = minimize(cost, np.zeros(len(precision)), jac=True, method="L-BFGS-B").x
    return math.exp(weights[0]), weights[1:]


def fit_noise(held_out: Mixture, y: np.ndarray, networks: Model) -> Noise:
    """The likeliest noise, from a Gaussian to one with very heavy tails."""
    if held_out.weights is not None:  # the networks have learnt their own tails
        return Noise(1.0, None)
    fits = []
    for freedom in FREEDOMS:
        of_passes = student_scales(freedom, networks.passes) if math.isfinite(freedom) else None
        mixture = Noise(1.0, of_passes).applied_to(held_out)
        factor = calibrate(mixture, y, networks.scale_floor)
        likelihood = rescaled(mixture, factor, networks.scale_floor).log_density(y).sum()
        # Heavy tails are one more parameter, so they must gain what Akaike's criterion asks.
        fits.append((likelihood - math.isfinite(freedom), Noise(factor, of_passes)))
    return max(fits, key=lambda fit: fit[0])[1]


def needed_stretches(predictions: Distribution, y: np.ndarray) -> np.ndarray:
    """For each row, the stretch about its mean at which its interval just holds its target."""
    means, ends = predictions.mean(), predictions.quantiles(central_levels(COVERAGE))
    # A skewed prediction can have its mean at one end, or beyond.
    reach = np.maximum((ends - means[:, None]) * [-1, 1], np.diff(ends) / 10)
    return np.abs(y - means) / np.where(y < means, *reach.T)


def final_stretch(needed: np.ndarray, units: int, held_share: float, overfit: float) -> float:
    """The stretch that gives the final networks' intervals their coverage.

    `needed` is from the folds' networks, which lacked `held_share` of the `units` independent rows.
    `overfit` is the share of their squared error that vanishes on rows which a network has seen.
    That part shrinks in proportion as the rows grow.
    """
    nearby = np.quantile(needed, np.linspace(COVERAGE - 0.04, COVERAGE + 0.04, 9))
    # Quantiles rise ever faster in a tail, so their plain mean would be too large.
    at_coverage = 1 / np.mean(1 / np.maximum(nearby, SMALLEST_STRETCH))
    trust = len(needed) / (len(needed) + TRUSTED_ROWS)
    more_rows = math.sqrt(1 - held_share * overfit)
    return float(at_coverage) ** trust * more_rows * (1 + SPENT_ROWS / units)


def attenuation(held_out: Mixture, y: np.ndarray) -> float:
    """The slope of targets on their predictions. Regularisation makes it more than 1."""
    means = held_out.mean() - held_out.mean().mean()
    slope = means @ (y - y.mean()) / (means @ means) if means.any() else 1
    return float(np.clip(slope, 1, LARGEST_ATTENUATION))


def student_scales(freedom: float, passes: int) -> np.ndarray:
    """A scale for each pass, such that their Gaussians together are close to Student's t."""
    from scipy.special import chdtri

    scales = np.sqrt(freedom / chdtri(freedom, (STRATA[:-1] + STRATA[1:]) / 2))
    return np.repeat(scales, np.diff(np.round(STRATA * passes)).astype(int))
