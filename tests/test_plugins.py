"""Anyone's optimizer, from the command and from Python."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import QUICK, TESTS, by_torch, fused_steps, make_fit, plain_training, stacked_steps

from uci_dropout import benchmark
from uci_dropout.engines.contract import Optimizer, ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule

ONE_FIT = ("--dir", "boston", "--splits", "0", "--dropout", "0.05", "--tau", "0.1", *QUICK)
PLUGIN = """
import torch
from helper_of_plugin import FACTOR

class Sign(torch.optim.Optimizer):
    def __init__(self, params, lr=0.01):
        super().__init__(params, {"lr": lr})

    def step(self, closure):
        closure()
        for p in self.param_groups[0]["params"]:
            sign = (p.grad + torch.randn(1) * 1e-3).sign()
            p.data = p.data - FACTOR * self.param_groups[0]["lr"] * sign
"""


@pytest.mark.parametrize(
    ("engine", "steps"), [(FusedEngine(), fused_steps), (TorchEngine(), stacked_steps)]
)
class TestOnEachEngine:
    def test_a_plugin_trains_as_in_a_plain_loop(self, engine, steps):
        fit = make_fit((5, 9, 7, 1), optimizer=Optimizer(torch.optim.NAdam))
        weights, losses = plain_training(fit, steps(fit), by_torch(torch.optim.NAdam))
        (trained,) = engine.train([fit], ignore)
        np.testing.assert_allclose(trained.weights, weights, atol=1e-5)
        np.testing.assert_allclose(trained.losses, losses, rtol=1e-5)

    def test_it_meets_the_same_weights_batches_masks_and_rates_as_a_rule(self, engine, steps):
        rule = Optimizer(RULES["sgd"], {"lr": 0.05}, Schedule("one-cycle"), (0.5, 2.0))
        fits = [
            make_fit(epochs=30, optimizer=each)
            for each in (rule, replace(rule, algorithm=torch.optim.SGD))
        ]
        ours, theirs = engine.train(fits, ignore)
        np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-5)

    def test_it_gets_linear_layers_tensors_and_a_fixed_batch(self, engine, steps):
        seen = []

        class Watcher(torch.optim.SGD):
            def step(self, closure):
                seen.append(
                    ([tuple(p.shape) for p in self.param_groups[0]["params"]], closure(), closure())
                )

        engine.train([make_fit(optimizer=Optimizer(Watcher))], ignore)
        assert all(shapes == [(12, 5), (12,), (1, 12), (1,)] and a == b for shapes, a, b in seen)
        assert len({loss.item() for _, loss, _ in seen}) == len(seen) == 6

    def test_lbfgs_fits_a_full_batch(self, engine, steps):
        optimizer = Optimizer(torch.optim.LBFGS, {"line_search_fn": "strong_wolfe"})
        (trained,) = engine.train(
            [make_fit(batch_size=70, epochs=5, rates=(0, 0), optimizer=optimizer)], ignore
        )
        assert trained.losses[-1] < 0.1 * trained.losses[0]


def test_a_file_works_in_workers_and_editing_it_invalidates_its_runs(command):
    Path("sign.py").write_text(PLUGIN)
    Path("helper_of_plugin.py").write_text("FACTOR = 1.0")
    words = (
        "--dir",
        "boston",
        "--splits",
        "0,1",
        "--tau",
        "0.1",
        "--optimizer",
        "sign.py:Sign",
        *QUICK,
        "--json",
    )
    first = command(*words, "--jobs", 2).json
    assert "reusing 2 splits" in command(*words).err
    assert command(*words, "--jobs", 1, "--fresh").json == first
    Path("sign.py").write_text(PLUGIN.replace("1e-3", "1e-1"))
    edited = command(*words, "--jobs", 1).json
    assert edited["folder"] != first["folder"]
    assert edited["ll"] != first["ll"]
    Path("helper_of_plugin.py").write_text("FACTOR = 0.25")
    assert command(*words, "--jobs", 1).json["folder"] not in (first["folder"], edited["folder"])


def test_a_class_from_a_notebook_is_keyed_by_its_code():
    def folder(decay):
        cell = {"__name__": "__main__"}
        exec(
            "import torch\nclass Mine(torch.optim.SGD):\n def __init__(s, p): "
            f"super().__init__(p, weight_decay={decay})",
            cell,
        )
        frame = benchmark(
            "boston", optimizer=cell["Mine"], epochx=1, splits=[0], tau=0.1, samples=50, jobs=2
        )
        return frame.attrs["summary"]["boston"]["folder"]

    assert folder(0.1) == folder(0.1) != folder(0.2)


@pytest.mark.parametrize(
    "name", ["Lion", "AdaBelief", "Lamb", "AdamP", "SOAP", "Prodigy", "ScheduleFreeAdamW", "Ranger"]
)
def test_optimizers_of_the_pytorch_optimizer_package(command, name):
    pytest.importorskip("pytorch_optimizer")
    lr = [] if name == "Prodigy" else ["--lr", "0.01"]
    found = command(
        *ONE_FIT, "--epochx", 3, "--optimizer", f"pytorch_optimizer:{name}", *lr, "--json"
    ).json
    assert found["rmse"]["mean"] < 5  # the target's own deviation is 9


def test_the_documented_rule_runs_fused_and_in_torch(command):
    page = (TESTS.parent / "docs" / "optimizers.md").read_text()
    Path("lion.py").write_text(re.search(r"```python\n(# lion\.py.*?)```", page, re.DOTALL)[1])
    for engine in ("fused", "torch"):
        found = command(
            *ONE_FIT, "--optimizer", "lion.py:LION", "--lr", "0.003", "--engine", engine, "--json"
        ).json
        assert found["rmse"]["mean"] < 4


def test_lists_of_options_join_the_search(command):
    options = (
        "--optimizer-arg",
        "eta=1e-3,0.1",
        "--optimizer-arg",
        "betas=[0.9,0.99]",
        "--optimizer-arg",
        "amsgrad=true",
    )
    found = command(*ONE_FIT, "--optimizer", "adams", "--lr", "1e-6,1e-2", *options, "--json").json
    assert found["fits_per_split"] == 5
    assert (
        found["splits"][0]["chosen"].items()
        >= {"lr": 0.01, "betas": [0.9, 0.99], "amsgrad": True}.items()
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--optimizer adamz", "choose from adam"),
        ("--optimizer-arg eta=1", "unknown optimizer option 'eta'"),
        ("--optimizer-arg betas=0.9,0.999", "like (0.9, 0.999)"),
        ("--optimizer-arg betas=[0.9,1]", "below 1"),
        ("--optimizer-arg eta", "is not like"),
        ("--lr 0.1 --optimizer-arg lr=0.1", "twice"),
        ("--optimizer torch.optim:Nope", "has no 'Nope'"),
        ("--optimizer missing.py:Mine", "cannot load missing.py"),
        ("--optimizer torch.optim:NAdam --optimizer-arg eta=1", "eta"),
        ("--optimizer pytorch_optimizer:Lion --optimizer-arg etaa=1", "etaa"),
        ("--optimizer torch.optim:LBFGS --layer-lr-scale 1,2", "LBFGS"),
        ("--layer-lr-scale 1,2,3", "needs 2 values"),
        ("--schedule linear", "choose from constant"),
        ("--warmup 100", "below 1"),
    ],
)
def test_mistakes_are_refused_before_training(refused, words, message):
    assert message in refused(*ONE_FIT, *words.split())
    assert not list(Path().glob("runs/*"))
