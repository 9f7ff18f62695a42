"""Grid search: every pair of dropout and tau, under every combination of optimizer options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from uci_dropout.methods.dropout import Evaluate
from uci_dropout.methods.method import Choice, TrainingSet, Trial
from uci_dropout.models.features import Scaling
from uci_dropout.search.optimizers import OptimizerSpace

# Times 1 / a pilot's squared error. Dropout explains part of that error, so the best tau is higher.
PILOT_FACTORS = (0.7, 1.4, 2.8)

Values = tuple[float, ...]


@dataclass(frozen=True)
class Grid:
    dropouts: Values
    taus: Values | None  # None: a pilot fit on each set finds three
    optimizers: OptimizerSpace
    name: str = "grid"

    def describe(self) -> dict[str, Any]:
        return {"search": self.name, "dropout": self.dropouts, "tau": self.taus}

    def rounds(self) -> list[int]:
        cells = len(self._cells(self.taus or PILOT_FACTORS))
        if self.taus is None:
            return [1, cells]
        return [cells] if cells > 1 else []

    def first_choice(self) -> Choice:
        return self._cells(self.taus or [1.0])[0][1]

    def run(self, sets: Sequence[TrainingSet], evaluate: Evaluate) -> list[list[Trial]]:
        grids = [self.taus] * len(sets) if self.taus else self._find_taus(sets, evaluate)
        return evaluate([self._cells(taus) for taus in grids])

    def _cells(self, taus: Sequence[float]) -> list[tuple[int, Choice]]:
        """A pair has one seed under all options, so that they compete on equal terms."""
        return [
            (number, {"dropout": dropout, "tau": tau, **options})
            for number, (dropout, tau) in enumerate(product(self.dropouts, taus))
            for options in self.optimizers.combinations()
        ]

    def _find_taus(self, sets: Sequence[TrainingSet], evaluate: Evaluate) -> list[Values]:
        spreads = [float(Scaling.of(training.y).spread) for training in sets]
        pilots = evaluate([self._cells([spread**-2])[:1] for spread in spreads])
        errors = [
            max(pilot.outcome.scores.get("rmse", spread), 1e-4 * spread)
            for (pilot,), spread in zip(pilots, spreads, strict=True)
        ]
        return [tuple(factor / error**2 for factor in PILOT_FACTORS) for error in errors]

    def edges(self, training: TrainingSet, trials: Sequence[Trial], chosen: Choice) -> list[str]:
        axes = {name: [trial.choice[name] for trial in trials] for name in chosen}
        return listed_edges(axes, chosen)


def listed_edges(axes: Mapping[str, Sequence[Any]], chosen: Choice) -> list[str]:
    """Which choices are the largest or the smallest of several numbers."""
    edges = []
    for name, values in axes.items():
        if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
            ends = {min(values): f"smallest {name}", max(values): f"largest {name}"}
            edges += [ends[chosen[name]]] if chosen[name] in ends else []
    return edges
