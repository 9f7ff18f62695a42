"""A model's predictions for any number of rows, in bounded memory and on all cores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from uci_dropout.engines.fit import Engine, Tick
from uci_dropout.errors import InputError, require_fraction, require_positive
from uci_dropout.model import Predictor
from uci_dropout.parallel import Workers
from uci_dropout.predictive import Mixture

ROWS_PER_TASK = 4096
RowFunction = Callable[[Mixture, slice], Any]  # of a block, and which rows it has


def predict_rows(
    model: Predictor, x: np.ndarray, function: RowFunction, engines: tuple[Engine, ...], jobs: int
) -> np.ndarray:
    """The function's results for all rows, end to end."""
    tasks = [
        partial(_predict, model, x, first, function) for first in range(0, len(x), ROWS_PER_TASK)
    ]
    return np.concatenate(Workers(engines, min(jobs, len(tasks))).run(tasks))


def _predict(
    model: Predictor, x: np.ndarray, first: int, function: RowFunction, engine: Engine, tick: Tick
) -> np.ndarray:
    results = []
    with np.errstate(all="ignore"):
        for mixture in model.predict(x[first : first + ROWS_PER_TASK], engine):
            tick(0)
            if not (finite := np.isfinite(mixture.std())).all():
                raise InputError(
                    f"the row at position {first + int(finite.argmin())} is too far from the "
                    "training rows to predict"
                )
            results.append(function(mixture, slice(first, first + len(mixture))))
            first += len(mixture)
    return np.concatenate(results)


def central_levels(coverage: float) -> tuple[float, float]:
    coverage = require_positive("coverage", require_fraction("coverage", coverage))
    return (1 - coverage) / 2, (1 + coverage) / 2
