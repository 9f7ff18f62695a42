"""Concrete dropout: Gal, Hron & Kendall 2017. Each layer's rate p is learnt, and not searched.

The masks are relaxed, so that the loss has a gradient in p. With a learnt noise precision tau, a
prior length-scale l and N rows, it is

    tau * mean squared error - ln tau
        + sum over layers of (l^2 sum(W^2) / (1 - p) + 2 inputs (p ln p + (1 - p) ln(1 - p))) / N
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.engines.contract import Engine, FitSpec, Optimizer, Tick
from uci_dropout.engines.cpu import training
from uci_dropout.engines.cpu.relaxation import RelaxedNetwork, keep_share
from uci_dropout.errors import require_not_negative, require_positive
from uci_dropout.execution.jobs import CustomJob, FittedModel, Job
from uci_dropout.methods.baseline import TrainedBaseline, sampled_model
from uci_dropout.methods.options import Several, option, whole
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.rows import Standardised, Subset


@dataclass(frozen=True, kw_only=True)
class ConcreteDropout(TrainedBaseline):
    title = "concrete dropout"
    paper = "Gal, Hron & Kendall 2017, Concrete dropout"
    published = "concrete-dropout"

    lengthscale: float = option(
        Several(0.1, 1.0, 3.0), require_not_negative, help="the prior's", takes="range"
    )
    lr: float = option(0.01, require_positive, help="Adam's rate, before its cosine decay")
    samples: int = option(200, whole(1, 10_000), help="masks for each prediction")

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        costs = self.lengthscale**2 / len(data.x), 2 / len(data.x)
        network = RelaxedNetwork(
            self.network(data, self.samples).sizes, 0, 0, self.activation, *costs
        )
        optimizer = Optimizer(RULES["adam"], {"lr": self.lr}, Schedule("cosine"))
        fit = self.fit_spec(data, network, seed, optimizer)
        train = partial(_train, data, network, self.samples)
        return CustomJob(
            partial(train, fit), fit.steps, 3 * fit.work, partial(train, fit.briefly())
        )


def _train(
    data: Standardised,
    network: RelaxedNetwork,
    samples: int,
    fit: FitSpec,
    engine: Engine,
    tick: Tick,
) -> FittedModel:
    trained = training.train(fit, tick)
    if trained.diverged:
        return FittedModel(None, trained.losses)
    *logits, log_precision = network.tensors(trained.weights)[-1].tolist()
    # One mask for all rows is the same as scaling the weights that leave each input.
    weights = np.tile(trained.weights[: network.plain.size], (samples, 1))
    random = generator(fit.seed, Stream.PASSES)
    for matrices, odds in zip(network.plain.tensors(weights)[::2], np.exp(logits), strict=True):
        u = random.random((*matrices.shape[:2], 1))
        matrices *= keep_share(odds * u / (1 - u)) * (1 + odds)
    model = sampled_model(data, network.plain, weights, np.exp(-log_precision / 2))
    return FittedModel(model, trained.losses)
