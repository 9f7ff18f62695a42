"""A user's own model under the protocol: fitted on each split's training rows, scored like ours."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from uci_dropout.code_digest import of_code
from uci_dropout.engines.fit import Engine, Fit, Tick
from uci_dropout.errors import InputError, blaming
from uci_dropout.features import column_means, fill_empty
from uci_dropout.imports import load_object, name_of
from uci_dropout.methods.method import Selection, TrainingSet
from uci_dropout.model import Model
from uci_dropout.parallel import Workers
from uci_dropout.predictive import Mixture, from_samples
from uci_dropout.seeds import Seed, seeding_globals


class OwnMethod:
    holds_gil = True

    def __init__(self, method: Any) -> None:
        """`method` is an estimator, a class or factory of one, or `file.py:name` for either."""
        self.name = method if isinstance(method, str) else name_of(method)
        self.source = load_object(method) if isinstance(method, str) else method
        self._code = of_code(self.source)

    def describe(self) -> dict[str, Any]:
        return {"method": self.name, "method_code": self._code}

    def rounds(self, training: TrainingSet) -> list[tuple[Fit, int]]:
        return []

    def rehearse(self, training: TrainingSet, engine: Engine) -> None:
        with _users_code(self.name, training.seed):
            _new_estimator(self.source)

    def fit(self, sets: Sequence[TrainingSet], workers: Workers) -> list[Selection]:
        tasks = [partial(_fit, self.name, self.source, training) for training in sets]
        return [Selection(model) for model in workers.run(tasks, [1] * len(tasks))]


def _new_estimator(source: Any) -> Any:
    from sklearn.base import clone

    if isinstance(source, type) or not hasattr(source, "fit"):
        estimator = source()
    else:  # a clone forgets whatever it was fitted on, which may have included test rows
        estimator = clone(source) if hasattr(source, "get_params") else copy.deepcopy(source)
    if not (
        hasattr(estimator, "fit")
        and (hasattr(estimator, "predict") or hasattr(estimator, "predict_samples"))
    ):
        raise InputError(
            "a model needs fit(X, y), and predict(X, return_std=True) or predict_samples(X)"
        )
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
            if hasattr(self.estimator, "predict_samples"):
                call, answer = "predict_samples(X)", self.estimator.predict_samples(x)
            else:
                call, answer = (
                    "predict(X, return_std=True)",
                    self.estimator.predict(x, return_std=True),
                )
            means, scales = _checked(f"{self.name}: {call}", answer, len(x))
        return from_samples(means, scales)


def _checked(call: str, answer: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Means as rows x samples, and scales as rows x 1 or the same."""
    if not (isinstance(answer, tuple | list) and len(answer) == 2):
        raise InputError(f"{call} must return a pair: the predictions and their noise scale")
    means, scales = (np.asarray(part, float) for part in answer)
    has_samples = "predict_samples" in call
    if not (
        means.ndim == 2 and len(means) == rows and means.size
        if has_samples
        else means.shape in ((rows,), (rows, 1))
    ):
        wanted = f"({rows}, samples)" if has_samples else f"({rows},)"
        raise InputError(f"{call} returned predictions of shape {means.shape}, not {wanted}")
    means = means.reshape(rows, -1)
    if scales.shape not in ((), (rows,), (rows, 1), means.shape):
        raise InputError(
            f"{call} returned scales of shape {scales.shape}, not one number or ({rows},)"
        )
    if (scales <= 0).any():
        raise InputError(
            f"{call} returned a scale of {np.nanmin(scales):g}; scales must be above 0"
        )
    return means, scales.reshape(rows, -1) if scales.ndim else np.full((rows, 1), scales)


@contextmanager
def _users_code(name: str, seed: Seed) -> Iterator[None]:
    """On one core and with seeded global generators, so that results do not depend on --jobs."""
    from threadpoolctl import threadpool_limits

    with blaming(name), threadpool_limits(1), seeding_globals(seed):
        yield
