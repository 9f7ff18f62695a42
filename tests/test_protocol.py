"""The protocol's details, its searches, and that test labels reach only the scorer."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, make_folder, stored
from sklearn.linear_model import BayesianRidge

from uci_dropout import InputError, benchmark, load_dataset
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.models.features import Scaling

FAST = {"epochx": 1, "samples": 200, "verbose": False}


def test_boston_agrees_with_the_published_figures(command):
    found = command("--dir", "boston", "--device", "cpu", "--json").json
    assert (found["epochs"], len(found["splits"]), found["fits_per_split"]) == (4000, 20, 13)
    for metric, published, error in (("rmse", 2.904, 0.177), ("ll", -2.402, 0.042)):
        assert abs(found[metric]["mean"] - published) < 2 * np.hypot(error, found[metric]["se"])
        assert found[metric]["verdict"] == "agrees"
    assert command("--dir", "boston", "--device", "cpu").out.count("agrees") == 2


def test_changed_settings_withhold_the_verdict_on_a_complete_run(command):
    words = "--dir", "boston", "--search", "paper", "--samples", 100
    found = command(*words, "--json").json
    assert (found["complete"], found["ll"]["verdict"]) == (True, None)
    assert "other settings for samples" in command(*words).out


def test_every_cell_is_trained_and_scored_as_the_protocol_says(monkeypatch):
    fits, passes = [], []
    train, sampler = FusedEngine.train, FusedEngine.sampler

    def noting_fits(self, given, tick):
        fits.extend(given)
        return train(self, given, tick)

    def noting_passes(self, network, weights, count, seed):
        sample = sampler(self, network, weights, count, seed)
        return lambda x: passes.append((len(x), count)) or sample(x)

    monkeypatch.setattr(FusedEngine, "prepare", lambda self, fit: None)
    monkeypatch.setattr(FusedEngine, "train", noting_fits)
    monkeypatch.setattr(FusedEngine, "sampler", noting_passes)
    (record,) = stored(benchmark("boston", epochx=2, splits=[3], jobs=1)).splits().values()

    dataset = load_dataset("boston")
    best = max(record["trials"], key=lambda trial: trial["ll"])["choice"]
    cells = [(p, tau) for p in (0.005, 0.01, 0.05, 0.1) for tau in (0.1, 0.15, 0.2)]
    assert record["chosen"] == best
    assert passes == [(91, 10_000)] * 12 + [(51, 10_000)]
    assert len({fit.seed for fit in fits}) == 13
    for fit, (p, tau), rows in zip(
        fits, [*cells, (best["dropout"], best["tau"])], [364] * 12 + [455], strict=True
    ):
        raw = np.c_[dataset.x, dataset.y][dataset.splits[3].train[:rows]]
        np.testing.assert_allclose(np.c_[fit.x, fit.y], (raw - raw.mean(0)) / raw.std(0), atol=1e-6)
        assert (fit.network.sizes, fit.network.dropouts, fit.epochs, fit.batch_size) == (
            (13, 50, 1),
            (p, p),
            80,
            128,
        )
        assert fit.penalty == pytest.approx(1e-4 * (1 - p) / (2 * rows * tau))


def test_a_constant_feature_is_found_by_its_range():
    columns = np.c_[np.full(11934, 0.998), np.arange(11934)]
    assert columns.std(0)[0] > 0
    assert Scaling.of(columns).spread[0] == 1
    assert not Scaling.of(columns).apply(columns)[:, 0].any()


@pytest.mark.parametrize(
    "options",
    [
        {**FAST, "engine": "torch", "jobs": 1},
        {**FAST, "search": "bayesopt", "trials": 6},
        {"method": BayesianRidge(), "jobs": 1},
    ],
    ids=["torch", "bayesopt", "own"],
)
def test_test_labels_change_no_choice_and_no_prediction(tmp_path, options):
    dataset = load_dataset(make_folder(tmp_path / "mine", tau_values=None))
    y = dataset.y.copy()
    y[dataset.splits[1].test] = -1000 * y[dataset.splits[1].test] + 0.123
    runs = [
        stored(benchmark(each, splits=[1], **options)) for each in (dataset, replace(dataset, y=y))
    ]
    honest, changed = (run.splits()[1] for run in runs)
    assert (honest["chosen"], honest["trials"]) == (changed["chosen"], changed["trials"])
    assert honest["scores"]["rmse"] < changed["scores"]["rmse"] / 100
    for name in ("mean", "model_std", "noise_std", "quantiles", "loss"):
        np.testing.assert_array_equal(runs[0].arrays(1)[name], runs[1].arrays(1)[name])


@pytest.mark.parametrize(
    "options",
    [{}, {"engine": "torch"}, {"search": "bayesopt", "trials": 5}, {"optimizer": "adams"}],
)
def test_jobs_and_subsets_change_no_bit(options):
    together = benchmark(
        "boston", splits=[0, 1, 2], jobs=2, tau=[0.1, 0.2], out="a", **FAST, **options
    )
    alone = benchmark("boston", splits=[2], jobs=1, tau=[0.1, 0.2], out="b", **FAST, **options)
    assert stored(together).splits()[2]["trials"] == stored(alone).splits()[2]["trials"]
    np.testing.assert_equal(stored(together).arrays(2), stored(alone).arrays(2))


def test_the_seed_changes_the_result():
    assert (
        len({benchmark("boston", splits=[0], seed=seed, **FAST)["ll"][0] for seed in (0, 1)}) == 2
    )


def test_one_dropout_and_one_tau_skip_the_search():
    frame = benchmark(
        "boston", splits=[0], dropout=0.05, tau=0.3, hidden=2, units=20, batch_size=50, **FAST
    )
    assert frame.loc[0, ["dropout", "tau", "fits"]].tolist() == [0.05, 0.3, 1]
    assert stored(frame).splits()[0]["trials"] == []


def test_a_diverged_fit_loses_and_a_diverged_split_is_not_averaged_away(command):
    words = "--dir", "boston", "--splits", "0,1", "--optimizer", "sgd", "--tau", "0.1", *QUICK
    found = command(*words, "--lr", "1e6,0.01", "--json").json
    assert [split["chosen"]["lr"] for split in found["splits"]] == [0.01, 0.01]
    assert "Diverged on split 0, 1" in command(*words, "--lr", "1e6", "--name", "wild").out

    diverged = command(*words, "--lr", "1e6", "--json").json
    for file in Path(diverged["folder"]).glob("split-001.*"):
        file.replace(Path(found["folder"], file.name))
    mixed = command(*words, "--lr", "1e6,0.01", "--json").json
    assert (mixed["diverged"], mixed["rmse"]["mean"]) == ([1], None)
    assert mixed["splits"][0]["rmse"] == found["splits"][0]["rmse"]


def test_paper_replays_the_recorded_settings_and_says_so(command):
    words = "--dir", "concrete", "--search", "paper", "--splits", "0", *QUICK
    found = command(*words, "--json").json
    assert found["splits"][0]["chosen"] == {"dropout": 0.01, "tau": 0.05573, "lr": 0.001}
    assert found["rmse"]["published_mean"] == 4.93
    assert "rows that other splits test on" in found["note"]
    assert "recorded settings" in command(*words).out


def test_bayesopt_finds_the_noise_in_any_units(tmp_path):
    dataset = load_dataset(make_folder(tmp_path / "mine", rows=600, tau_values=None))
    frame = benchmark(
        replace(dataset, y=1e6 * dataset.y),
        search="bayesopt",
        splits=[0, 1],
        epochx=10,
        samples=500,
    )
    assert len(stored(frame).splits()[0]["trials"]) == 12
    assert (
        (frame["tau"] ** -0.5).between(0.04e6, 0.3e6).all()
    )  # the noise is 0.1e6 and the target's spread 2e6


def test_a_grid_found_from_the_rows_works_in_any_units(tmp_path):
    dataset = load_dataset(make_folder(tmp_path / "mine", rows=300, tau_values=None))
    small, large = (
        benchmark(replace(dataset, y=unit * dataset.y), epochx=5, samples=500)
        for unit in (1, 2.0**40)
    )
    np.testing.assert_allclose(large["rmse"] / 2.0**40, small["rmse"], rtol=1e-3)
    assert small["rmse"].mean() < 0.25


def test_what_a_terminal_shows_before_and_after(command, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    ran = command("--dir", "boston", "-e", "10", "-nh", "1", "--splits", "0-1,7", "--jobs", "2")
    assert "400 epochs, 3 splits, 39 fits, fused engine on cpu, 2 jobs" in ran.err
    assert "left" in ran.err
    assert "published, 400 epochs 2.97 ± 0.19" in ran.out
    shorter = command("--dir", "boston", "-e", "1", "--splits", "0", "--samples", "20")
    assert 'the published "10x epochs" table is --epochx 100' in shorter.out
    assert "2.904 ± 0.177" in shorter.out
    assert "agrees" not in ran.out


def test_choices_on_the_grids_edge_are_reported(command):
    assert (
        "largest tau in 2/2"
        in command("--dir", "boston", "--splits", "0,1", "--tau", "1e-4,1e-3", *QUICK).out
    )


def test_json_is_a_line_for_each_dataset(command):
    assert (
        len(command("--dir", "boston,concrete", "--splits", "0", *QUICK, "--json").out.splitlines())
        == 2
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--dir bostn", "one of the datasets: boston"),
        ("--dir boston,boston", "two of the datasets"),
        ("--epochx 0", "epochx must be"),
        ("--epochx ten", "epochx must be"),
        ("--hidden 0", "hidden must be"),
        ("--dropout 1", "below 1"),
        ("--tau 0.1,nan", "above 0"),
        ("--tau 0.1;0.2", "not '0.1;0.2'"),
        ("--splits 20", "from 0 to 19"),
        ("--splits 4-2", "0-4,7"),
        ("--samples 0", "samples must be"),
        ("--units 100000", "units must be"),
        ("--seed -1", "seed must be"),
        ("--jobs 0", "jobs"),
        ("--engine jax", "choose from auto"),
        ("--device tpu", "unknown device"),
        ("--search random", "choose from grid"),
        ("--trials 3", "bayesopt"),
        ("--search paper --tau 1", "replays"),
        ("--method ensemble --epochx 10", "epochx is not an option of method ensemble"),
        ("--method ensemble --hidden 1", "hidden is not an option"),
        ("--method ensemble --optimizer adam", "optimizer is not an option"),
        ("--method ensemble --search grid", "search is not an option"),
        ("--method map --set dropout=0.1", "which has search, trials"),
        ("--method sklearn.linear_model:BayesianRidge --epochx 100", "epochx is not an option"),
        (
            "--method sklearn.linear_model:BayesianRidge --engine torch",
            "runs on no GPU or other engine",
        ),
        ("--method sklearn.linear_model:BayesianRidge --search bayesopt", "nothing to search"),
        ("--predictions mine.csv --samples 10000", "samples is not an option"),
        ("--tau 1 --set tau=2", "given twice"),
        ("--epochx 1 --set epochx=2", "given twice"),
        ("--optimizer adam,sgd", "takes one value"),
        ("--tau", "expected one argument"),
        ("--tau 1 2", "unrecognized arguments: 2"),
        ("--out file/runs", "cannot write runs"),
        ("--data-dir nowhere", "not a folder"),
        ("--sep ;", "needs --target"),
    ],
)
def test_mistakes_get_one_line(refused, words, message):
    Path("file").touch()
    assert message in refused("--dir", "boston", *words.split())
    assert not list(Path().glob("runs/*"))


def test_python_rejects_an_unknown_option():
    with pytest.raises(InputError, match="epochs is not an option of method dropout"):
        benchmark("boston", epochs=10)
