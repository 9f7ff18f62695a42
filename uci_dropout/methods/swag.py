"""SWAG: Maddox et al., "A simple baseline for Bayesian uncertainty in deep learning" (2019).

SGD runs at a constant rate, and its weights are collected over the second half. With their mean
and variances, and the last K of them less that mean as the columns of D, the posterior is

    Normal(mean, scale * (diag(variances) + D D^T / (K - 1)))
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.engines.contract import FitSpec, Optimizer, TrainedWeights
from uci_dropout.errors import require_not_negative, require_positive
from uci_dropout.execution.jobs import Job
from uci_dropout.methods.baseline import (
    TrainedBaseline,
    posterior_job,
    sampled_model,
    with_snapshots,
)
from uci_dropout.methods.options import Several, option, whole
from uci_dropout.models.model import Model
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.rows import Standardised, Subset

SNAPSHOTS, MOMENTUM, WARMUP = 100, 0.9, 0.05


@dataclass(frozen=True, kw_only=True)
class Swag(TrainedBaseline):
    title = "SWAG"
    paper = "Maddox et al. 2019, A simple baseline for Bayesian uncertainty in deep learning"

    lr: float = option(
        Several(0.005, 0.02, 0.05), require_positive, help="SGD's rate", takes="range"
    )
    weight_decay: float = option(
        Several(1e-4, 3e-3, 3e-2), require_not_negative, help="SGD's", takes="range"
    )
    rank: int = option(20, whole(2, SNAPSHOTS), help="of the covariance's low-rank part")
    scale: float = option(0.5, require_positive, help="multiplies the covariance")
    samples: int = option(30, whole(1, 10_000), help="weight samples for each prediction")

    def job(self, rows: Subset, seed: Seed) -> Job:
        data = rows.standardised
        options = {"lr": self.lr, "momentum": MOMENTUM, "weight_decay": self.weight_decay}
        optimizer = Optimizer(RULES["sgd"], options, Schedule("constant", WARMUP))
        fit = self.fit_spec(data, self.network(data, SNAPSHOTS + self.samples), seed, optimizer)
        fit = with_snapshots(fit, SNAPSHOTS, 0.5)
        return posterior_job(fit, data, partial(self._posterior, data, fit))

    def _posterior(self, data: Standardised, fit: FitSpec, trained: TrainedWeights) -> Model:
        snapshots = np.array([each.weights for each in trained.snapshots], float)
        weights = self.draw(snapshots, generator(fit.seed, Stream.PASSES))
        return sampled_model(data, fit.network, weights)

    def draw(self, snapshots: np.ndarray, random: np.random.Generator) -> np.ndarray:
        mean = snapshots.mean(0)
        deviations = snapshots[-self.rank :] - mean
        diagonal = snapshots.std(0) * random.standard_normal((self.samples, len(mean)))
        mixes = random.standard_normal((self.samples, len(deviations)))
        low_rank = np.einsum("sk,kw->sw", mixes, deviations) / np.sqrt(len(deviations) - 1)
        return mean + np.sqrt(self.scale) * (diagonal + low_rank)
