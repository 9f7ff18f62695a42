"""One MC-dropout network for a user's own data: the candidates behind `MCDropoutRegressor`."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from uci_dropout.engines.contract import FitSpec
from uci_dropout.methods.architecture import Architecture
from uci_dropout.methods.method import TrainingSet
from uci_dropout.models.features import Scaling
from uci_dropout.search.optimizers import OptimizerSpace
from uci_dropout.search.selection import Candidate

DROPOUTS = (0.001, 0.02, 0.2)
LONGEST_STEPS, LONGEST_EPOCHS = 16_000, (20, 2000)  # the steps, unless the epochs leave this range
SHORTER = (1, 4, 16, 64, 256)


@dataclass(frozen=True)
class Tuned:
    architecture: Architecture
    optimizers: OptimizerSpace
    dropouts: tuple[float, ...]
    epochs: tuple[int, ...] | None
    tau: float | None
    members = 1

    @property
    def passes(self) -> int:
        return self.architecture.samples

    def describe(self) -> dict[str, Any]:
        own = {"method": "tuned", "dropout": self.dropouts, "lengths": self.epochs, "tau": self.tau}
        return own | vars(self.architecture) | self.optimizers.describe()

    def candidates(self, training: TrainingSet, y_scaling: Scaling) -> list[Candidate]:
        inputs, shape = Scaling.of(training.x), self.architecture
        x, y = inputs.apply(training.x), y_scaling.apply(training.y)[:, None]
        noise = self.tau and self.tau**-0.5 / float(y_scaling.spread)
        axes = self.dropouts, self.epochs or self._lengths(len(x)), self.optimizers.combinations()
        found = []
        for dropout, epochs, options in product(*axes):
            # Dropping a feature moves a prediction by more than the noise of a precise target.
            network = shape.network(x.shape[1], 0.0, dropout)
            penalty = shape.penalty(dropout, len(x), tau=1.0)  # the target's own units play no part
            optimizer = self.optimizers.build(options)
            fit = FitSpec(
                x, y, network, penalty, epochs, shape.batch_size, training.seed, optimizer
            )
            choice = {"dropout": dropout, "epochs": epochs, **options}
            found.append(Candidate(choice, inputs, fit, noise))
        return found

    def _lengths(self, rows: int) -> list[int]:
        (fewest, most), batches = LONGEST_EPOCHS, math.ceil(rows / self.architecture.batch_size)
        longest = min(max(LONGEST_STEPS // batches, fewest), most)
        return sorted({math.ceil(longest / factor) for factor in SHORTER})
