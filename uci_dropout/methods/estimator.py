"""A user's estimator under the protocol: searched through `set_params`, and scored like ours."""

import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from uci_dropout._base.seeds import Seed
from uci_dropout._usercode.digest import names_used
from uci_dropout._usercode.loading import named_arguments
from uci_dropout._usercode.running import running
from uci_dropout.distributions import Distribution, Draws, Quantiles, metrics
from uci_dropout.distributions.adapters import as_array, as_blocks, gaussians
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.errors import InputError
from uci_dropout.execution.jobs import CustomJob, FittedModel, Job
from uci_dropout.methods.options import refuse_option
from uci_dropout.methods.own import OwnMethod
from uci_dropout.models.features import column_means, fill_empty
from uci_dropout.search.rows import Subset
from uci_dropout.search.space import Choice, combinations

PREDICTORS = ("predict_distribution", "predict_samples", "predict_quantiles", "predict")
# Names by which a fitted model, or the code of its `fit`, shows a search of its own.
SEARCHING = re.compile(r"cv|cv_results_|best_params_|validation_scores_|\w+CV|cross_val\w+|optuna")


@dataclass(frozen=True, kw_only=True)
class Estimator(OwnMethod):
    def job(self, rows: Subset, seed: Seed) -> Job:
        build = partial(_new_estimator, self.name, self.source, self.arguments)
        # With the split's own seed, so that candidates compete on equal terms.
        return CustomJob(partial(_fit, self.name, build, rows.x, rows.y, rows.whole.seed))

    def dry_run(self, job: Job, engine: Engine) -> None:
        for arguments in combinations(self.parameters):
            with running(self.name, (0,)):
                _new_estimator(self.name, self.source, arguments)


def _new_estimator(name: str, source: Any, arguments: Choice) -> Any:
    arguments, known = copy.deepcopy(arguments), []
    if isinstance(source, type) or not hasattr(source, "fit"):
        known = named_arguments(source)
        estimator = source(**{key: arguments.pop(key) for key in known if key in arguments})
    else:  # a clone forgets whatever it was fitted on, which may have included test rows
        estimator = clone(source) if hasattr(source, "get_params") else copy.deepcopy(source)
    if arguments:
        settable = estimator.get_params() if hasattr(estimator, "set_params") else {}
        for key in arguments.keys() - settable.keys():
            refuse_option(key, f"method {name}", dict.fromkeys([*known, *settable]))
        estimator.set_params(**arguments)
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not (hasattr(estimator, "fit") and any(hasattr(last, each) for each in PREDICTORS)):
        raise InputError(f"a model needs fit(X, y), and one of {', '.join(PREDICTORS)}")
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
    with running(name, seed):
        estimator = build()
        estimator.fit(fill_empty(x, means).copy(), y.copy())  # other candidates share these rows
    tick(1)
    return FittedModel(_Fitted(name, estimator, means, seed), hides_fits=_searches(estimator))


def _searches(thing: Any, depth: int = 4) -> bool:
    """Whether it, or an estimator that it holds, seems to search inside its own `fit`."""
    if isinstance(thing, list | tuple):
        return bool(depth) and any(_searches(each, depth - 1) for each in thing[:20])
    if not hasattr(thing, "fit") or isinstance(thing, type):
        return False
    held = {name: each for name, each in getattr(thing, "__dict__", {}).items() if each is not None}
    names = [type(thing).__name__, *held, *names_used(getattr(thing.fit, "__func__", None))]
    is_search = getattr(thing, "searches", False) is True or any(map(SEARCHING.fullmatch, names))
    return is_search or _searches(list(filter(_may_hold_estimator, held.values())), depth)


def _may_hold_estimator(thing: Any) -> bool:
    return hasattr(thing, "fit") or isinstance(thing, list | tuple)


@dataclass(frozen=True, eq=False)
class _Fitted:
    name: str
    estimator: Any
    means: np.ndarray
    seed: Seed

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Distribution]:
        with running(self.name, self.seed):
            return _predict(
                self.name, *_innermost(self.estimator, fill_empty(x, self.means).copy()), len(x)
            )


def _innermost(estimator: Any, x: Any) -> tuple[Any, Any]:
    """scikit-learn's wrappers pass on `predict` alone, and would hide a richer prediction."""
    if any(hasattr(estimator, each) for each in PREDICTORS[:-1]):
        return estimator, x
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            x = x if step in (None, "passthrough") else step.transform(x)
        return _innermost(estimator[-1], x)
    if type(estimator).__module__.startswith("sklearn.") and hasattr(estimator, "best_estimator_"):
        return _innermost(estimator.best_estimator_, x)
    return estimator, x


def _predict(name: str, estimator: Any, x: Any, rows: int) -> Iterator[Distribution]:
    if hasattr(estimator, "predict_distribution"):
        return as_blocks(
            f"{name}: predict_distribution(X)", estimator.predict_distribution(x), rows
        )
    if hasattr(estimator, "predict_samples"):
        call, answer = f"{name}: predict_samples(X)", estimator.predict_samples(x)
        if not isinstance(answer, tuple | list):
            return as_blocks(call, Draws(answer), rows)
        if len(answer) not in (2, 3):
            raise InputError(f"{call} must return draws, or means, scales and perhaps weights")
        return gaussians(call, rows, *answer)
    if hasattr(estimator, "predict_quantiles") and not _gives_deviations(estimator):
        means = estimator.predict(x) if hasattr(estimator, "predict") else None
        found = Quantiles(
            metrics.LEVELS, estimator.predict_quantiles(x, list(metrics.LEVELS)), means
        )
        return as_blocks(f"{name}: predict_quantiles(X, levels)", found, rows)
    call, answer = f"{name}: predict(X, return_std=True)", estimator.predict(x, return_std=True)
    if not (isinstance(answer, tuple | list) and len(answer) == 2):
        raise InputError(f"{call} must return a pair: the predictions and their noise scale")
    if (shape := tuple(np.shape(answer[0]))) not in ((rows,), (rows, 1)):
        raise InputError(f"{call} returned predictions of shape {shape}, not ({rows},)")
    return gaussians(call, rows, as_array(answer[0]).reshape(rows, 1), answer[1])


def _gives_deviations(estimator: Any) -> bool:
    return "return_std" in named_arguments(getattr(estimator, "predict", None))
