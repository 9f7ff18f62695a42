"""Grid search: every combination of the axes' values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.space import Choice, Evaluate, Space, Trial, listed_edges


@dataclass(frozen=True)
class Grid:
    text = "grid search"

    def preview(self, space: Space) -> list[list[Choice]]:
        choices = [candidate.choice for candidate in space.grid()]
        return [choices[:1], choices] if space.pilot else [choices]

    def run(
        self, spaces: Sequence[Space], sets: Sequence[TrainingSet], evaluate: Evaluate
    ) -> list[list[Trial]]:
        pilots = evaluate([space.grid()[:1] if space.pilot else [] for space in spaces])
        return evaluate([_piloted(*pair).grid() for pair in zip(spaces, pilots, strict=True)])

    def best(self, trials: Sequence[Trial]) -> Trial:
        return max(trials, key=lambda trial: trial.merit)

    def edges(self, space: Space, trials: Sequence[Trial], chosen: Choice) -> list[str]:
        axes = {name: [trial.choice[name] for trial in trials] for name in chosen}
        return listed_edges(axes, chosen)


def _piloted(space: Space, trials: Sequence[Trial]) -> Space:
    if not space.pilot:
        return space
    values = space.pilot.values(trials[0].scores.get("rmse"))
    return replace(space, axes={**space.axes, space.pilot.axis: values})
