"""The scikit-learn estimators."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import integrate, stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from uci_dropout import DropoutEnsembleRegressor, InputError, MCDropoutRegressor, load_model
from uci_dropout.methods.ensemble import resolution
from uci_dropout.models.view import View
from uci_dropout.search.rows import CROSS_VALIDATION, TrainingSet


def draw(rows, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, (rows, 3))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] ** 2 + noise * random.normal(size=rows)


@pytest.fixture(scope="module", params=[MCDropoutRegressor, DropoutEnsembleRegressor])
def fitted(request):
    return request.param().fit(*draw(1000))


@parametrize_with_checks([MCDropoutRegressor(), DropoutEnsembleRegressor(members=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_learns_the_function_and_its_noise(fitted):
    x, y = draw(4000, seed=1)
    lower, upper = fitted.predict_interval(x)
    assert 0.85 < np.mean((lower <= y) & (y <= upper)) < 0.95
    assert np.sqrt(np.mean((fitted.predict(x) - y) ** 2)) < 0.36


def test_all_its_answers_describe_one_distribution(fitted):
    x, _ = draw(2, seed=2)
    mean, std = fitted.predict(x, return_std=True)
    np.testing.assert_allclose(sum(fitted.predict_variance(x)), std**2)
    grid = mean[0] + std[0] * np.linspace(-15, 15, 3001)
    density = np.exp(fitted.log_density(np.tile(x[0], (len(grid), 1)), grid))
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    assert integrate.trapezoid(grid * density, grid) == pytest.approx(mean[0], abs=0.01)
    np.testing.assert_allclose(
        np.interp(np.array(fitted.predict_interval(x, 0.8))[:, 0], grid, cdf), [0.1, 0.9], atol=1e-3
    )
    assert (
        stats.kstest(
            fitted.sample(x, 3000, random_state=0)[0], lambda y: np.interp(y, grid, cdf)
        ).pvalue
        > 1e-4
    )


def test_a_rows_prediction_does_not_depend_on_its_neighbours(fitted):
    x, _ = draw(5000, seed=3)

    def everything(rows):
        return np.c_[*fitted.predict(rows, return_std=True), *fitted.predict_interval(rows)]

    together = everything(x)
    for rows in ([0], [4999], [4100, 17, 600]):
        np.testing.assert_allclose(everything(x[rows]), together[rows], rtol=1e-6, atol=1e-6)


def test_pickle_and_jobs_change_nothing(fitted):
    x, y = draw(1000)
    twin = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(twin.predict(x), fitted.predict(x))
    np.testing.assert_array_equal(twin.set_params(n_jobs=1).fit(x, y).predict(x), fitted.predict(x))


@pytest.mark.parametrize("kind", [MCDropoutRegressor, DropoutEnsembleRegressor])
def test_units_do_not_matter(kind):
    x, y = draw(300)
    plain = np.array(kind().fit(x, y).predict_interval(x))
    for unit in (1e-30, 1e6, 1e30):
        scaled = (
            np.array(kind().fit(x * unit, (y + 1e4) * unit).predict_interval(x * unit)) / unit - 1e4
        )
        assert np.abs(scaled - plain).mean() < 0.05


def test_rows_sorted_by_target_are_no_trap():
    x, y = draw(6000)
    order = np.argsort(y)
    assert MCDropoutRegressor().fit(x[order], y[order]).tau_ ** -0.5 == pytest.approx(0.3, rel=0.15)


def test_in_a_pipeline_in_a_grid_search():
    x, y = draw(200)
    pipeline = make_pipeline(StandardScaler(), MCDropoutRegressor(epochs=200, dropout=0.01))
    search = GridSearchCV(pipeline, {"mcdropoutregressor__units": [1, 50]}, cv=2).fit(
        pd.DataFrame(x), y
    )
    assert search.best_params_ == {"mcdropoutregressor__units": 50}
    assert len(search.best_estimator_.predict(x, return_std=True)) == 2


def test_given_settings_are_used_as_they_are():
    model = MCDropoutRegressor(dropout=0.1, epochs=7, tau=4.0).fit(*draw(50))
    assert (model.tau_, len(model.loss_curve_), model.validation_scores_) == (
        pytest.approx(4.0),
        7,
        [],
    )


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "adams"},
        {"optimizer": torch.optim.NAdam, "lr": [1e-5, 0.02]},
        {"optimizer": "swarm"},
        {"engine": "torch"},
    ],
)
def test_optimizers_and_engines_plug_in(options):
    model = MCDropoutRegressor(epochs=150, dropout=0.01, units=30, n_jobs=1, **options).fit(
        *draw(200)
    )
    assert model.score(*draw(500, seed=1)) > 0.6


def test_failures_are_errors():
    x, y = draw(100)
    with pytest.raises(InputError, match="diverged"):
        MCDropoutRegressor(optimizer="sgd", lr=1e6, epochs=50).fit(x, y)
    model = MCDropoutRegressor(epochs=5).fit(x, y)
    with pytest.raises(InputError, match="position 1 is too far"):
        model.predict(x[:2] * [[1], [1e60]])
    with pytest.raises(InputError, match="coverage"):
        model.predict_interval(x, 90)


def test_the_ensemble_finds_two_modes_and_changing_noise():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, (1500, 1))
    y = random.choice([-2, 2], 1500) + (0.05 + 0.5 * x[:, 0]) * random.normal(size=1500)
    model = DropoutEnsembleRegressor().fit(x, y)
    quiet, between, noisy = model.log_density([[0.1], [0.1], [0.9]], [2, 0, 2])
    assert quiet == pytest.approx(np.log(0.5 * stats.norm.pdf(0, 0, 0.1)), abs=0.4)
    assert noisy == pytest.approx(np.log(0.5 * stats.norm.pdf(0, 0, 0.5)), abs=0.4)
    assert between < -4


def test_the_ensemble_cannot_gain_by_spiking_on_repeated_values():
    x, _ = draw(400)
    model = DropoutEnsembleRegressor().fit(x, np.round(x[:, 0]))
    values = np.arange(-6, 7)
    for row in x[:20]:
        assert np.exp(model.log_density(np.tile(row, (13, 1)), values)).sum() < 1.015


def test_resolution():
    assert resolution(np.array([3, 4, 4, 4, 5, 5, 5, 8, 8.001])) == 1
    assert resolution(np.repeat(np.arange(50) / 1000, 9)) == pytest.approx(0.001)


def test_many_zeros_do_not_set_the_resolution():
    assert resolution(np.r_[np.zeros(600), 1000 + np.arange(400) / 10]) == pytest.approx(0.1)


def test_whitening_drops_only_what_is_exactly_collinear():
    x, _ = draw(500)
    columns = np.c_[x[:, 0], x[:, 0] + 1e-3 * x[:, 1], 2 * x[:, 0], np.ones(500)]
    view = View.of(columns, whitened=True)
    np.testing.assert_allclose(
        np.cov((view.scaling.standardise(columns) @ view.whitening).T, ddof=0), np.eye(2), atol=1e-6
    )


@pytest.mark.parametrize(("rows", "count"), [(2, 2), (13, 5), (1000, 5), (2500, 2), (100_000, 1)])
def test_folds_never_train_on_what_they_hold_out(rows, count):
    training = TrainingSet(np.arange(rows)[:, None], np.arange(rows), (0,))
    folds = [(fold.fitted.y, fold.held.y) for fold in CROSS_VALIDATION.folds(training)]
    held = np.concatenate([part for _, part in folds])
    assert len(folds) == count
    assert len(set(held)) == len(held)
    assert all(sorted([*fit, *part]) == list(range(rows)) for fit, part in folds)


def test_what_predicting_keeps_is_safe_on_threads_and_goes_with_the_model():
    x = np.random.default_rng(0).normal(size=(600, 3))
    estimator = MCDropoutRegressor(epochs=3, dropout=0.1, tau=1.0).fit(x, x[:, 0])
    expected, size = estimator.predict(x), len(pickle.dumps(estimator))
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(estimator.predict, [x] * 100):
            np.testing.assert_array_equal(found, expected)
    assert len(pickle.dumps(estimator)) == size
    model = weakref.ref(estimator.model_)
    assert estimator.fit(x, x[:, 1]).predict(x) != pytest.approx(expected)
    gc.collect()
    assert model() is None
    with pytest.raises(ValueError, match="infinity"):
        estimator.predict(np.full((1, 3), np.inf))


def test_joblibs_settings_limit_the_threads(monkeypatch):
    monkeypatch.setattr("uci_dropout.execution.workers.cores", lambda: 8)
    model = MCDropoutRegressor()
    assert model._jobs == 8
    with joblib.parallel_config(n_jobs=3):
        assert (model._jobs, MCDropoutRegressor(n_jobs=None)._jobs) == (3, 3)
        assert MCDropoutRegressor(n_jobs=5)._jobs == 5
    inside = joblib.Parallel(2, backend="threading")(
        joblib.delayed(getattr)(model, "_jobs") for _ in "ab"
    )
    assert inside == [1, 1]


@pytest.mark.parametrize("outputs", [(3, 30), (1, 1)])
def test_a_model_file_whose_outputs_make_no_one_mixture_is_refused(outputs):
    x = np.random.default_rng(0).normal(size=(40, 2))
    model = DropoutEnsembleRegressor(members=2).fit(x, x.sum(1))
    members = []
    for member, count in zip(model.model_.networks.members, outputs, strict=True):
        network = replace(member.network, sizes=(*member.network.sizes[:-1], count))
        members.append(replace(member, network=network, weights=network.initial_weights((0,))))
    networks = replace(model.model_.networks, members=tuple(members))
    model.model_ = replace(model.model_, networks=networks)
    model.save("odd.model")
    with pytest.raises(InputError, match="damaged"):
        load_model("odd.model")
