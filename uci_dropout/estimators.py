"""scikit-learn regressors with error bars."""

import json
import os
import warnings
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from uci_dropout._base.files import require_output
from uci_dropout._usercode.loading import plain
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.likelihoods import MixtureDensity
from uci_dropout.errors import DataWarning, InputError, require_seed, require_whole
from uci_dropout.execution.workers import worker_count
from uci_dropout.methods.ensemble import Ensemble
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import options_of
from uci_dropout.methods.tuned import TunedDropout
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.own_data import model_file
from uci_dropout.own_data.arrays import examples_from, features_from, targets_of
from uci_dropout.own_data.fitting import Fitted, Resources, fit_table, given_bounds
from uci_dropout.own_data.notes import novelties
from uci_dropout.own_data.predictions import Predictions, central_levels
from uci_dropout.own_data.screening import screen
from uci_dropout.tables.column import numbered_columns
from uci_dropout.tables.examples import Examples
from uci_dropout.tables.frames import as_frame

ADAM_FAMILY = ("adam", "adamw", "adams", "adamucb", "adamcb")
FLOATS = (np.float64, np.float32)
OF_THIS_MACHINE = ("engine", "device", "n_jobs", "verbose")  # so not saved with a model


class _DistributionRegressor(RegressorMixin, BaseEstimator):
    bounds: Any
    engine: str
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: bool

    def _method(self) -> Method:
        raise NotImplementedError

    @property
    def _jobs(self) -> int:
        """By default all cores, unless joblib says otherwise or this is one of its workers."""
        if self.n_jobs not in (None, -1):
            return worker_count(self.n_jobs)
        backend, configured = joblib.parallel.get_active_backend()
        return 1 if backend.nesting_level else worker_count(configured or self.n_jobs or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose the settings on held-out rows, and then train on all rows.

        Parameters
        ----------
        X : an array of numbers, or a pandas or polars frame. Cells may be empty.
        y : a number for each row.
        groups : a label for each row, or the name of a frame's column, if rows belong together
            and new ones will come from other groups.
        """
        table = as_frame(X)
        if table is None:
            table = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
        target, y = getattr(y, "name", None) or "y", targets_of(y)
        if len(y) < 2:
            raise InputError(f"fit needs at least 2 rows, and was given n_samples = {len(y)}")
        examples = examples_from(table, y, groups)
        examples, strays = screen(examples, given_bounds(examples, self.bounds))
        for message in strays:
            warnings.warn(message, DataWarning, stacklevel=2)
        fitted = self.fit_examples(examples, self.bounds)
        validate_data(self, table, skip_check_array=True)
        titles = None if isinstance(table, np.ndarray) else list(map(str, table.columns))
        return self.adopt(fitted, str(target), titles)

    def fit_examples(self, examples: Examples, bounds: Any) -> Fitted:
        """The work of `fit`, for a table that has been read. It changes nothing here."""
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        resources = Resources(self.engine, self.device, self._jobs, self.verbose)
        return fit_table(self._method(), examples, bounds, require_seed(seed), resources)

    def adopt(self, fitted: Fitted, target: str, titles: list[str] | None = None) -> Self:
        """Become the outcome of `fit_examples`."""
        self.model_, result, self.engines_ = fitted
        self.target_name_, self.chosen_, self.loss_curve_ = target, result.chosen, result.losses
        self.titles_ = titles or [column.name for column in self.model_.inputs.columns]
        self.validation_scores_ = [{**trial.choice, **trial.scores} for trial in result.trials]
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that the `fit` command writes, for `load_model` or `predict`."""
        check_is_fitted(self)
        require_output(Path(path))
        own = {
            name: each for name, each in self.get_params().items() if name not in OF_THIS_MACHINE
        }
        if not isinstance(self.random_state, Integral):  # a generator cannot be written
            own["random_state"] = None
        parameters = json.dumps(own, default=plain)
        saved = model_file.SavedModel(
            self.model_, self.target_name_, tuple(self.titles_), parameters
        )
        model_file.save(saved, Path(path))

    def predict_distribution(self, X: Any) -> Predictions:
        """Each row's whole distribution.

        It has `mean()`, `std()`, `quantiles(levels)`, `cdf(y)`, `log_density(y)`, `crps(y)` and
        `sample(count, generator)`.
        """
        x = self._features(X)
        if notes := list(dict.fromkeys(note for note, _ in novelties(self.model_.inputs, x))):
            reasons = "; ".join(notes[:5] + ["..."] * (len(notes) > 5))
            message = (
                f"Some rows are unlike the training rows, so their intervals may miss: {reasons}"
            )
            # From this line, so that Python shows it once whichever method asked.
            warnings.warn(message, DataWarning, stacklevel=1)
        return Predictions(self.model_, x, self.engines_, self._jobs if len(x) > 1000 else 1)

    def _features(self, X: Any) -> np.ndarray:
        if self._is_ready_for(X):  # scikit-learn's checks take longer than predicting a row
            return X
        check_is_fitted(self)
        X = X if (frame := as_frame(X)) is None else frame
        inputs = self.model_.inputs
        # A loaded model finds its columns by name, as the `predict` command does.
        by_name = frame is not None and not hasattr(self, "chosen_")
        by_name = by_name and inputs.columns != numbered_columns(len(self.titles_))
        if frame is None:
            dtype, may_lack = (FLOATS, "allow-nan") if inputs.are_numbers else (None, False)
            X = check_array(X, dtype=dtype, ensure_all_finite=may_lack)
        elif not len(frame):
            raise InputError("X has no rows")
        if not by_name:
            validate_data(self, X, reset=False, skip_check_array=True)
        return features_from(X, self.titles_, inputs, by_name)

    def _is_ready_for(self, X: Any) -> bool:
        """Whether it is the features as they stand."""
        expects_array = hasattr(self, "model_") and not hasattr(self, "feature_names_in_")
        if not (expects_array and type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS):
            return False
        inputs, (rows, columns) = self.model_.inputs, X.shape
        agrees = inputs.are_numbers and columns == self.n_features_in_ == len(inputs.columns)
        return agrees and 0 < rows < 1000 and not np.count_nonzero(np.isinf(X))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean, and if asked the predictive deviation, noise included."""
        predictions = self.predict_distribution(X)
        return predictions.together("mean", "std") if return_std else predictions.mean()

    def predict_variance(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The model's part of the variance, which more data would shrink, and the noise's."""
        model, noise = self.predict_distribution(X).together("model_std", "noise_std")
        return model**2, noise**2

    def predict_quantiles(self, X: Any, levels: Any) -> np.ndarray:
        """Rows x levels."""
        return self.predict_distribution(X).quantiles(levels)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper ends of each row's central interval."""
        lower, upper = self.predict_quantiles(X, central_levels(coverage)).T
        return lower, upper

    def log_density(self, X: Any, y: Any) -> np.ndarray:
        """Each row's log predictive density at its target."""
        check_consistent_length(X, y)
        return self.predict_distribution(X).log_density(column_or_1d(y, dtype=np.float64))

    def sample(self, X: Any, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Rows x samples of the target, noise included, drawn for each row independently."""
        count = require_whole("n_samples", n_samples, 1, 10**8)
        random = np.random.default_rng(check_random_state(random_state).randint(2**31))
        return self.predict_distribution(X).sample(count, random)


class MCDropoutRegressor(_DistributionRegressor):
    """One MC-dropout network, with the same noise in every row.

    Parameters
    ----------
    dropout : the rate on the hidden units, or a list to choose from (0.001, 0.02, 0.2).
    tau : the precision of Gaussian noise, in the target's units. By default the noise is fitted on
        held-out rows, with heavy tails if those call for them.
    epochs : or a list to choose from. By default five lengths race.
    view : "plain" inputs, or "guided" by an additive model with a calendar for dates. By default
        both race, but given `epochs` it is plain.
    hidden, units, activation, batch_size, lengthscale, samples : as in the benchmark.
    optimizer, optimizer_args, schedule, warmup, layer_lr_scale : as in the benchmark.
    lr : or a list to choose from (0.01 for the Adam family, and otherwise the optimizer's own).
    bounds : the target's (lowest, highest) value, either of which may be None. "auto" keeps a
        target that never crosses zero on its side, and None sets no limit.
    engine, device : as in the benchmark.
    n_jobs : threads. -1 is one for each core, or what `joblib.parallel_config` says.
    random_state : the seed.
    verbose : whether to show progress.

    After `fit`: `chosen_`, `tau_`, `validation_scores_` and `loss_curve_`.
    """

    def __init__(
        self,
        *,
        dropout: Any = None,
        tau: float | None = None,
        epochs: Any = None,
        view: Any = None,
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
        bounds: Any = "auto",
        engine: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.dropout = dropout
        self.tau = tau
        self.epochs = epochs
        self.view = view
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
        self.bounds = bounds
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
        """One over the noise's variance."""
        check_is_fitted(self)
        networks = self.model_.networks
        if isinstance(networks, GaussianModel):
            return float((networks.noise * networks.y_scaling.spread) ** -2)
        tails = 1 if networks.pass_noises is None else np.mean(networks.pass_noises**2)
        scale = self.model_.stretch * networks.members[0].noise * networks.y_scaling.spread
        return float(scale**-2 / tails)


class DropoutEnsembleRegressor(_DistributionRegressor):
    """The benchmark's ensemble method: slower than one network, and usually much sharper.

    Its noise depends on the row, and can be skewed, heavy-tailed or bimodal. It has one recipe for
    all data.

    Parameters
    ----------
    members : how many networks.
    bounds, engine, device, n_jobs, random_state, verbose : as in `MCDropoutRegressor`.

    After `fit`: `chosen_`, `validation_scores_` and `loss_curve_`.
    """

    def __init__(
        self,
        *,
        members: int = Ensemble.members,
        bounds: Any = "auto",
        engine: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.members = members
        self.bounds = bounds
        self.engine = engine
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _method(self) -> Method:
        return Ensemble.configure("ensemble", {"members": self.members})


def load_model(path: str | os.PathLike[str]) -> MCDropoutRegressor | DropoutEnsembleRegressor:
    """The fitted estimator that `save` or the `fit` command wrote to `path`, in any release.

    Parameters
    ----------
    path : a model file.
    """
    saved = model_file.load(Path(path))
    is_ensemble = isinstance(getattr(saved.model.networks, "likelihood", None), MixtureDensity)
    kind = DropoutEnsembleRegressor if is_ensemble else MCDropoutRegressor
    estimator = kind(**json.loads(saved.parameters))
    estimator.model_, estimator.engines_ = saved.model, (FusedEngine(),)
    estimator.target_name_, estimator.titles_ = saved.target, list(saved.titles)
    estimator.n_features_in_ = len(saved.titles)
    return estimator
