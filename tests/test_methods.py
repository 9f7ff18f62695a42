"""The contract that every registered method meets, and how options reach it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, make_folder, stored
from scipy import stats

from uci_dropout import Dataset, InputError, Split, benchmark, load_dataset
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.likelihoods import SquaredError
from uci_dropout.engines.network import Network
from uci_dropout.methods.options import options_of
from uci_dropout.methods.registry import METHODS, method_class
from uci_dropout.models.features import Scaling
from uci_dropout.models.model import Member, Model
from uci_dropout.report.plots import draw
from uci_dropout.report.result import load_results
from uci_dropout.store import Run

BRIEF = {"epochx": 2, "samples": 200, "members": 2, "epochs": 5, "trajectories": 20}
PREDICTED = ("mean", "model_std", "noise_std", "quantiles", "loss")


@pytest.fixture
def dataset(tmp_path):
    return load_dataset(make_folder(tmp_path / "mine", tau_values=None))


@pytest.mark.parametrize("name", METHODS)
def test_the_contract(name, dataset, capsys):
    options = {key: BRIEF[key] for key in options_of(method_class(name)) if key in BRIEF}

    def run(data=dataset, **more):
        return stored(benchmark(data, method=name, options=options, **more))

    alone = run(splits=[1], jobs=1, out="resumed", save_models=True)
    together, resumed = run(splits=[0, 1], jobs=2), run(splits=[0, 1], jobs=2, out="resumed")
    assert "reusing 1 split" in capsys.readouterr().err
    for split in (0, 1):
        np.testing.assert_equal(resumed.arrays(split), together.arrays(split))
        assert resumed.splits()[split]["trials"] == together.splits()[split]["trials"]

    test = dataset.splits[1].test
    mean, std = Run.open(str(alone.folder)).model(1).predict(dataset.x[test], return_std=True)
    arrays = alone.arrays(1)
    np.testing.assert_allclose(mean, arrays["mean"], atol=2e-6)  # a run sums passes in float32
    np.testing.assert_allclose(std, np.hypot(arrays["model_std"], arrays["noise_std"]))

    y = dataset.y.copy()
    y[test] = -1000 * y[test] + 0.123
    changed = run(replace(dataset, y=y), splits=[1])
    honest, other = alone.splits()[1], changed.splits()[1]
    assert (honest["chosen"], honest["trials"]) == (other["chosen"], other["trials"])
    assert honest["scores"]["rmse"] < other["scores"]["rmse"] / 100
    np.testing.assert_equal(alone.arrays(1, *PREDICTED), changed.arrays(1, *PREDICTED))


def test_methods_lists_each_with_its_paper_options_and_defaults(command):
    text = command("methods").out
    for name in METHODS:
        assert f"{name}: " in text
        assert method_class(name).paper in text
    assert "dropout passes for each prediction (10000)" in text
    assert "weight_decay" in command("methods", "map").out


def test_map_fits_its_noise_on_the_validation_rows():
    run = stored(benchmark("boston", method="map", epochx=5, splits=[0]))
    record = run.splits()[0]
    best = max(record["trials"], key=lambda trial: trial["ll"])
    assert (record["chosen"], record["fits"]) == (best["choice"], 9)
    arrays = run.arrays(0)
    np.testing.assert_allclose(arrays["noise_std"], best["rmse"], rtol=0.06)
    np.testing.assert_allclose(
        arrays["log_density"],
        stats.norm.logpdf(arrays["target"], arrays["mean"], arrays["noise_std"]),
        rtol=1e-4,
    )


def test_set_a_flag_and_a_keyword_are_one_run(command):
    words = "--dir", "boston", "--splits", 0, "--method", "map", "-e", 1, "--json"
    by_set = command(*words, "--set", "weight-decay=0.1,0.01", "--set", "units=5,9").json
    by_flag = command(*words, "--weight-decay", "0.01,0.1", "--units=5,9").json
    options = {"weight_decay": [0.01, 0.1], "units": [5, 9]}
    frame = benchmark("boston", method="map", options=options, epochx=1, splits=[0])
    assert by_set["folder"] == by_flag["folder"] == str(stored(frame).folder)
    assert by_set["fits_per_split"] == 5
    assert by_set["splits"][0]["chosen"].keys() == {"weight_decay", "units", "lr"}


@pytest.mark.parametrize(
    ("words", "phrase", "labels", "cells"),
    [
        ("--dropout 0.1 --tau 0.1", "no search", None, None),
        (
            "--dropout 0.1 --tau 0.1 --lr 0.1,0.01,1e-3",
            "; lr by grid search",
            ("lr", "validation log-likelihood"),
            None,
        ),
        ("--dropout 0.1 --hidden 1,2", "hidden and tau by grid search", ("tau", "hidden"), (2, 3)),
        (
            "--tau 0.1 --search bayesopt --trials 3",
            "; dropout by 3 trials",
            ("dropout", "validation log-likelihood"),
            None,
        ),
    ],
)
def test_captions_and_plots_follow_what_was_searched(
    command, refused, words, phrase, labels, cells
):
    command("--dir", "boston", "--splits", "0,1", "--name", "mine", *QUICK, *words.split())
    assert phrase in " ".join(command("report", "mine").out.split())
    if labels is None:
        assert "nothing to show" in refused("plot", "mine", "--kind", "grid")
        return
    axes = draw("grid", load_results(Path("runs"), ["mine"])).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == labels
    assert [image.get_array().shape for image in axes.images] == ([cells] if cells else [])


X, Y = np.arange(60.0).reshape(30, 2), np.arange(30.0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"splits": [Split(np.arange(25), np.arange(24, 30))]}, "row 24 in both"),
        ({"splits": [(range(25), [30])]}, "30 is not a whole number from 0 to 29"),
        ({"splits": [(range(25), [-1])]}, "-1 is not a whole number"),
        ({"splits": [(Y < 25, Y >= 25)]}, "row numbers"),
        ({"splits": [(range(3), [7])]}, "needs 5 training rows"),
        ({"splits": []}, "number of mine's splits"),
        ({"y": np.where(Y == 7, np.nan, Y)}, "row 7: the target"),
        ({"x": np.where(X == 7, np.inf, X)}, "row 3: a feature"),
        ({"y": Y[1:]}, "one y for each row"),
        ({"x": [["a"]] * 30}, "must hold numbers"),
        ({"taus": [0]}, "above 0"),
    ],
)
def test_a_dataset_is_checked_like_a_folder(change, message):
    with pytest.raises(InputError, match=message):
        Dataset(**{"name": "mine", "x": X, "y": Y, **change})


def test_a_dataset_from_lists_runs_and_never_takes_a_benchmarks_name():
    dataset = Dataset("boston", X.tolist(), Y.tolist(), [(range(25), range(25, 30))])
    assert benchmark(dataset, epochx=1, samples=20).dataset.tolist() == ["own-boston"]


def test_each_member_keeps_its_own_noise():
    network, scaling = Network((1, 1, 1), 0.5, 0.5), Scaling(np.zeros(1), np.ones(1))
    members = tuple(Member(scaling, network, np.zeros(4, "f"), (0,), noise) for noise in (1, 3))
    model = Model(members, Scaling(np.float64(0), np.float64(1)), 100, SquaredError())
    (block,) = model.predict(np.zeros((2, 1)), FusedEngine())
    assert block.std() == pytest.approx(5**0.5)
    assert block.cdf(np.ones(2)) == pytest.approx(stats.norm.cdf(1, 0, [1, 3]).mean())
