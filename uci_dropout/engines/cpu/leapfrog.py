"""Hamiltonian dynamics on the gradient over all rows."""

from dataclasses import replace

import numpy as np

from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu.gradient import Batches, evaluate, new_batches
from uci_dropout.engines.cpu.jit import kernel
from uci_dropout.engines.cpu.workspace import Net


class Leapfrog:
    """For the energy `tau / 2 * sum(errors^2) + sum(priors * weights^2) / 2` of a fit's network."""

    def __init__(self, fit: FitSpec) -> None:
        self._net, self._batches = new_batches(replace(fit, batch_size=len(fit.x), penalty=0.0))
        self._net.masks.fill(np.iinfo(np.uint64).max)

    def __call__(
        self,
        weights: np.ndarray,
        momentum: np.ndarray,
        strides: np.ndarray,
        priors: np.ndarray,
        tau: float,
        steps: int,
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The weights and the momentum after `steps`, and the sum of squared errors there.

        Each weight has its own stride, which is the same as its own mass.
        """
        theta, rows = self._net.theta[: len(weights)], len(self._batches.table)
        theta[:] = weights
        moving, strides, priors = (each.astype(np.float32) for each in (momentum, strides, priors))
        factor = np.float32(tau * rows / 2)
        error = _integrate(self._net, self._batches, moving, strides, priors, factor, steps)
        return theta.astype(float), moving.astype(float), rows * error


@kernel
def _integrate(
    net: Net,
    batches: Batches,
    momentum: np.ndarray,
    strides: np.ndarray,
    priors: np.ndarray,
    factor: float,
    steps: int,
) -> float:
    theta, gradient, error = net.theta, batches.gradient, 0.0
    for step in range(steps + 1):
        error = evaluate(net, batches, 0, np.bool_(True))
        # Half a kick ends one step and half starts the next.
        kick, drift = np.float32(0.5 * (step > 0) + 0.5 * (step < steps)), np.float32(step < steps)
        for i in range(len(momentum)):
            momentum[i] -= kick * strides[i] * (factor * gradient[i] + priors[i] * theta[i])
            theta[i] += drift * strides[i] * momentum[i]
    return error
