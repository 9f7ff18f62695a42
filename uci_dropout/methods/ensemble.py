"""The best predictive distribution that we can get from small networks: `--method ensemble`.

One recipe for all data. It depends on the size and shape of the training rows, and the members are
picked on held-out rows. docs/ensemble.md says how it was developed and what each part is worth.
"""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uci_dropout.engines.fit import Fit
from uci_dropout.features import Scaling, View
from uci_dropout.methods.method import TrainingSet
from uci_dropout.methods.selection import SMALLEST_SCALE, Candidate
from uci_dropout.network import Network
from uci_dropout.optimizers import OptimizerSpace
from uci_dropout.schedules import Schedule


@dataclass(frozen=True)
class Regime:
    view: str  # plain, whitened or binned
    length: float  # as a share of the longest training
    dropout: float

    def __str__(self) -> str:
        return f"{self.view}, length {self.length:g}, dropout {self.dropout:g}"


REGIMES = (
    Regime("plain", 0.1, 0.1),
    Regime("plain", 0.3, 0.03),
    Regime("plain", 1, 0),
    Regime("whitened", 1, 0),
    Regime("binned", 0.1, 0.1),
    Regime("binned", 0.5, 0.03),
)


@dataclass(frozen=True)
class Ensemble:
    """The fields are the recipe's ingredients, so that an ablation can take each away."""

    members: int = 8
    passes: int = 4
    hidden: int = 3
    activation: str = "silu"
    components: int = 3
    lr: float = 0.01
    weight_decay: float = 0.05
    schedule: str = "cosine"
    regimes: tuple[Regime, ...] = REGIMES

    @cached_property
    def optimizers(self) -> OptimizerSpace:
        options = {"weight_decay": self.weight_decay, "betas": (0.9, 0.99)}
        return OptimizerSpace("adamw", options, self.lr, Schedule(self.schedule, warmup=0.05))

    def describe(self) -> dict[str, Any]:
        return {"method": "ensemble", **asdict(self)}

    def candidates(self, training: TrainingSet, y_scaling: Scaling) -> list[Candidate]:
        rows = len(training.y)
        units = 60 if rows < 20_000 else 120
        batch_size = 64 if rows < 3000 else 128
        steps = 4000 * (rows / 500) ** 0.6
        options = {
            "plain": {},
            "whitened": {"whitened": True},
            "binned": {"bins": min(48, round(rows**0.5 / 3) + 1)},
        }
        views = {regime.view: options[regime.view] for regime in self.regimes}
        inputs = {name: View.of(training.x, **each) for name, each in views.items()}  # type: ignore[arg-type]
        xs = {name: view.apply(training.x) for name, view in inputs.items()}
        y = y_scaling.apply(training.y)[:, None]
        floor = max(resolution(training.y) / 2 / float(y_scaling.spread), SMALLEST_SCALE)
        optimizer = self.optimizers.build(self.optimizers.combinations()[0])
        found = []
        for regime in self.regimes:
            x = xs[regime.view]
            sizes = x.shape[1], *[units] * self.hidden, 3 * self.components
            network = Network(sizes, 0.0, regime.dropout, self.activation)
            epochs = math.ceil(regime.length * steps / math.ceil(rows / batch_size))
            fit = Fit(x, y, network, 0.0, epochs, batch_size, training.seed, optimizer, floor)
            found.append(Candidate({"candidate": str(regime)}, inputs[regime.view], fit))
        return found


def resolution(y: np.ndarray) -> float:
    """The typical gap from a row's target to the nearest other value.

    Gaussians at least half a gap wide sum to within 1.5% of 1 over a grid of such values, so a
    density cannot gain by spiking on them.
    """
    values, counts = np.unique(y, return_counts=True)
    if len(values) == 1:
        return 0.0
    gaps = np.diff(values)
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    return float(np.median(np.repeat(nearest, counts)))
