"""The last word on the noise, from the held-out predictions of the networks that were chosen."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uci_dropout.distributions.mixture import Mixture
from uci_dropout.models.model import Model
from uci_dropout.search.calibration import calibrate, rescaled

FREEDOMS = (math.inf, 12, 7, 4.5, 3, 2)  # of Student's t, from no heavy tails to very heavy ones
STRATA = np.array([0, 0.3, 0.6, 0.8, 0.92, 0.98, 1])  # of the passes, each with one scale
EMPTINESS_PRIOR = 0.5  # the deviation of the log of the stretch that an empty cell calls for
MOST_ROWS = 3000


class Noise(NamedTuple):
    factor: float
    of_passes: np.ndarray | None  # as in `Model`

    def given_to(self, networks: Model) -> Model:
        return replace(networks.with_noise(self.factor), pass_noises=self.of_passes)


def fit_emptiness(held_out: Mixture, y: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """The most probable b and w, if a row's errors are exp(b + w . empty) times as large."""
    from scipy.optimize import minimize

    squares = ((y - held_out.mean()) / held_out.std()) ** 2
    squares = np.minimum(squares / squares.mean(), 25)
    design = np.c_[np.ones(len(y)), empty]
    precision = np.r_[0, np.full(empty.shape[1], EMPTINESS_PRIOR**-2)]

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = design @ weights
        relative = squares * np.exp(-2 * logs)
        value = np.sum(logs + relative / 2) + precision @ weights**2 / 2
        return value, (1 - relative) @ design + precision * weights

    return minimize(cost, np.zeros(len(precision)), jac=True, method="L-BFGS-B").x


def fit_noise(held_out: Mixture, y: np.ndarray, networks: Model, units: int) -> Noise:
    """`units` is how many independent rows there are."""
    from scipy.special import ndtri, stdtrit

    # The scale is only an estimate, so a new row's error follows Student's t.
    doubt = stdtrit(max(units - 1, 1), 0.95) / ndtri(0.95)
    if held_out.weights is not None:  # the networks have learnt their own tails
        return Noise(doubt * calibrate(held_out, y, networks.scale_floor), None)
    fits = []
    for freedom in FREEDOMS:
        of_passes = student_scales(freedom, networks.passes)
        scales = np.resize(of_passes, held_out.means.shape[1]) * held_out.scales[:1, :1]
        mixture = replace(held_out, scales=scales.astype(np.float32))
        factor = calibrate(mixture, y, networks.scale_floor)
        likelihood = rescaled(mixture, factor, networks.scale_floor).log_density(y).sum()
        # Heavy tails are one more parameter, so they must gain what Akaike's criterion asks.
        merit = likelihood - math.isfinite(freedom)
        fits.append((merit, Noise(doubt * factor, of_passes if math.isfinite(freedom) else None)))
    return max(fits, key=lambda fit: fit[0])[1]


def student_scales(freedom: float, passes: int) -> np.ndarray:
    """A scale for each pass, such that their Gaussians together are close to Student's t."""
    from scipy.special import chdtri

    if math.isinf(freedom):
        return np.ones(passes)
    scales = np.sqrt(freedom / chdtri(freedom, (STRATA[:-1] + STRATA[1:]) / 2))
    return np.repeat(scales, np.diff(np.round(STRATA * passes)).astype(int))
