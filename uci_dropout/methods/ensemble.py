"""The best predictive distribution that we can get from small networks: `--method ensemble`.

One recipe for all data. It depends on the size and shape of the training rows, and the members are
picked on held-out rows. docs/ensemble.md says how it was developed and what each part is worth.
"""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.network import Network
from uci_dropout.methods.method import TrainingSet
from uci_dropout.models.features import Scaling, View
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.optimizers import OptimizerSpace
from uci_dropout.search.selection import SMALLEST_SCALE, Candidate

BETAS, WARMUP = (0.9, 0.99), 0.05
LR_TIMES_UNITS = 0.36


@dataclass(frozen=True)
class Regime:
    """One way to train a member. Each is the best for some kind of data."""

    name: str
    view: str  # plain, whitened or binned: see `View`
    length: float  # as a share of the longest training
    dropout: float
    weight_decay: float
    activation: str = "silu"


REGIMES = (
    Regime("noisy", "plain", 0.05, 0.3, 0.05),
    Regime("smooth", "plain", 1, 0, 0.3),
    Regime("precise", "plain", 1, 0, 0.03),
    Regime("rugged", "plain", 1, 0.02, 0.05, "relu"),
    Regime("collinear and noisy", "whitened", 0.2, 0.05, 0.05),
    Regime("collinear and precise", "whitened", 1, 0, 0.01),
    Regime("stepped and noisy", "binned", 0.15, 0.1, 0.05),
    Regime("stepped and rugged", "binned", 0.7, 0.03, 0.1, "relu"),
)


@dataclass(frozen=True)
class Ensemble:
    """The fields are the recipe's ingredients, so that an ablation can take each away."""

    members: int = 8
    passes: int = 3
    hidden: int = 3
    components: int = 4
    schedule: str = "cosine"
    weigh_by_scale: bool = True
    calibrated: bool = True
    regimes: tuple[Regime, ...] = REGIMES

    @cached_property
    def optimizers(self) -> OptimizerSpace:
        return OptimizerSpace("adamw", schedule=Schedule(self.schedule, WARMUP))

    def describe(self) -> dict[str, Any]:
        return {"method": "ensemble", **asdict(self)}

    def candidates(self, training: TrainingSet, y_scaling: Scaling) -> list[Candidate]:
        rows = len(training.y)
        units = 60 if rows < 20_000 else 120
        lr = LR_TIMES_UNITS / units
        batch_size = 64 if rows < 3000 else 128
        longest_epochs = 4000 * (rows / 500) ** 0.6 / math.ceil(rows / batch_size)
        views = {name: _view(name, training.x) for name in {each.view for each in self.regimes}}
        xs = {name: view.apply(training.x) for name, view in views.items()}
        y = y_scaling.apply(training.y)[:, None]
        floor = max(resolution(training.y) / 2 / float(y_scaling.spread), SMALLEST_SCALE)

        def candidate(regime: Regime) -> Candidate:
            x = xs[regime.view]
            sizes = x.shape[1], *[units] * self.hidden, 3 * self.components
            options = {"lr": lr, "betas": BETAS, "weight_decay": regime.weight_decay}
            fit = FitSpec(
                x,
                y,
                Network(sizes, 0.0, regime.dropout, regime.activation),
                penalty=0.0,
                epochs=math.ceil(regime.length * longest_epochs),
                batch_size=batch_size,
                seed=training.seed,
                optimizer=self.optimizers.build(options),
                scale_floor=floor,
                weigh_by_scale=self.weigh_by_scale,
            )
            noise = None if self.calibrated else 1.0
            return Candidate({"regime": regime.name}, views[regime.view], fit, noise)

        return list(map(candidate, self.regimes))


def _view(name: str, x: np.ndarray) -> View:
    bins = min(48, round(math.sqrt(len(x)) / 3) + 1)
    return View.of(x, whitened=name == "whitened", bins=bins if name == "binned" else 0)


def resolution(y: np.ndarray) -> float:
    """The typical gap from a row's target to the nearest other value.

    A Gaussian at least half a gap wide sums to within 1.5% of 1 over a grid of such values, so a
    density cannot gain by spiking on them.
    """
    values, counts = np.unique(y, return_counts=True)
    if len(values) == 1:
        return 0.0
    gaps = np.diff(values)
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    # One very common value, such as 0, must not set the scale for all the others.
    return float(min(np.median(np.repeat(nearest, counts)), np.median(nearest)))
