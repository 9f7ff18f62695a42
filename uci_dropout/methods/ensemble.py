"""The best predictive distribution that we can get from small networks: `--method ensemble`.

One recipe for all data. It depends on the size and shape of the training rows, and the members are
picked on held-out rows. docs/ensemble.md says how it was developed and what each part is worth.
"""

import math
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.engines.contract import FitSpec, Optimizer
from uci_dropout.engines.likelihoods import MixtureDensity
from uci_dropout.engines.network import Network
from uci_dropout.execution.jobs import Job, NetworkJob
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import option, whole
from uci_dropout.models.model import SMALLEST_SCALE
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.race import Race
from uci_dropout.search.rows import CROSS_VALIDATION, Subset, TrainingSet
from uci_dropout.search.space import Space
from uci_dropout.search.views import GUIDED, seen_as

BETAS, WARMUP = (0.9, 0.99), 0.05
LR_TIMES_UNITS = 0.36
LENGTHS = (1 / 64, 1 / 16, 1 / 4, 1.0)  # as shares of the longest training
WIDE_TABLE = 50  # it has more columns than this


@dataclass(frozen=True)
class Regime:
    """One way to train a member. Each is the best for some kind of data."""

    name: str
    view: str  # see `seen_as`
    dropout: float
    weight_decay: float
    activation: str = "silu"
    suits_wide_tables: bool = True


REGIMES = (
    Regime("noisy", "guided", 0.1, 1.0),
    Regime("stepped", "guided and binned", 0.03, 0.2, "relu"),
    Regime("smooth", "plain", 0, 0.3),
    Regime("precise", "plain", 0, 0.03, suits_wide_tables=False),  # the next does as well
    Regime("collinear", "whitened", 0, 0.01),
)


@dataclass(frozen=True, kw_only=True)
class Ensemble(Method):
    title = "the ensemble of mixture-density networks"
    paper = "This package's own recipe: docs/ensemble.md"

    name: str = "ensemble"
    members: int = option(8, whole(1, 100), help="networks in the ensemble", takes="one")
    # The recipe's ingredients. They are no options, but an ablation can take each away.
    passes: int = 3
    hidden: int = 3
    components: int = 4
    schedule: str = "cosine"
    weigh_by_scale: bool = True
    calibrated: bool = True
    regimes: tuple[Regime, ...] = REGIMES
    # What the search chose.
    regime: str = ""
    length: float = 1.0

    @property
    def procedure(self) -> Procedure:
        return Procedure(Race("length"), CROSS_VALIDATION, self.members, fits_noise=self.calibrated)

    def space(self, training: TrainingSet) -> Space:
        is_narrow = training.x.shape[1] <= WIDE_TABLE
        names = [each.name for each in self.regimes if is_narrow or each.suits_wide_tables]
        return Space({"regime": names, "length": LENGTHS})

    def job(self, rows: Subset, seed: Seed) -> Job:
        (regime,) = (each for each in self.regimes if each.name == self.regime)
        training, count = rows.whole, len(rows.whole.y)
        data = seen_as(regime.view, rows)
        layers = [60 if count < 20_000 else 120] * self.hidden
        if regime.view in GUIDED and count < 5000:  # the additive model has done much of the work
            layers = [30] * min(self.hidden, 2)
        batch_size = 64 if count < 3000 else 128
        longest_epochs = 4000 * (count / 500) ** 0.6 / math.ceil(count / batch_size)
        gap = training.once(resolution, partial(resolution, training.y))
        floor = max(gap / 2 / float(data.y_scaling.spread), SMALLEST_SCALE)
        sizes = data.x.shape[1], *layers, 3 * self.components
        options = {
            "lr": LR_TIMES_UNITS / layers[0],
            "betas": BETAS,
            "weight_decay": regime.weight_decay,
        }
        fit = FitSpec(
            data.x,
            data.y,
            Network(sizes, 0.0, regime.dropout, regime.activation),
            penalty=0.0,
            epochs=math.ceil(self.length * longest_epochs),
            batch_size=batch_size,
            seed=seed,
            optimizer=Optimizer(RULES["adamw"], options, Schedule(self.schedule, WARMUP)),
            likelihood=MixtureDensity(floor, self.weigh_by_scale),
        )
        return NetworkJob(fit, data.inputs, data.y_scaling, passes=self.passes)

    def settings(self) -> dict[str, Any]:
        chosen = "name", "regime", "length"
        recipe = {key: value for key, value in asdict(self).items() if key not in chosen}
        return {"method": self.name, **recipe}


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
