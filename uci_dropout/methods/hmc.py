"""Hamiltonian Monte Carlo: Neal, "Bayesian learning for neural networks" (1996).

    y ~ Normal(output, 1 / tau),   w ~ Normal(0, 1 / alpha_g),   tau, alpha_g ~ Gamma(1, 0.05)

A group g is the weights from one feature, or any other tensor. Each iteration draws the precisions
from their Gamma conditionals, and then proposes weights by a trajectory of leapfrog steps on the
gradient over all rows, which a Metropolis test accepts or rejects. A weight's stride is

    epsilon / sqrt(alpha_g + tau * its tensor's mean Gauss-Newton diagonal).

epsilon and those diagonals adapt during the first half of each chain, which is dropped.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.engines.contract import Engine, FitSpec, Optimizer, Tick, ignore
from uci_dropout.engines.cpu import training
from uci_dropout.engines.cpu.leapfrog import Leapfrog
from uci_dropout.engines.network import Network
from uci_dropout.execution.jobs import CustomJob, FittedModel, Job
from uci_dropout.methods.baseline import Baseline, sampled_model
from uci_dropout.methods.options import option, whole
from uci_dropout.models.jacobian import jacobians
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.rows import Standardised, Subset

SHAPE, RATE = 1.0, 0.05  # of every precision's prior
ACCEPTANCE = 0.65
START_STEPS = 5000  # of Adam, so that a chain spends no time on finding a mode
ROWS_PER_TRAJECTORY, LEAPFROGS = 400_000, (25, 150)  # the default steps, unless outside this range
CURVATURE_ROWS, CURVATURE_EVERY = 256, 20


class Chain:
    def __init__(self, fit: FitSpec, weights: np.ndarray) -> None:
        self.fit, self.weights, self.epsilon = fit, weights.astype(float), 0.05
        self.leapfrog, self.random = Leapfrog(fit), generator(fit.seed, Stream.PROPOSALS)
        self.groups = _groups(fit.network)
        still = np.zeros(len(weights))
        self.squared_error = self.leapfrog(weights, still, still, still, 0.0, 0)[2]
        self.draw_precisions()
        self.measure_curvature()

    def draw_precisions(self) -> None:
        counts = np.append(np.bincount(self.groups), len(self.fit.x))
        squares = np.append(np.bincount(self.groups, self.weights**2), self.squared_error)
        precisions = self.random.gamma(SHAPE + counts / 2, 1 / (RATE + squares / 2))
        self.alphas, self.tau = precisions[self.groups], float(precisions[-1])

    def measure_curvature(self) -> None:
        x, network = self.fit.x, self.fit.network
        some = x[:: math.ceil(len(x) / CURVATURE_ROWS)]
        squares = sum((each**2).sum(0) for _, each in jacobians(network, self.weights, some))
        means = [tensor.mean() for tensor in network.tensors(squares * len(x) / len(some))]
        self.curvature = np.repeat(means, np.diff(network.bounds))

    def move(self, steps: int) -> float:
        """One trajectory. Returns the probability that it had of being accepted."""
        momentum = self.random.standard_normal(len(self.weights))
        jitter = self.random.uniform(0.7, 1.3)  # or a trajectory could keep ending where it began
        strides = jitter * self.epsilon / np.sqrt(self.alphas + self.tau * self.curvature)
        end = self.leapfrog(self.weights, momentum, strides, self.alphas, self.tau, steps)
        with np.errstate(all="ignore"):
            fall = self._energy(self.weights, momentum, self.squared_error) - self._energy(*end)
        probability = math.exp(min(fall, 0)) if math.isfinite(fall) else 0.0
        if self.random.random() < probability:
            self.weights, _, self.squared_error = end
        return probability

    def _energy(self, weights: np.ndarray, momentum: np.ndarray, squared_error: float) -> float:
        return float((self.alphas * weights**2 + momentum**2).sum() + self.tau * squared_error) / 2

    def sample(self, trajectories: int, steps: int, tick: Tick) -> tuple[np.ndarray, ...]:
        """The weights and the noises of the second half, and every mean squared error."""
        warm_up, history = trajectories // 2, []
        for number in range(trajectories):
            probability = self.move(steps)
            self.draw_precisions()
            if number < warm_up:
                self.epsilon *= math.exp(1.5 * (probability - ACCEPTANCE) / math.sqrt(number + 4))
                if number % CURVATURE_EVERY == 0:
                    self.measure_curvature()
            history.append((self.weights, self.tau**-0.5, self.squared_error / len(self.fit.x)))
            tick(1)
        weights, noises, errors = map(np.array, zip(*history, strict=True))
        return weights[warm_up:], noises[warm_up:], errors


def _groups(network: Network) -> np.ndarray:
    """For each weight, the number of the precision that it shares."""
    (features, units), *others = network.shapes
    sizes = [*[units] * features, *map(math.prod, others)]
    return np.repeat(np.arange(len(sizes)), sizes)


@dataclass(frozen=True, kw_only=True)
class HMC(Baseline):
    title = "Hamiltonian Monte Carlo"
    paper = "Neal 1996, Bayesian learning for neural networks"

    chains: int = option(4, whole(1, 64), help="each from its own start", takes="one")
    trajectories: int = option(
        200, whole(8, 100_000), help="of each chain; the second half is kept", takes="one"
    )
    leapfrogs: int | None = option(
        None, whole(1, 100_000), help="steps in a trajectory (from 150 down to 25, by the rows)"
    )

    @property
    def procedure(self) -> Procedure:
        return replace(super().procedure, copies=self.chains)

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        network, count = self.network(data, self.chains * self.trajectories), len(data.x)
        steps = self.leapfrogs or int(np.clip(ROWS_PER_TRAJECTORY // count, *LEAPFROGS))
        optimizer = Optimizer(RULES["adam"], {"lr": 0.01}, Schedule("cosine"))
        epochs = math.ceil(START_STEPS / math.ceil(count / 128))
        start = FitSpec(
            *(data.x, data.y, network, 0.1 / count),
            epochs=epochs,
            batch_size=128,
            seed=seed,
            optimizer=optimizer,
        )
        return CustomJob(
            partial(_run_chain, data, start, self.trajectories, steps),
            steps=self.trajectories,
            work=start.work + 3 * self.trajectories * steps * count * network.size,
            brief=partial(_run_chain, data, start.briefly(), 2, 1),
        )


def _run_chain(
    data: Standardised, start: FitSpec, trajectories: int, steps: int, engine: Engine, tick: Tick
) -> FittedModel:
    chain = Chain(start, training.train(start, ignore).weights)
    weights, noises, errors = chain.sample(trajectories, steps, tick)
    model = sampled_model(data, start.network, weights, noises)
    return FittedModel(replace(model, chains=1), errors)
