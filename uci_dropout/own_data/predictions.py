"""A model's distribution for any number of rows, worked out in bounded memory and on all cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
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


@dataclass(eq=False)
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
        return np.concatenate(self._results(function))

    def together(self, *names: str) -> tuple[np.ndarray, ...]:
        """Each named method's result, from one pass."""
        results = self._results(lambda block, _: [getattr(block, name)() for name in names])
        if len(results) == 1:
            return tuple(results[0])
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def _results(self, function: RowFunction) -> list[Any]:
        if len(self.x) <= ROWS_PER_TASK:
            return self._predict(0, function, self.engines[0], ignore)
        starts = range(0, len(self), ROWS_PER_TASK)
        tasks = [partial(self._predict, first, function) for first in starts]
        return list(chain.from_iterable(Workers(self.engines, self.jobs).run(tasks)))

    @np.errstate(all="ignore")
    def _predict(self, first: int, function: RowFunction, engine: Engine, tick: Tick) -> list[Any]:
        results = []
        for block in self.model.predict(self.x[first : first + ROWS_PER_TASK], engine):
            tick(0)
            is_usable = block.stretch < LARGEST_STRETCH  # not if it is NaN
            if np.count_nonzero(is_usable) < len(is_usable):
                row = f"the row at position {first + int(is_usable.argmin())}"
                raise InputError(f"{row} is too far from the training rows to predict")
            stop = first + len(is_usable)
            results.append(function(block, slice(first, stop)))
            first = stop
        return results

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
