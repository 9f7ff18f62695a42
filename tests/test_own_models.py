"""Users' own models and predictions, under the protocol."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import BayesianRidge, LinearRegression

from uci_dropout import InputError, MCDropoutRegressor, benchmark, load_dataset

BOSTON = load_dataset("boston")
RIDGE = (
    "from sklearn.linear_model import BayesianRidge\ndef make_model():\n    return "
    "BayesianRidge()\n"
)


def by_hand(split):
    train, test = BOSTON.splits[split]
    mean, std = (
        BayesianRidge()
        .fit(BOSTON.x[train], BOSTON.y[train])
        .predict(BOSTON.x[test], return_std=True)
    )
    return pd.DataFrame({"split": split, "row": test, "mean": mean, "std": std})


def test_an_estimator_a_file_and_saved_predictions_score_alike(command):
    lines = [by_hand(split) for split in range(3)]
    expected = [
        stats.norm.logpdf(BOSTON.y[each.row], each["mean"], each["std"]).mean() for each in lines
    ]
    np.testing.assert_allclose(
        benchmark("boston", method=BayesianRidge(), splits=range(3))["ll"], expected
    )

    Path("ridge.py").write_text(RIDGE)
    pd.concat(lines).sample(frac=1, random_state=0).to_csv("ridge.csv", index=False)
    for words in (("--method", "ridge.py:make_model"), ("--predictions", "ridge.csv")):
        found = command("--dir", "boston", "--splits", "0-2", *words, "--json").json
        np.testing.assert_allclose([split["ll"] for split in found["splits"]], expected)
    assert "method ridge.py:make_model" in " ".join(
        command("compare", "ridge.make_model", "ridge").out.split()
    )
    assert len(command("plot", "ridge.make_model").out.split()) == 2


def test_helpers_are_never_stale_nor_another_files(tmp_path):
    model = "def make():\n    from shifted import Constant\n    return Constant()\n"
    helper = """class Constant:
    def fit(self, x, y): pass
    def predict(self, x, return_std): return 0 * x[:, 0] + {}, 9.0"""
    errors = []
    for folder, mean in (("a", 20), ("b", 120), ("a", 2200)):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "mine.py").write_text(model)
        (tmp_path / folder / "shifted.py").write_text(helper.format(mean))
        errors.append(
            benchmark("boston", method=f"{folder}/mine.py:make", splits=[0, 1], jobs=2).rmse[0]
        )
    np.testing.assert_allclose(errors, [9, 100, 2180], atol=3)


def test_a_failed_run_does_not_hide_the_finished_one(command):
    by_hand(0).to_csv("mine.csv", index=False)
    command("--dir", "boston", "--predictions", "mine.csv", "--splits", 0)
    by_hand(1).to_csv("mine.csv", index=False)
    command("--dir", "boston", "--predictions", "mine.csv", "--splits", 0, status=2)
    assert "incomplete: 1/20" in command("report", "mine").out


def test_our_own_estimators_are_scored_by_their_mixture():
    model, (train, test) = MCDropoutRegressor(epochs=50, dropout=0.3), BOSTON.splits[0]
    found = benchmark("boston", method=model, splits=0).ll[0]
    model.fit(BOSTON.x[train], BOSTON.y[train])
    assert found == pytest.approx(model.log_density(BOSTON.x[test], BOSTON.y[test]).mean())


def test_other_parameters_are_another_run():
    runs = [
        benchmark("boston", method=BayesianRidge(tol=tol), splits=[0], jobs=1)
        for tol in (1e-3, 1e-3, 1.0)
    ]
    first, same, other = (run.attrs["summary"]["boston"]["folder"] for run in runs)
    assert first == same != other


class Answers:
    def __init__(self, answer):
        self.answer = answer

    def fit(self, x, y):
        pass

    def predict(self, x, return_std):
        return self.answer(len(x))


class Samples(Answers):
    def predict_samples(self, x):
        return self.answer(len(x))


def test_samples_with_a_noise_scale_are_a_mixture():
    means = np.linspace(10, 35, 500)
    frame = benchmark(
        "boston", method=Samples(lambda rows: (np.tile(means, (rows, 1)), 2.0)), splits=[0], jobs=1
    )
    y = BOSTON.y[BOSTON.splits[0].test]
    assert frame.ll[0] == pytest.approx(
        special.logsumexp(stats.norm.logpdf(y[:, None], means, 2), 1, 1 / 500).mean()
    )


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (LinearRegression(), "return_std"),
        (Answers(np.zeros), "must return a pair"),
        (Answers(lambda rows: (np.zeros(rows + 1), 1)), r"shape \(52,\), not \(51,\)"),
        (Answers(lambda rows: (np.zeros(rows), np.eye(rows))), r"scales of shape \(51, 51\)"),
        (Answers(lambda rows: (np.zeros(rows), np.zeros(rows))), "above 0"),
        (Samples(lambda rows: (np.zeros((7, rows)), 1)), r"not \(51, samples\)"),
        (dict, "needs fit"),
    ],
)
def test_what_a_model_returns_is_checked(method, message):
    with pytest.raises(InputError, match=message):
        benchmark("boston", method=method, splits=[0], jobs=1)


def test_a_prediction_that_is_not_finite_counts_as_diverged():
    frame = benchmark(
        "boston", method=Answers(lambda rows: (np.full(rows, np.nan), 1)), splits=[0], jobs=1
    )
    assert frame.diverged[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[1:], "each of its 51 test rows"),
        (lambda lines: lines.assign(row=range(51)), "each of its 51 test rows"),
        (lambda lines: lines.assign(std=0), "row 2, column 'std'"),
        (lambda lines: by_hand(1), "no split 0"),
    ],
)
def test_a_file_of_predictions_is_checked(change, message):
    change(by_hand(0)).to_csv("mine.csv", index=False)
    with pytest.raises(InputError, match=message):
        benchmark("boston", predictions="mine.csv", splits=[0])
