"""A model's predictions for any number of rows, in bounded memory and on all cores."""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.errors import InputError, require_level
from uci_dropout.execution.workers import Workers
from uci_dropout.models.model import Model, Sampling

ROWS_PER_TASK = 4096
RowFunction = Callable[[Mixture, slice], Any]  # of a block, and which rows it has

# Drawing the masks takes longer than predicting a row. They stay out of the model and its pickle.
_SAMPLINGS: WeakKeyDictionary[Model, dict[Engine, Sampling]] = WeakKeyDictionary()


def predict_rows(
    model: Model, x: np.ndarray, function: RowFunction, engines: tuple[Engine, ...], jobs: int
) -> np.ndarray:
    """The function's results for all rows, end to end."""
    starts = range(0, len(x), ROWS_PER_TASK)
    tasks = [partial(_predict, model, x, first, function) for first in starts]
    return np.concatenate(Workers(engines, min(jobs, len(tasks))).run(tasks))


def _predict(
    model: Model, x: np.ndarray, first: int, function: RowFunction, engine: Engine, tick: Tick
) -> np.ndarray:
    samplings, results = _SAMPLINGS.setdefault(model, {}), []
    if engine not in samplings:
        samplings[engine] = Sampling(model, engine)
    with np.errstate(all="ignore"):
        for mixture in samplings[engine](x[first : first + ROWS_PER_TASK]):
            tick(0)
            if not (finite := np.isfinite(mixture.std())).all():
                row = f"the row at position {first + int(finite.argmin())}"
                raise InputError(f"{row} is too far from the training rows to predict")
            results.append(function(mixture, slice(first, first + len(mixture))))
            first += len(mixture)
    return np.concatenate(results)


def central_levels(coverage: float) -> tuple[float, float]:
    coverage = require_level("coverage", coverage)
    return (1 - coverage) / 2, (1 + coverage) / 2
