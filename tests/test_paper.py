"""What a paper needs of a run: pooled seeds, scores during training, and failures that are told."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, process, stored

from uci_dropout import benchmark, load_dataset
from uci_dropout.search.bayesopt import widest_among_equals
from uci_dropout.search.space import Trial

THREE = ("--dir", "boston", "--splits", "0-2", "--tau", "0.1", *QUICK)


def test_seeds_are_averaged_within_each_split(command):
    alone = [command(*THREE, "--seed", seed, "--json").json for seed in (0, 1, 2)]
    lls = np.array([[split["ll"] for split in each["splits"]] for each in alone])
    ran = command(*THREE, "--seed", "0,1,2", "--name", "pooled", "--json")
    assert ran.err.count("reusing 3 splits") == 3
    found = ran.json["ll"]
    expected = lls.mean(), lls.mean(0).std() / 3**0.5, lls.mean(1).std(ddof=1)
    assert (found["mean"], found["se"], found["seed_sd"]) == pytest.approx(expected)
    assert command("report", "pooled", "--format", "json").json == [ran.json]
    assert "deviation between seeds" in command("report", "pooled").out
    (row,) = command(
        "compare", alone[0]["experiment"], "pooled", "--metrics", "ll", "--format", "json"
    ).json
    assert row["difference"] == pytest.approx(lls.mean() - lls[0].mean())
    assert len(command("report", "pooled", "--per-split").out.splitlines()) == 1 + 9


@pytest.mark.parametrize("options", [{"samples": 200}, {"method": "map", "weight_decay": 1e-3}])
def test_tracking_changes_nothing_and_ends_at_the_final_score(options):
    options = options | {"epochx": 5, "splits": [0], "verbose": False}
    plain = stored(benchmark("boston", **options)).splits()[0]
    tracked = stored(benchmark("boston", track=True, **options)).splits()[0]
    points = tracked.pop("track")
    assert tracked | {"machine": None} == plain | {"machine": None}
    assert (len(points), points[-1]["steps"]) == (20, 800)
    assert points[-1]["test"]["rmse"] == plain["scores"]["rmse"]
    assert points[-1]["validation"]["rmse"] < points[0]["validation"]["rmse"] / 2

    dataset = load_dataset("boston")
    y = dataset.y.copy()
    y[dataset.splits[0].test] = 0
    changed = stored(benchmark(replace(dataset, y=y), track=True, **options)).splits()[0]
    assert [each["validation"] for each in changed["track"]] == [
        each["validation"] for each in points
    ]


def test_reports_give_the_steps_to_reach_a_score(command, refused):
    found = command(*THREE, "--track", "--lr", 0.01, "--name", "fast", "--json").json
    command(*THREE, "--track", "--lr", 1e-5, "--name", "slow")
    curve = np.mean(
        [[each["test"]["rmse"] for each in split["track"]] for split in found["splits"]], 0
    )
    steps = found["splits"][0]["track"][np.argmax(curve <= 4.5)]["steps"]
    (line,) = [
        each
        for each in command("report", "fast", "slow", "--reach", "rmse=4.5").out.splitlines()
        if "boston, 4.5" in each
    ]
    assert f" {steps} steps, " in line
    assert line.endswith("never")
    assert command("plot", "--kind", "track").out.strip().endswith("track.png")
    assert "one network" in refused("--dir", "boston", "--method", "ensemble", "--track")


FAILING = """
import os, sys
class Model:
    def fit(self, x, y):
        print("chatter")
        os.write(1, b"more chatter")
        if y[0] == {first}:
            {failure}
    def predict(self, x, return_std):
        return 0 * x[:, 0], 9.0
"""


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("1 / 0", 'my.py", line 8, in fit'),
        ("sys.exit()", "called sys.exit(None)"),
        ("os.abort()", "worker process died"),
    ],
)
def test_a_failure_on_one_split_leaves_the_rest(failure, message):
    boston = load_dataset("boston")
    Path("my.py").write_text(
        FAILING.format(first=boston.y[boston.splits[1].train[0]], failure=failure)
    )
    child = process(
        "--dir", "boston", "--splits", "0-2", "--method", "my.py:Model", "--jobs", 2, "--json"
    )
    output, messages = child.communicate()
    assert child.returncode == 2
    assert [split["split"] for split in json.loads(output)["splits"]] == [0, 2]
    assert "error: boston, split 1: " in messages
    assert message in messages
    assert len(messages.splitlines()) < 16
    assert "uci_dropout/" not in messages


def test_the_bayesian_search_does_not_bet_on_luck():
    def trial(noise, log_densities):
        rows = {"log_density": np.array(log_densities), "noise_std": np.full(4, noise)}
        return Trial({"noise": noise}, np.empty(0), {"ll": np.mean(log_densities)}, rows)

    lucky, level, worse = trial(0.1, [1, -1, 1, -0.8]), trial(1, [0, 0, 0, 0]), trial(5, [-2] * 4)
    assert widest_among_equals([lucky, level, worse], 1) is level
    assert widest_among_equals([lucky, worse], 1) is lucky
