"""A race up a ladder of training lengths, in which a choice climbs only while that pays.

Noisy data are best served by short training, and so cost little. Precise data go to the top.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from uci_dropout.search.grid import Grid
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.space import Candidate, Choice, Evaluate, Space, Trial

MOST_CLIMBERS = 2  # from the second rung on
# A step up must gain this much log-likelihood for each row, plus LUCK over the root of the rows.
LEAST_GAIN, LUCK = 0.01, 0.5


@dataclass(frozen=True)
class Race(Grid):
    text = "a race of training lengths"

    axis: str  # its values are the rungs, ascending

    def preview(self, space: Space) -> list[list[Choice]]:
        """As if the race went to the top."""
        rungs = enumerate(zip(*self._ladders(space), strict=True))
        return [
            [each.choice for each in (rung if level < 2 else rung[-MOST_CLIMBERS:])]
            for level, rung in rungs
        ]

    def run(
        self, spaces: Sequence[Space], sets: Sequence[TrainingSet], evaluate: Evaluate
    ) -> list[list[Trial]]:
        fields = [[_Runner(ladder) for ladder in self._ladders(space)] for space in spaces]
        for level in range(max(len(space.axes[self.axis]) for space in spaces)):
            climbers = [
                _climbers(runners, level, len(training.y))
                for runners, training in zip(fields, sets, strict=True)
            ]
            trials = evaluate([[runner.ladder[level] for runner in own] for own in climbers])
            for runner, trial in zip(chain(*climbers), chain(*trials), strict=True):
                runner.trials.append(trial)
        return [[trial for runner in runners for trial in runner.trials] for runners in fields]

    def _ladders(self, space: Space) -> list[list[Candidate]]:
        """One for each combination of the other axes."""
        grid = space.grid()
        rungs = [
            [each for each in grid if each.choice[self.axis] == length]
            for length in space.axes[self.axis]
        ]
        return list(map(list, zip(*rungs, strict=True)))


@dataclass(frozen=True)
class _Runner:
    ladder: list[Candidate]
    trials: list[Trial] = field(default_factory=list)  # of the rungs so far

    @property
    def gain(self) -> float:
        return self.trials[-1].merit - self.trials[-2].merit

    @property
    def hope(self) -> float:
        """Its merit on the next rung, if it gains as much again."""
        return self.trials[-1].merit + self.gain


def _climbers(runners: Sequence[_Runner], level: int, rows: int) -> list[_Runner]:
    ready = [each for each in runners if len(each.trials) == level < len(each.ladder)]
    if level < 2:
        return ready
    best = max(trial.merit for each in runners for trial in each.trials)
    least = LEAST_GAIN + LUCK / math.sqrt(rows)
    hopeful = [each for each in ready if each.hope > best + least]
    return sorted(hopeful, key=lambda each: -each.hope)[:MOST_CLIMBERS]
