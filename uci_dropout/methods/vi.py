"""Mean-field variational inference: Blundell et al., "Weight uncertainty in neural networks".

Each weight has q(w) = Normal(mu, sigma^2) and the prior Normal(0, 1 / prior). With noise precision
tau, Adam lowers the negative evidence bound for each of N rows,

    tau / 2 * E_q[mean squared error] + KL(q || prior) / N,

from one draw w = mu + sigma * z in each step. So the engine's gradient at w is all that it needs,
and the method is an update rule.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.engines.contract import FitSpec, Optimizer, TrainedWeights
from uci_dropout.errors import require_positive
from uci_dropout.execution.jobs import Job
from uci_dropout.methods.baseline import TrainedBaseline, posterior_job, sampled_model
from uci_dropout.methods.options import Several, option, whole
from uci_dropout.models.model import Model
from uci_dropout.portable import Value, sqrt
from uci_dropout.rules.rule import Rule, Scalars, Updated, Values
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.rows import Standardised, Subset

FIRST_SIGMA = 0.003
BETA1, BETA2 = 0.9, 0.99


def coefficients(memory: Values, options: Values, lr: Value, loss: Value, noise: Value) -> Scalars:
    rows, prior, tau = options
    is_first = 1.0 * (memory[0] == 0)
    mass1, mass2 = BETA1 * memory[0] + (1 - BETA1), BETA2 * memory[1] + (1 - BETA2)
    return (mass1, mass2), (lr * sqrt(mass2) / mass1, tau / 2, prior / rows, 1 / rows, is_first)


def adam_step(slope: Value, first: Value, second: Value) -> tuple[Value, Value, Value]:
    first = BETA1 * first + (1 - BETA1) * slope
    second = BETA2 * second + (1 - BETA2) * slope * slope
    return first / (sqrt(second) + 1e-10), first, second


def update(theta: Value, gradient: Value, state: Values, coefficients: Values) -> Updated:
    mu, sigma, z, mu1, mu2, sigma1, sigma2 = state
    step, half_tau, decay, per_row, is_first, next_z = coefficients
    mu, sigma = mu + is_first * theta, sigma + is_first * FIRST_SIGMA
    slope = half_tau * gradient
    mu_move, mu1, mu2 = adam_step(slope + decay * mu, mu1, mu2)
    log_sigma_slope = sigma * (slope * z + decay * sigma) - per_row
    log_sigma_move, sigma1, sigma2 = adam_step(log_sigma_slope, sigma1, sigma2)
    mu = mu - step * mu_move
    move = step * log_sigma_move
    sigma = sigma * (sqrt(1 + move * move) - move)  # exp(-move), but for move^3 / 6
    return mu + sigma * next_z, (mu, sigma, next_z, mu1, mu2, sigma1, sigma2)


BAYES_BY_BACKPROP = Rule(
    coefficients,
    update,
    {"lr": 0.01, "rows": 1, "prior": 1.0, "tau": 1.0},
    memory=2,
    state=7,
    is_noisy=True,
)


@dataclass(frozen=True, kw_only=True)
class MeanField(TrainedBaseline):
    title = "mean-field variational inference"
    paper = "Blundell et al. 2015, Weight uncertainty in neural networks"
    published = "vi"

    prior: float = option(
        Several(1.0, 10.0), require_positive, help="each weight's precision", takes="range"
    )
    noise: float = option(
        Several(0.02, 0.07, 0.2, 0.6),
        require_positive,
        help="its deviation in training, as a share of the target's",
        takes="range",
    )
    lr: float = option(0.01, require_positive, help="Adam's rate, before its cosine decay")
    samples: int = option(100, whole(1, 10_000), help="weight samples for each prediction")

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        options = {"lr": self.lr, "rows": len(data.x), "prior": self.prior, "tau": self.noise**-2}
        optimizer = Optimizer(BAYES_BY_BACKPROP, options, Schedule("cosine"))
        fit = self.fit_spec(data, self.network(data, self.samples), seed, optimizer)
        return posterior_job(fit, data, partial(_posterior, data, fit, self.samples))

    def published_protocol(self) -> Self:
        return type(self)(name=self.name)


def _posterior(data: Standardised, fit: FitSpec, samples: int, trained: TrainedWeights) -> Model:
    mu, sigma = trained.state[:2]
    z = generator(fit.seed, Stream.PASSES).standard_normal((samples, len(mu)))
    return sampled_model(data, fit.network, mu + sigma * z)
