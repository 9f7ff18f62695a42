"""A model's distribution for any number of rows, worked out in bounded memory and on all cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from uci_dropout.distributions.contract import Distribution
from uci_dropout.engines.contract import Engine, Tick, ignore
from uci_dropout.errors import InputError, require_level
from uci_dropout.execution.workers import Workers
from uci_dropout.own_data.model import TableModel

ROWS_PER_TASK = 4096
LARGEST_STRETCH = 1e12
RowFunction = Callable[[Distribution, slice], Any]  # of a block, and which rows it has


@dataclass(frozen=True, eq=False)
class Predictions(Distribution):
    """Nothing is kept: each method passes the rows through the networks again."""

    model: TableModel
    x: np.ndarray
    engines: tuple[Engine, ...]
    jobs: int

    def __len__(self) -> int:
        return len(self.x)

    def each_block(self, function: RowFunction) -> np.ndarray:
        """The function's results for all rows, end to end."""
        starts = range(0, len(self), ROWS_PER_TASK)
        tasks = [partial(self._predict, first, function) for first in starts]
        if len(tasks) == 1:
            return tasks[0](self.engines[0], ignore)
        return np.concatenate(Workers(self.engines, self.jobs).run(tasks))

    def _predict(self, first: int, function: RowFunction, engine: Engine, tick: Tick) -> np.ndarray:
        results = []
        with np.errstate(all="ignore"):
            for block in self.model.predict(self.x[first : first + ROWS_PER_TASK], engine):
                tick(0)
                finite = np.isfinite(block.centre) & (block.stretch < LARGEST_STRETCH)
                if not finite.all():
                    row = f"the row at position {first + int(finite.argmin())}"
                    raise InputError(f"{row} is too far from the training rows to predict")
                results.append(function(block, slice(first, first + len(block))))
                first += len(block)
        return np.concatenate(results)

    def together(self, *names: str) -> np.ndarray:
        """A row for each named method, from one pass."""
        return self.each_block(lambda block, _: np.array([getattr(block, n)() for n in names]).T).T

    def _at(self, name: str, y: np.ndarray) -> np.ndarray:
        y = np.broadcast_to(np.asarray(y, float), len(self))
        return self.each_block(lambda block, rows: getattr(block, name)(y[rows]))

    def mean(self) -> np.ndarray:
        return self.each_block(lambda block, _: block.mean())

    def std(self) -> np.ndarray:
        return self.together("std")[0]

    def model_std(self) -> np.ndarray:
        return self.together("model_std")[0]

    def noise_std(self) -> np.ndarray:
        return self.together("noise_std")[0]

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._at("log_density", y)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._at("cdf", y)

    def crps(self, y: np.ndarray) -> np.ndarray:
        return self._at("crps", y)

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        checked = [require_level("each level", level) for level in np.ravel(levels)]
        return self.each_block(lambda block, _: block.quantiles(checked))

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        seed = random.integers(2**63)  # each block has its own stream, whichever thread takes it
        return self.each_block(
            lambda block, rows: block.sample(count, np.random.default_rng([seed, rows.start]))
        )


def central_levels(coverage: float) -> tuple[float, float]:
    coverage = require_level("coverage", coverage)
    return (1 - coverage) / 2, (1 + coverage) / 2
