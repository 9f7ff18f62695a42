"""Stochastic-gradient HMC: Chen et al. 2014, scale-adapted as in Springenberg et al. 2016.

With g a batch's estimate of the negative log posterior's gradient, each weight takes

    v = (1 - friction) v - step^2 g / sqrt(V) + Normal(0, 2 step^2 friction / sqrt(V) - step^4)
    w = w + v

V is the mean of g^2 over a window that adapts itself. It is learnt during the burn-in, as is the
noise's precision, and then both stay fixed.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.engines.contract import Optimizer, TrainedWeights
from uci_dropout.engines.network import Network
from uci_dropout.errors import require_level, require_positive
from uci_dropout.execution.jobs import Job
from uci_dropout.methods.baseline import (
    TrainedBaseline,
    posterior_job,
    sampled_model,
    with_snapshots,
)
from uci_dropout.methods.options import Several, option, whole
from uci_dropout.models.model import Model
from uci_dropout.portable import Value, maximum, sqrt
from uci_dropout.rules.rule import Rule, Scalars, Updated, Values
from uci_dropout.search.rows import Standardised, Subset

BURN_IN = 0.3  # of the steps
ERROR_WINDOW = 100  # batches, whose mean squared error is one over the noise's precision
LARGEST_KICK = 10  # times sqrt(V). Only a chain that is blowing up comes near it.


def coefficients(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    steps, error = memory
    rows, prior, fixed_tau, friction, burn_in = options
    is_first, adapts = 1.0 * (steps == 0), 1.0 * (steps < burn_in)
    error = error + (is_first + (adapts - is_first) / ERROR_WINDOW) * (loss - error)
    tau = fixed_tau + (fixed_tau == 0) / (error + 1e-6)
    return (steps + 1, error), (lr * lr, rows * tau / 2, prior, friction, is_first, adapts)


def update(theta: Value, gradient: Value, state: Values, coefficients: Values) -> Updated:
    velocity, window, mean, square = state
    step_squared, to_posterior, prior, friction, is_first, adapts, z = coefficients
    g = to_posterior * gradient + prior * theta
    window, mean, square = window + is_first, mean + is_first, square + is_first
    share = adapts / (window + 1)
    window = window + adapts * (1 - window * mean * mean / (square + 1e-16))
    mean, square = mean + share * (g - mean), square + share * (g * g - square)
    # A dead unit's g can stay near 0 for long; under the prior alone, g^2 would average `prior`.
    typical = sqrt(maximum(square, prior))
    rate, limit = step_squared / typical, LARGEST_KICK * typical
    g = -maximum(-maximum(g, -limit), -limit)
    variance = maximum(2 * friction * rate - step_squared * step_squared, 1e-16)
    velocity = (1 - friction) * velocity - rate * g + sqrt(variance) * z
    return theta + velocity, (velocity, window, mean, square)


SCALE_ADAPTED = Rule(
    coefficients,
    update,
    {"lr": 0.01, "rows": 1, "prior": 1.0, "tau": 0.0, "friction": 0.05, "burn_in": 3000},
    memory=2,
    state=4,
    is_noisy=True,
)


@dataclass(frozen=True, kw_only=True)
class StochasticGradientHMC(TrainedBaseline):
    title = "stochastic-gradient HMC"
    paper = "Chen et al. 2014, Stochastic gradient Hamiltonian Monte Carlo"

    prior: float = option(
        Several(1.0, 10.0), require_positive, help="each weight's precision", takes="range"
    )
    step: float = option(
        Several(0.003, 0.01, 0.03), require_positive, help="the integrator's step", takes="range"
    )
    friction: float = option(0.05, require_level, help="the velocity's decay in each step")
    samples: int = option(100, whole(1, 10_000), help="weights that are kept, after the burn-in")

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        network = self.network(data, self.samples)
        burn_in = BURN_IN * self.fit_spec(data, network, seed, Optimizer()).steps
        options = {"lr": self.step, "rows": len(data.x), "prior": self.prior}
        options |= {"friction": self.friction, "burn_in": burn_in}
        fit = self.fit_spec(data, network, seed, Optimizer(SCALE_ADAPTED, options))
        sampling = with_snapshots(fit, self.samples, BURN_IN)
        return posterior_job(sampling, data, partial(_posterior, data, network))


def _posterior(data: Standardised, network: Network, trained: TrainedWeights) -> Model:
    return sampled_model(data, network, np.array([each.weights for each in trained.snapshots]))
