"""A user's own model under the protocol: fitted on each split's training rows, scored like ours."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from uci_dropout._base.seeds import Seed, seeding_globals
from uci_dropout._usercode.digest import of_code
from uci_dropout._usercode.loading import load_object, name_of
from uci_dropout.distributions.mixture import Mixture, from_samples
from uci_dropout.engines.contract import Engine, FitSpec, Tick
from uci_dropout.errors import InputError, blaming
from uci_dropout.execution.workers import Needs, Workers
from uci_dropout.methods.method import SearchResult, TrainingSet
from uci_dropout.models.features import column_means, fill_empty
from uci_dropout.models.model import Model

PREDICT, PREDICT_SAMPLES = "predict(X, return_std=True)", "predict_samples(X)"


class OwnMethod:
    def __init__(self, method: Any) -> None:
        """`method` is an estimator, a class or factory of one, or `file.py:name` for either."""
        self.name = name_of(method)
        self.source = load_object(method) if isinstance(method, str) else method
        self.needs = Needs(holds_gil=True, users_code=of_code(self.source))

    def describe(self) -> dict[str, Any]:
        return {"method": self.name, "method_code": self.needs.users_code}

    def rounds(self, training: TrainingSet) -> list[tuple[FitSpec, int]]:
        return []

    def dry_run(self, training: TrainingSet, engine: Engine) -> None:
        with _users_code(self.name, training.seed):
            _new_estimator(self.source)

    def fit(self, sets: Sequence[TrainingSet], workers: Workers) -> list[SearchResult]:
        tasks = [partial(_fit, self.name, self.source, training) for training in sets]
        return [SearchResult(model) for model in workers.run(tasks, [1] * len(tasks))]


def _new_estimator(source: Any) -> Any:
    from sklearn.base import clone

    if isinstance(source, type) or not hasattr(source, "fit"):
        estimator = source()
    else:  # a clone forgets whatever it was fitted on, which may have included test rows
        estimator = clone(source) if hasattr(source, "get_params") else copy.deepcopy(source)
    predicts = hasattr(estimator, "predict") or hasattr(estimator, "predict_samples")
    if not (hasattr(estimator, "fit") and predicts):
        raise InputError(f"a model needs fit(X, y), and {PREDICT} or {PREDICT_SAMPLES}")
    return estimator


def _fit(name: str, source: Any, training: TrainingSet, engine: Engine, tick: Tick) -> "_Fitted":
    means = column_means(training.x)
    with _users_code(name, training.seed):
        estimator = _new_estimator(source)
        estimator.fit(fill_empty(training.x, means), training.y)
    tick(1)
    return _Fitted(name, estimator, means, training.seed)


@dataclass(frozen=True, eq=False)
class _Fitted:
    name: str
    estimator: Any
    means: np.ndarray
    seed: Seed

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        x = fill_empty(x, self.means)
        if isinstance(model := getattr(self.estimator, "model_", None), Model):
            return model.predict(x, self.estimator.engines_[0])  # our own: the whole mixture
        with _users_code(self.name, self.seed):
            if has_samples := hasattr(self.estimator, "predict_samples"):
                answer = self.estimator.predict_samples(x)
            else:
                answer = self.estimator.predict(x, return_std=True)
            return from_samples(*_checked(self.name, answer, len(x), has_samples))


def _checked(name: str, answer: Any, rows: int, has_samples: bool) -> tuple[np.ndarray, np.ndarray]:
    """Means as rows x samples, and scales as rows x 1 or the same."""
    call = f"{name}: {PREDICT_SAMPLES if has_samples else PREDICT}"
    if not (isinstance(answer, tuple | list) and len(answer) == 2):
        raise InputError(f"{call} must return a pair: the predictions and their noise scale")
    means, scales = (np.asarray(part, float) for part in answer)
    if has_samples:
        fits, wanted = means.ndim == 2 and len(means) == rows and means.size, f"({rows}, samples)"
    else:
        fits, wanted = means.shape in ((rows,), (rows, 1)), f"({rows},)"
    if not fits:
        raise InputError(f"{call} returned predictions of shape {means.shape}, not {wanted}")
    means = means.reshape(rows, -1)
    if (shape := scales.shape) not in ((), (rows,), (rows, 1), means.shape):
        raise InputError(f"{call} returned scales of shape {shape}, not one number or ({rows},)")
    if (least := np.fmin.reduce(scales, None)) <= 0:
        raise InputError(f"{call} returned a scale of {least:g}; scales must be above 0")
    return means, scales.reshape(rows, -1) if scales.ndim else np.full((rows, 1), scales)


@contextmanager
def _users_code(name: str, seed: Seed) -> Iterator[None]:
    """On one core and with seeded global generators, so that results do not depend on --jobs."""
    from threadpoolctl import threadpool_limits

    with blaming(name), threadpool_limits(1), seeding_globals(seed):
        yield
