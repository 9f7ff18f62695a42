"""Probabilistic backpropagation: Hernandez-Lobato & Adams 2015, by its authors' recipe.

Each weight is Normal(m, v), and the noise's and the weights' precisions are Gamma(a, b). Means and
variances pass through the network, and each row in turn has the evidence

    Z = Normal(y; output mean, output variance + b / (a - 1)).

Moment matching then sets m += v dlnZ/dm and v -= v^2 ((dlnZ/dm)^2 - 2 dlnZ/dv). After each pass,
one sweep of expectation propagation refines the prior's factors.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import kernel
from uci_dropout.engines.cpu.tiles import as_matrix
from uci_dropout.engines.network import Network
from uci_dropout.execution.jobs import CustomJob, FittedModel, Job
from uci_dropout.methods.baseline import Baseline
from uci_dropout.methods.options import option, whole
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.search.rows import Standardised, Subset

GAMMA = (6.0, 6.0)  # the prior of both precisions
FIRST_VARIANCE = GAMMA[1] / (GAMMA[0] - 1)
ROWS_PER_CALL = 10_000
WORK_PER_WEIGHT = 60  # in the fused engine's multiply-adds, for one row


class Beliefs(NamedTuple):
    sizes: np.ndarray
    starts: np.ndarray  # of each layer's weights
    m: np.ndarray
    v: np.ndarray
    # Each of these is layers x units. A layer's inputs end with a constant 1.
    means: np.ndarray
    variances: np.ndarray
    passing: np.ndarray  # the probability that a ReLU's sum is positive
    density: np.ndarray  # of that sum, at 0
    mean_slopes: np.ndarray  # of ln Z
    variance_slopes: np.ndarray


def new_beliefs(network: Network, m: np.ndarray, v: np.ndarray) -> Beliefs:
    means, *others = np.zeros((6, len(network.sizes), max(network.sizes) + 1))
    means[np.arange(len(network.sizes)), network.sizes] = 1
    return Beliefs(np.array(network.sizes), np.array(network.bounds[::2]), m, v, means, *others)


@inline
def _propagate(own: Beliefs, x: np.ndarray) -> tuple[float, float]:
    """The output's mean and variance."""
    last = len(own.sizes) - 1
    for i in range(len(x)):
        own.means[0, i] = x[i]
    for layer in range(last):
        inputs, units = own.sizes[layer] + 1, own.sizes[layer + 1]
        m = as_matrix(own.m, own.starts[layer], inputs, units)
        v = as_matrix(own.v, own.starts[layer], inputs, units)
        means, variances = own.means[layer + 1], own.variances[layer + 1]
        for u in range(units):
            means[u] = variances[u] = 0.0
        for i in range(inputs):
            mean, variance = (
                own.means[layer, i] / math.sqrt(inputs),
                own.variances[layer, i] / inputs,
            )
            for u in range(units):
                means[u] += m[i, u] * mean
                variances[u] += v[i, u] * (variance + mean * mean) + m[i, u] * m[i, u] * variance
        if layer + 1 < last:
            for u in range(units):
                _rectify(own, layer + 1, u)
    return own.means[last, 0], own.variances[last, 0]


@inline
def _rectify(own: Beliefs, layer: int, u: int) -> None:
    """The moments of a ReLU, from those of a truncated normal."""
    mean, deviation = own.means[layer, u], math.sqrt(own.variances[layer, u])
    alpha = mean / deviation
    passing = 0.5 * math.erfc(-alpha / math.sqrt(2))
    bell = math.exp(-0.5 * alpha * alpha) / math.sqrt(2 * math.pi)
    ratio = bell / passing if alpha > -30 else -alpha - 1 / alpha + 2 / alpha**3
    if_positive = mean + deviation * ratio
    spread = deviation**2 * (1 - ratio * (ratio + alpha))
    own.means[layer, u] = passing * if_positive
    own.variances[layer, u] = passing * (if_positive**2 * (1 - passing) + spread)
    own.passing[layer, u], own.density[layer, u] = passing, bell / deviation


@inline
def _slopes(error: float, variance: float) -> tuple[float, float]:
    """Of ln Normal(error; 0, variance), by the mean and by the variance."""
    return error / variance, 0.5 * (error * error / variance - 1) / variance


@inline
def _matched(m: float, v: float, by_m: float, by_v: float) -> tuple[float, float]:
    new_m, new_v = m + v * by_m, v - v * v * (by_m * by_m - 2 * by_v)
    is_valid = (new_v > 1e-100) & (new_m == new_m)
    return (new_m if is_valid else m), (new_v if is_valid else v)


@inline
def _log_evidence(error: float, variance: float) -> float:
    return -0.5 * (math.log(2 * math.pi * variance) + error * error / variance)


@inline
def _matched_gamma(a: float, b: float, error: float, variance: float) -> tuple[float, float]:
    z = _log_evidence(error, variance + b / (a - 1))
    z1, z2 = _log_evidence(error, variance + b / a), _log_evidence(error, variance + b / (a + 1))
    new_a = 1 / (math.exp(z + z2 - 2 * z1) * (a + 1) / a - 1)
    return new_a, 1 / (math.exp(z2 - z1) * (a + 1) / b - math.exp(z1 - z) * a / b)


