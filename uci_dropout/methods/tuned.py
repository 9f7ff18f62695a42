"""One MC-dropout network for a user's own data: the method behind `MCDropoutRegressor`."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from uci_dropout._base.seeds import Seed
from uci_dropout.errors import (
    require_choice,
    require_fraction,
    require_not_negative,
    require_positive,
)
from uci_dropout.execution.jobs import Job
from uci_dropout.methods.dropout import LENGTHSCALE, prior_penalty
from uci_dropout.methods.network import NetworkMethod
from uci_dropout.methods.options import Several, option, values_of, whole
from uci_dropout.search.grid import Grid
from uci_dropout.search.procedure import Procedure
from uci_dropout.search.race import Race
from uci_dropout.search.rows import CROSS_VALIDATION, Subset, TrainingSet
from uci_dropout.search.space import Space
from uci_dropout.search.views import seen_as

LONGEST_STEPS, LONGEST_EPOCHS = 16_000, (20, 2000)  # the steps, unless the epochs leave this range
NARROW, ROWS_PER_COLUMN = 50, 8  # beyond both, all columns as they are only overfit, and slowly
VIEWS = ("plain", "guided")
SHORTER = (1, 4, 16, 64, 256)


@dataclass(frozen=True, kw_only=True)
class TunedDropout(NetworkMethod):
    epochx: int = 1
    dropout: float = option(Several(0.001, 0.02, 0.2), require_fraction, help="", takes="range")
    epochs: Any = option(None, whole(1, 10**7), help="", takes="range")
    tau: float | None = option(None, require_positive, help="", takes="one")
    lengthscale: float = option(LENGTHSCALE, require_not_negative, help="")
    samples: int = option(256, whole(1, 10**6), help="")
    view: Any = option(None, partial(require_choice, choices=VIEWS), help="")

    @property
    def procedure(self) -> Procedure:
        strategy = Grid() if self.epochs else Race("epochs")
        return Procedure(strategy, CROSS_VALIDATION, fits_noise=self.tau is None)

    def space(self, training: TrainingSet) -> Space:
        rows, columns = training.x.shape
        is_wide = columns > max(NARROW, rows / ROWS_PER_COLUMN)
        views = ["plain"] if self.epochs else ["guided"] if is_wide else VIEWS
        settled = replace(
            self, view=self.view or Several(*views), epochs=self.epochs or self._lengths(rows)
        )
        return NetworkMethod.space(settled, training)

    def _lengths(self, rows: int) -> Several:
        batches = math.ceil(rows / max(values_of(self.batch_size)))
        longest = min(max(LONGEST_STEPS // batches, LONGEST_EPOCHS[0]), LONGEST_EPOCHS[1])
        return Several(*sorted({math.ceil(longest / factor) for factor in SHORTER}))

    def job(self, rows: Subset, seed: Seed) -> Job:
        whole, data = rows.whole, seen_as(self.view, rows)
        return replace(self, base_epochs=self.epochs).network_job(
            data,
            seed,
            # At tau 1, so that the target's own units play no part.
            penalty=prior_penalty(self.lengthscale, self.dropout, len(whole.y), tau=1.0),
            # Dropping a feature moves a prediction by more than the noise of a precise target.
            dropouts=(0.0, self.dropout),
            noise=self.tau**-0.5 / float(data.y_scaling.spread) if self.tau else 1.0,
            passes=self.samples,
        )
