"""Whatever a model predicts is scored as what it is, and what it cannot give is left blank."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.base import BaseEstimator
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import distributions as td

from uci_dropout import InputError, MCDropoutRegressor, benchmark, load_dataset
from uci_dropout.distributions import Draws, Mixture, Quantiles
from uci_dropout.distributions.adapters import as_blocks
from uci_dropout.distributions.adjusted import UNBOUNDED
from uci_dropout.own_data.adjustment import Adjustment, Allowance, Taming

BOSTON = load_dataset("boston")
TEST = BOSTON.splits[0].test
Y = BOSTON.y[TEST]
ONE = {"splits": [0], "jobs": 1, "verbose": False}


def crps(cdf, y, low=-400, high=400):
    below, above = np.linspace(low, y, 200_001), np.linspace(y, high, 200_001)
    return integrate.trapezoid(cdf(below) ** 2, below) + integrate.trapezoid(
        (1 - cdf(above)) ** 2, above
    )


def pair(value):
    return torch.tensor([value, value], dtype=torch.float64)


@pytest.mark.parametrize(
    ("given_as", "theirs"),
    [
        (stats.t(3, [1, 1], 2), stats.t(3, 1, 2)),
        (stats.gumbel_r(1, 2), stats.gumbel_r(1, 2)),
        (td.StudentT(pair(3), 1, 2), stats.t(3, 1, 2)),
        (td.LogNormal(pair(1), 0.5), stats.lognorm(0.5, scale=np.e)),
        (td.Gumbel(pair(1), 2), stats.gumbel_r(1, 2)),
        (
            td.MultivariateNormal(pair(1), torch.tensor([[4.0, 1], [1, 4]]).double()),
            stats.norm(1, 2),
        ),
        (td.Gamma(pair(3), 2), stats.gamma(3, scale=0.5)),
        (td.Independent(td.Normal(pair(1)[:, None], 2), 1), stats.norm(1, 2)),
        (
            td.MixtureSameFamily(
                td.Categorical(torch.tensor([[1.0, 0]] * 2)),
                td.Normal(torch.tensor([[1.0, 9]] * 2), 2),
            ),
            stats.norm(1, 2),
        ),
    ],
)
def test_a_librarys_distribution(given_as, theirs):
    (ours,), y = as_blocks("it", given_as, 2), np.array([0.7, 5])
    np.testing.assert_allclose(ours.log_density(y), theirs.logpdf(y), rtol=1e-5)
    np.testing.assert_allclose(ours.mean(), theirs.mean(), rtol=1e-5)
    np.testing.assert_allclose(ours.quantiles([0.05, 0.9])[1], theirs.ppf([0.05, 0.9]), rtol=1e-5)
    np.testing.assert_allclose(ours.crps(y), [crps(theirs.cdf, each) for each in y], rtol=1e-4)


@given(st.integers(0, 999), st.booleans())
def test_the_crps_of_draws_is_the_sum_over_pairs(seed, is_weighted):
    random = np.random.default_rng(seed)
    values, y = random.normal(size=(3, 9)), random.normal(size=3)
    weights = random.dirichlet(np.ones(9), 3) if is_weighted else np.full((3, 9), 1 / 9)
    pairs = np.einsum("ri,rj,rij->r", weights, weights, abs(values[..., None] - values[:, None]))
    expected = (weights * abs(values - y[:, None])).sum(1) - pairs / 2
    np.testing.assert_allclose(Draws(values, weights if is_weighted else None).crps(y), expected)


@given(st.floats(-2, 2), st.floats(0.5, 3), st.floats(-3, 3))
def test_a_stretched_and_bounded_gaussian(shift, stretch, y):
    adjust = Adjustment(Taming(), stretch, UNBOUNDED, (0, 2.5))
    moved = np.array([Allowance(mean=0.5 + shift, deviation=1)])
    ours = adjust(Mixture(np.array([[0.5]]), np.array([[1.0]])), moved)
    assert ours.mean() == pytest.approx(np.clip(0.5 + shift, 0, 2.5))
    assert ours.std() == pytest.approx(min(stretch, 1.25))
    free = stats.norm(0.5 + shift, stretch)
    np.testing.assert_allclose(
        ours.quantiles([0.1, 0.6])[0], free.ppf([0.1, 0.6]).clip(0, 2.5), atol=1e-6
    )
    assert ours.log_density(np.array([y])) == pytest.approx(
        free.logpdf(y) if 0 <= y <= 2.5 else -np.inf
    )
    expected = crps(lambda t: np.select([t < 0, t >= 2.5], [0, 1], free.cdf(t)), y, -4, 4)
    assert ours.crps(np.array([y])) == pytest.approx(expected, abs=1e-3)


def test_one_pass_follows_the_weights():
    mixture = Mixture(np.tile([0.0, 1.0], (4000, 1)), np.ones((1, 1)), np.array([[0.9, 0.1]]))
    assert mixture.one_pass(np.random.default_rng(0)).mean() == pytest.approx(0.1, abs=0.02)


def test_passes_with_a_few_noises_are_condensed_faithfully():
    means = np.random.default_rng(0).normal(size=(2, 256))
    scales = np.repeat([0.3, 0.5, 0.7, 1, 2, 5], [77, 77, 51, 31, 15, 5])[None]
    ends = Mixture(means, scales).quantiles([0.005, 0.05, 0.75])
    found = stats.norm.cdf(ends[..., None], means[:, None], scales).mean(-1)
    np.testing.assert_allclose(found, [[0.005, 0.05, 0.75]] * 2, atol=1e-3)


class TwoModes(BaseEstimator):
    def __init__(self, gap=5.0):
        self.gap = gap

    def fit(self, x, y):
        self.line_ = BayesianRidge().fit(x, y)
        return self

    def predict_samples(self, x):
        return self.line_.predict(x)[:, None] + [-self.gap, self.gap], 3.0, [0.8, 0.2]


def test_a_pipeline_hides_nothing_and_is_searched_through_set_params():
    same = StandardScaler(with_mean=False, with_std=False)
    bare = benchmark("boston", method=TwoModes(), options={"gap": [1, 30]}, **ONE)
    piped = benchmark(
        "boston", method=make_pipeline(same, TwoModes()), options={"twomodes__gap": [1, 30]}, **ONE
    )
    line = (
        BayesianRidge()
        .fit(*(each[BOSTON.splits[0].train] for each in (BOSTON.x, BOSTON.y)))
        .predict(BOSTON.x[TEST])
    )
    expected = np.log(
        0.8 * stats.norm.pdf(Y, line - 1, 3) + 0.2 * stats.norm.pdf(Y, line + 1, 3)
    ).mean()
    assert (bare.ll[0], piped.ll[0]) == pytest.approx((expected, expected))
    assert (bare.gap[0], bare.fits[0], piped.fits[0]) == (1, 3, 3)


@pytest.mark.parametrize(
    "method",
    [
        GridSearchCV(BayesianRidge(), {"tol": [1, 1e-3]}),
        make_pipeline(StandardScaler(), MCDropoutRegressor(epochs=[2, 3], dropout=0.1)),
    ],
)
def test_a_search_inside_fit_makes_the_budget_unknown(command, method):
    assert benchmark("boston", method=method, name="mine", **ONE).fits[0] is None
    assert "unknown" in command("report", "mine").out.split("budget")[1]


class Answer:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, x, y):
        pass

    def predict_distribution(self, x):
        return self.answer(len(x))


DRAWS = np.linspace(5, 40, 71)
FORMS = {  # what a model returns, the same as lines of a file, and the metrics that it can give
    "draws": (
        lambda rows: Draws(np.tile(DRAWS, (rows, 1))),
        {"draw": DRAWS},
        {"rmse", "crps", "coverage90", "coverage50"},
    ),
    "quantiles": (
        lambda rows: Quantiles([0.05, 0.95], np.tile([10, 30], (rows, 1))),
        {"level": [0.95, 0.05], "quantile": [30, 10]},
        {"coverage90"},
    ),
    "weights": (
        lambda rows: Mixture(np.tile([15, 30], (rows, 1)), 4.0, np.array([3, 1])),
        {"mean": [15, 30], "std": 4, "weight": [0.75, 0.25]},
        {"rmse", "ll", "crps", "coverage90", "coverage50"},
    ),
}


@pytest.mark.parametrize(("answer", "lines", "metrics"), FORMS.values(), ids=FORMS)
def test_a_model_and_a_file_score_alike_and_nothing_is_guessed(command, answer, lines, metrics):
    shown = ["rmse", "ll", "crps", "coverage90", "coverage50"]
    places = pd.DataFrame({"split": 0, "row": TEST})
    places.merge(pd.DataFrame(lines), "cross").to_csv("file.csv", sep=";", decimal=",")
    model = benchmark("boston", method=Answer(answer), name="model", **ONE)[shown]
    file = benchmark("boston", predictions="file.csv", decimal=",", splits=[0])[shown]
    pd.testing.assert_frame_equal(model, file)
    assert set(model.dropna(axis=1)) == metrics
    if "level" in lines:
        assert model.coverage90[0] == np.mean((Y >= 10) & (Y <= 30))
    for words in (("report", "model", "file"), ("compare", "model", "file")):
        assert "diverged" not in command(*words, "--metrics", "all").out
    assert all(Path(each).exists() for each in command("plot", "model").out.split())


def test_a_target_that_is_ruled_out_costs_only_the_log_likelihood(command):
    frame = benchmark("boston", method=Answer(lambda rows: stats.uniform(10, 20)), name="u", **ONE)
    assert (frame.ll[0], frame.diverged[0]) == (-np.inf, False)
    assert frame.rmse[0] == pytest.approx(np.mean((Y - 20) ** 2) ** 0.5)
    assert "-inf" in command("report", "u").out


def test_quantiles_are_searched_by_their_own_levels():
    def make(top):
        return Answer(lambda rows: Quantiles([0.1, 0.9], np.tile([12, top], (rows, 1))))

    assert benchmark("boston", method=make, top=[13, 33, 90], **ONE).top[0] == 33


def test_an_unknown_column_is_an_error():
    pd.DataFrame({"split": 0, "row": TEST, "mean": 20, "std": 5, "df": 3}).to_csv(
        "t.csv", index=False
    )
    with pytest.raises(InputError, match="has the columns df, mean"):
        benchmark("boston", predictions="t.csv", splits=[0])