@inline
def _update_layer(own: Beliefs, layer: int) -> None:
    """Pass the slopes of ln Z back to the layer before, and match this layer's moments."""
    inputs, units = own.sizes[layer] + 1, own.sizes[layer + 1]
    m = as_matrix(own.m, own.starts[layer], inputs, units)
    v = as_matrix(own.v, own.starts[layer], inputs, units)
    by_sum, by_spread = own.mean_slopes[layer + 1], own.variance_slopes[layer + 1]
    root = 1 / math.sqrt(inputs)
    for i in range(inputs):
        mean, variance = own.means[layer, i], own.variances[layer, i]
        if layer > 0:
            by_mean = by_variance = 0.0
            for u in range(units):
                by_mean += by_sum[u] * m[i, u] * root + 2 * by_spread[u] * v[i, u] * mean / inputs
                by_variance += by_spread[u] * (v[i, u] + m[i, u] * m[i, u]) / inputs
            passing, density = own.passing[layer, i], own.density[layer, i]
            own.mean_slopes[layer, i] = by_mean * passing + 2 * by_variance * mean * (1 - passing)
            own.variance_slopes[layer, i] = by_mean * density / 2
            own.variance_slopes[layer, i] += by_variance * (passing - mean * density)
        mean, variance = mean * root, variance / inputs
        for u in range(units):
            by_m = by_sum[u] * mean + 2 * by_spread[u] * m[i, u] * variance
            by_v = by_spread[u] * (variance + mean * mean)
            m[i, u], v[i, u] = _matched(m[i, u], v[i, u], by_m, by_v)


@kernel
def absorb(own: Beliefs, x: np.ndarray, y: np.ndarray, noise: np.ndarray) -> float:
    """Each row in turn. `noise` is its precision's (a, b). Returns the sum of -ln Z."""
    last, total = len(own.sizes) - 1, 0.0
    for row in range(len(x)):
        mean, variance = _propagate(own, x[row])
        error, a, b = y[row] - mean, noise[0], noise[1]
        total -= _log_evidence(error, variance + b / (a - 1))
        slopes = _slopes(error, variance + b / (a - 1))
        own.mean_slopes[last, 0], own.variance_slopes[last, 0] = slopes
        for layer in range(last - 1, -1, -1):
            _update_layer(own, layer)
        a, b = _matched_gamma(a, b, error, variance)
        if 1 < a < math.inf and 0 < b < math.inf:
            noise[0], noise[1] = a, b
    return total


@kernel
def refine_prior(own: Beliefs, factors: np.ndarray, gamma: np.ndarray) -> None:
    """`factors` has each weight's part of 1 / v, m / v, a and b."""
    for w in range(len(own.m)):
        v = 1 / (1 / own.v[w] - factors[w, 0])  # the cavity: the beliefs without that factor
        m = v * (own.m[w] / own.v[w] - factors[w, 1])
        a, b = gamma[0] - factors[w, 2], gamma[1] - factors[w, 3]
        if 0 < v < 1e6 and a > 1 and b > 0:
            by_m, by_v = _slopes(-m, v + b / (a - 1))
            own.m[w], own.v[w] = _matched(m, v, by_m, by_v)
            gamma[0], gamma[1] = _matched_gamma(a, b, -m, v)
            factors[w, 0], factors[w, 1] = 1 / own.v[w] - 1 / v, own.m[w] / own.v[w] - m / v
            factors[w, 2], factors[w, 3] = gamma[0] - a, gamma[1] - b


@kernel
def _moments(own: Beliefs, x: np.ndarray, moments: np.ndarray) -> None:
    for row in range(len(x)):
        moments[0, row], moments[1, row] = _propagate(own, x[row])


@dataclass(frozen=True, eq=False)
class Propagated(GaussianModel):
    variances: np.ndarray  # of the weights

    def check_sizes(self, row: np.ndarray) -> None:
        super().check_sizes(row)
        if self.variances.shape != self.weights.shape:
            raise ValueError("the sizes disagree")

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments = np.empty((2, len(x)))
        _moments(new_beliefs(self.network, self.weights, self.variances), x, moments)
        return moments[0], moments[1]


@dataclass(frozen=True, kw_only=True)
class ProbabilisticBackpropagation(Baseline):
    title = "probabilistic backpropagation"
    paper = "Hernandez-Lobato & Adams 2015, Probabilistic backpropagation for scalable learning"
    published = "pbp"
    activations = ("relu",)

    epochs: int = option(40, whole(1, 100_000), help="passes over the rows, one row at a time")

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        network, steps = self.network(data), self.epochs * len(data.x)
        two_rows = data._replace(x=data.x[:2], y=data.y[:2])
        return CustomJob(
            partial(_train, data, network, self.epochs, seed),
            steps=steps,
            work=WORK_PER_WEIGHT * steps * network.size,
            brief=partial(_train, two_rows, network, 1, seed),
        )

    def published_protocol(self) -> Self:
        return type(self)(name=self.name)


def _train(
    data: Standardised, network: Network, epochs: int, seed: Seed, engine: Engine, tick: Tick
) -> FittedModel:
    fan_ins = np.repeat(network.sizes[:-1], np.diff(network.bounds[::2])) + 1
    m = generator(seed, Stream.WEIGHTS).normal(0, fan_ins**-0.5)
    beliefs = new_beliefs(network, m, np.full(network.size, FIRST_VARIANCE))
    factors = np.tile([1 / FIRST_VARIANCE, 0, 0, 0], (network.size, 1))
    noise, prior = np.array([GAMMA, GAMMA])
    shuffler, losses = generator(seed, Stream.BATCHES), np.zeros(epochs)
    for epoch in range(epochs):
        order = shuffler.permutation(len(data.x))
        for rows in np.split(order, range(ROWS_PER_CALL, len(order), ROWS_PER_CALL)):
            losses[epoch] += absorb(beliefs, data.x[rows], data.y[rows, 0], noise) / len(order)
            tick(len(rows))
        refine_prior(beliefs, factors, prior)
    deviation = math.sqrt(noise[1] / (noise[0] - 1))
    model = Propagated(data.inputs, data.y_scaling, network, beliefs.m, deviation, beliefs.v)
    return FittedModel(model if np.isfinite(losses).all() else None, losses)
