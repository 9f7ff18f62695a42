"""A user's own model under the protocol: fitted on each split's training rows, scored like ours."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout._usercode.loading import (
    Origin,
    load_object,
    name_of,
    named_arguments,
    plain,
    short_name,
)
from uci_dropout._usercode.seeding import seeding_globals
from uci_dropout.distributions.mixture import Mixture, from_samples
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.errors import InputError, blaming
from uci_dropout.execution.jobs import CustomJob, FittedModel, Job
from uci_dropout.execution.workers import Needs
from uci_dropout.methods.method import SearchedMethod
from uci_dropout.methods.options import (
    SearchOptions,
    axis,
    checked_options,
    option,
    options_of,
    refuse_option,
)
from uci_dropout.models.features import column_means, fill_empty
from uci_dropout.search.rows import Subset, TrainingSet
from uci_dropout.search.space import Choice, Space, combinations

PREDICT, PREDICT_SAMPLES = "predict(X, return_std=True)", "predict_samples(X)"


@dataclass(frozen=True, kw_only=True)
class Estimator(SearchedMethod):
    source: Any  # an estimator, or a class or a factory of one
    origin: Origin
    # For `set_params`, or for a class or factory: the values to try for each.
    parameters: Mapping[str, Sequence[Any]] | None = option(None, help="", takes="as given")
    choice: Choice = field(default_factory=dict)

    @classmethod
    def configure(cls, spec: Any, given: Mapping[str, Any]) -> Self:
        name, source = name_of(spec), load_object(spec) if isinstance(spec, str) else spec
        searching = {key: value for key, value in given.items() if key in options_of(SearchOptions)}
        parameters = {key: axis(key, given[key]) for key in given if key not in searching}
        if searching and all(len(values) == 1 for values in parameters.values()):
            raise InputError(f"method {name} has nothing to search; give values with --set KEY=A,B")
        return cls(
            name=name,
            source=source,
            origin=Origin.of(spec, source, parameters),
            parameters=parameters or None,
            **checked_options(SearchOptions, searching, name),
        )

    def space(self, training: TrainingSet) -> Space:
        return Space(self.parameters or {})

    def choose(self, choice: Choice) -> Self:
        return replace(self, choice=choice)

    def job(self, rows: Subset, seed: Seed) -> Job:
        # With the split's own seed, so that candidates compete on equal terms.
        build = partial(_new_estimator, self.name, self.source, self.choice)
        return CustomJob(partial(_fit, self.name, build, rows.x, rows.y, rows.whole.seed))

    @property
    def needs(self) -> Needs:
        return Needs(holds_gil=True, users_code=(self.origin,))

    def dry_run(self, job: Job, engine: Engine) -> None:
        self.origin.activate()
        for choice in combinations(self.parameters or {}):
            with _users_code(self.name, (0,)):
                _new_estimator(self.name, self.source, choice)

    def settings(self) -> dict[str, Any]:
        parameters = {key: plain(values) for key, values in (self.parameters or {}).items()}
        return super().settings() | {"parameters": parameters, "method_code": self.origin.digest}

    @property
    def label(self) -> str:
        return short_name(self.name)


def _new_estimator(name: str, source: Any, choice: Choice) -> Any:
    from sklearn.base import clone

    choice, known = copy.deepcopy(choice), []
    if isinstance(source, type) or not hasattr(source, "fit"):
        known = named_arguments(source)
        estimator = source(**{key: choice.pop(key) for key in known if key in choice})
    else:  # a clone forgets whatever it was fitted on, which may have included test rows
        estimator = clone(source) if hasattr(source, "get_params") else copy.deepcopy(source)
    if choice:
        settable = estimator.get_params() if hasattr(estimator, "set_params") else {}
        for key in choice.keys() - settable.keys():
            refuse_option(key, f"method {name}", dict.fromkeys([*known, *settable]))
        estimator.set_params(**choice)
    predicts = hasattr(estimator, "predict") or hasattr(estimator, "predict_samples")
    if not (hasattr(estimator, "fit") and predicts):
        raise InputError(f"a model needs fit(X, y), and {PREDICT} or {PREDICT_SAMPLES}")
    return estimator


def _fit(
    name: str,
    build: Callable[[], Any],
    x: np.ndarray,
    y: np.ndarray,
    seed: Seed,
    engine: Engine,
    tick: Tick,
) -> FittedModel:
    means = column_means(x)
    with _users_code(name, seed):
        estimator = build()
        estimator.fit(fill_empty(x, means).copy(), y.copy())  # other candidates share these rows
    tick(1)
    return FittedModel(_Fitted(name, estimator, means, seed))


@dataclass(frozen=True, eq=False)
class _Fitted:
    name: str
    estimator: Any
    means: np.ndarray
    seed: Seed

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        x = fill_empty(x, self.means)
        if hasattr(self.estimator, "predict_distribution"):
            return iter([self.estimator.predict_distribution(x)])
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
