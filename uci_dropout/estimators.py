"""scikit-learn regressors with error bars."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.choice import choose
from uci_dropout.errors import (
    InputError,
    require_level,
    require_seed,
    require_whole,
)
from uci_dropout.execution import progress
from uci_dropout.execution.jobs import fit_specs
from uci_dropout.execution.rowwise import RowFunction, central_levels, predict_rows
from uci_dropout.execution.workers import Workers, cores, worker_count
from uci_dropout.methods.ensemble import Ensemble
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import options_of
from uci_dropout.methods.tuned import TunedDropout
from uci_dropout.models.model import Model
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.selection import preview, search

ADAM_FAMILY = ("adam", "adamw", "adams", "adamucb", "adamcb")
FLOATS = (np.float64, np.float32)
_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _DistributionRegressor(RegressorMixin, BaseEstimator):
    engine: str
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: bool

    def _method(self) -> Method:
        raise NotImplementedError

    @property
    def _jobs(self) -> int:
        return worker_count(self.n_jobs or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """An empty feature (NaN) counts as its column's mean."""
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_CHECKS)
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        training = TrainingSet(X, y.astype(float), (require_seed(seed),))
        method = self._method()
        if self.verbose or self.device != "cpu":
            rounds = preview(method, training)
        else:  # only its kind of job is needed, so a few rows will do
            rounds = preview(method, TrainingSet(X[:20], training.y[:20], training.seed))
        engines = choose(self.engine, self.device, list(map(fit_specs, rounds)), cores())
        method.dry_run(rounds[-1][0], engines[0])
        workers = Workers.of(engines, self._jobs, method.needs, on_cluster=False)
        with progress.bar(sum(job.steps for job in chain(*rounds)), self.verbose) as tick:
            (result,) = search(method, [training], replace(workers, tick=tick))
        if not isinstance(result.model, Model):
            raise InputError("training diverged; try a lower lr")
        self.model_, self.engines_, self.chosen_ = result.model, engines, result.chosen
        self.loss_curve_ = result.losses
        self.validation_scores_ = [{**trial.choice, **trial.scores} for trial in result.trials]
        return self

    def _is_ready_for(self, X: Any) -> bool:
        expects_array = hasattr(self, "model_") and not hasattr(self, "feature_names_in_")
        if not (expects_array and type(X) is np.ndarray and X.dtype in FLOATS):
            return False
        return X.shape[1:] == (self.n_features_in_,) and 0 < len(X) < 1000 and not np.isinf(X).any()

    def _each_row(self, X: Any, function: RowFunction) -> np.ndarray:
        if not self._is_ready_for(X):  # scikit-learn's checks take longer than predicting a row
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **_CHECKS | {"dtype": FLOATS})
        return predict_rows(self.model_, X, function, self.engines_, self._jobs)

    def _columns(self, X: Any, *functions: Callable[[Mixture], np.ndarray]) -> np.ndarray:
        return self._each_row(X, lambda block, _: np.array([each(block) for each in functions]).T).T

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean, and if asked the predictive deviation, noise included."""
        if not return_std:
            return self._each_row(X, lambda mixture, _: mixture.mean())
        return tuple(self._columns(X, Mixture.mean, Mixture.std))

    def predict_variance(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The model's part of the variance, which more data would shrink, and the noise's."""
        model, noise = self._columns(X, Mixture.model_std, Mixture.noise_std)
        return model**2, noise**2

    def predict_quantiles(self, X: Any, levels: Any) -> np.ndarray:
        """Rows x levels."""
        levels = [require_level("each level", level) for level in np.ravel(levels)]
        return self._each_row(X, lambda mixture, _: mixture.quantiles(levels))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper ends of each row's central interval."""
        lower, upper = self.predict_quantiles(X, central_levels(coverage)).T
        return lower, upper

    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """Each row's log predictive density at its target."""
        check_consistent_length(X, y)
        y = column_or_1d(y, dtype=np.float64)
        return self._each_row(X, lambda mixture, rows: mixture.log_density(y[rows]))

    def sample(self, X: Any, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Rows x samples of the target, noise included, drawn for each row independently."""
        count = require_whole("n_samples", n_samples, 1, 10**8)
        seed = check_random_state(random_state).randint(2**31)

        def draw(mixture: Mixture, rows: slice) -> np.ndarray:
            return mixture.sample(count, np.random.default_rng([seed, rows.start]))

        return self._each_row(X, draw)


class MCDropoutRegressor(_DistributionRegressor):
    """One MC-dropout network with constant noise.

    `dropout`, `epochs` and `tau` are chosen on held-out rows unless given; `dropout`, `epochs`,
    `lr` and each of `optimizer_args` may be a list to choose from. `tau` is the noise's precision
    in the target's units. The other arguments are the benchmark's, with dropout on the hidden
    units only. `lr` defaults to 0.01 for the Adam family and otherwise to the optimizer's own.

    After `fit`: `chosen_`, `tau_`, `validation_scores_` and `loss_curve_`.
    """

    def __init__(
        self,
        *,
        dropout: Any = None,
        tau: float | None = None,
        epochs: Any = None,
        hidden: int = 1,
        units: int = 100,
        activation: str = "relu",
        batch_size: int = 128,
        lengthscale: float = 0.01,
        samples: int = 256,
        optimizer: Any = "adam",
        optimizer_args: dict[str, Any] | None = None,
        lr: Any = None,
        schedule: str = "cosine",
        warmup: float = 0.0,
        layer_lr_scale: Any = None,
        engine: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.dropout = dropout
        self.tau = tau
        self.epochs = epochs
        self.hidden = hidden
        self.units = units
        self.activation = activation
        self.batch_size = batch_size
        self.lengthscale = lengthscale
        self.samples = samples
        self.optimizer = optimizer
        self.optimizer_args = optimizer_args
        self.lr = lr
        self.schedule = schedule
        self.warmup = warmup
        self.layer_lr_scale = layer_lr_scale
        self.engine = engine
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _method(self) -> Method:
        given = {
            name: getattr(self, name) for name in options_of(TunedDropout) if hasattr(self, name)
        }
        has_rate = self.lr is not None or "lr" in (self.optimizer_args or {})
        if self.optimizer in ADAM_FAMILY and not has_rate:
            given["lr"] = 0.01
        return TunedDropout.configure(type(self).__name__, given)

    @property
    def tau_(self) -> float:
        check_is_fitted(self)
        return float((self.model_.members[0].noise * self.model_.y_scaling.spread) ** -2)


class DropoutEnsembleRegressor(_DistributionRegressor):
    """The benchmark's ensemble method: slower than one network, and usually much sharper.

    Its noise depends on the row, and can be skewed, heavy-tailed or bimodal. It has one recipe for
    all data. After `fit`: `chosen_`, `validation_scores_` and `loss_curve_`.
    """

    def __init__(
        self,
        *,
        members: int = Ensemble.members,
        engine: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.members = members
        self.engine = engine
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _method(self) -> Method:
        return Ensemble.configure("ensemble", {"members": self.members})
