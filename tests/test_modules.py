"""Users' torch modules, and the documented examples, against independent calculations."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TESTS, stored
from scipy import integrate, special, stats
from torch import nn

from uci_dropout import InputError, benchmark, load_dataset
from uci_dropout.models.module import ModuleModel
from uci_dropout.store import Run

BOSTON = load_dataset("boston")
TRAIN, TEST = BOSTON.splits[0]
CENTRE, SPREAD = BOSTON.y[TRAIN].mean(), BOSTON.y[TRAIN].std()
ONE = {"splits": [0], "jobs": 1, "epochx": 1, "verbose": False}


@pytest.fixture
def example(command):
    """Writes a documented file, runs its documented command, and gives the run."""
    page = (TESTS.parent / "docs/own-models.md").read_text("utf-8")

    def run(file):
        code, line = re.search(
            rf"```python\n(# {file}.*?)```.*?```sh\n(.*?)\n", page, re.DOTALL
        ).groups()
        Path(file).write_text(code)
        return Run.open(command(*shlex.split(line)[3:], "--jobs", 1, "--json").json["folder"])

    return run


@pytest.fixture
def passes(monkeypatch):
    """What the module itself returned for the last rows that it predicted."""
    seen, original = [], ModuleModel._passes

    def noting(self, *arguments):
        seen[:] = original(self, *arguments)
        return list(seen)

    monkeypatch.setattr(ModuleModel, "_passes", noting)
    return seen


def test_bayes_by_backprop(example, passes):
    record = example("bbb.py").splits()[0]
    means = CENTRE + SPREAD * np.array([each.loc.numpy() for each in passes])
    logs = stats.norm.logpdf(BOSTON.y[TEST], means, SPREAD * passes[0].scale[0].item())
    assert (len(passes), record["fits"], len(record["trials"])) == (1000, 5, 4)
    assert means.std(0).min() > 0
    assert record["scores"]["ll"] == pytest.approx(
        special.logsumexp(logs, 0, 1 / 1000).mean(), 1e-5
    )
    assert record["scores"]["rmse"] == pytest.approx(
        np.mean((means.mean(0) - BOSTON.y[TEST]) ** 2) ** 0.5, 1e-5
    )
    assert record["scores"]["rmse"] < 4


def test_students_t(example, passes):
    run, y = example("student.py"), BOSTON.y[TEST]
    ((only,), record, arrays) = passes, run.splits()[0], run.arrays(0)
    loc, scale = CENTRE + SPREAD * only.loc.numpy(), SPREAD * only.scale.numpy()
    theirs = stats.t(record["chosen"]["freedom"], loc, scale)
    assert record["scores"]["ll"] == pytest.approx(theirs.logpdf(y).mean(), 1e-5)
    np.testing.assert_allclose(arrays["quantiles"][:, 0], theirs.ppf(0.025), atol=1e-4)
    first = stats.t(record["chosen"]["freedom"], loc[0], scale[0])
    crps = (
        integrate.quad(lambda t: first.cdf(t) ** 2, -np.inf, y[0])[0]
        + integrate.quad(lambda t: first.sf(t) ** 2, y[0], np.inf)[0]
    )
    assert arrays["crps"][0] == pytest.approx(crps, 1e-4)


def test_ngboost(example):
    pytest.importorskip("ngboost")
    record = example("boosted.py").splits()[0]
    model = runpy.run_path("boosted.py")["make"](**record["chosen"])
    theirs = model.fit(BOSTON.x[TRAIN], BOSTON.y[TRAIN]).pred_dist(BOSTON.x[TEST])
    assert record["fits"] == 3
    assert record["scores"]["ll"] == pytest.approx(theirs.logpdf(BOSTON.y[TEST]).mean())


class Plain(nn.Module):
    def __init__(self, features, rate=0.0, norm=False):
        super().__init__()
        middle = nn.BatchNorm1d(20) if norm else nn.Identity()
        self.layers = nn.Sequential(
            nn.Linear(features, 20), middle, nn.ReLU(), nn.Dropout(rate), nn.Linear(20, 1)
        )

    def forward(self, x):
        return self.layers(x)


def test_means_get_the_noise_of_the_validation_rows_and_dropout_stays_on():
    run = stored(benchmark("boston", method=Plain, lr=0.01, **ONE))
    (trial,), arrays = run.splits()[0]["trials"], run.arrays(0)
    np.testing.assert_allclose(arrays["noise_std"], trial["rmse"], rtol=0.06)
    assert not arrays["model_std"].any()
    dropped = stored(benchmark("boston", method=Plain, options={"rate": 0.3}, samples=50, **ONE))
    assert dropped.arrays(0)["model_std"].min() > 0.1


def test_batch_statistics_are_frozen_so_a_row_does_not_depend_on_its_neighbours():
    other = type(BOSTON)("some", BOSTON.x, BOSTON.y, [(TRAIN, TEST[:5])])
    every, some = (
        stored(benchmark(each, method=Plain, norm=True, batch_size=454, **ONE)).arrays(0)["mean"]
        for each in (BOSTON, other)
    )
    np.testing.assert_allclose(some, every[:5], rtol=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs", "more"),
    [
        ("adamw", torch.optim.AdamW, {"schedule": "cosine", "warmup": 0.1}),
        ("sgd", torch.optim.SGD, {"layer_lr_scale": [0.5, 2], "optimizer_args": {"momentum": 0.9}}),
    ],
)
def test_a_rule_trains_a_module_as_torchs_own_class_does(ours, theirs, more):
    a, b = (
        benchmark(
            "boston", method=Plain, rate=0.1, samples=20, optimizer=each, lr=0.01, **more, **ONE
        )
        for each in (ours, theirs)
    )
    assert a.rmse[0] == pytest.approx(b.rmse[0], 1e-3)
    assert a.rmse[0] < 4


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "adams", "lr": 0.01},
        {"optimizer": "swarm"},
        {"search": "bayesopt", "trials": 2, "rate": [0.01, 0.1], "lr": 0.01},
    ],
)
def test_other_optimizers_and_searches(options):
    assert benchmark("boston", method=Plain, samples=16, **options, **ONE).rmse[0] < 5


class Spread(Plain):
    def __init__(self, features):
        super().__init__(features, rate=0.2)

    def forward(self, x):
        return torch.distributions.Laplace(self.layers(x), self.layers(x).exp() + 0.1)


def test_workers_change_no_bit_and_a_diverged_fit_loses(passes):
    options = ONE | {
        "method": Spread,
        "samples": 5,
        "optimizer": "sgd",
        "lr": [0.01, 1e9],
        "splits": [1, 0],
    }
    alone = stored(benchmark("boston", out="a", **options | {"splits": [0]}))
    assert [trial["diverged"] for trial in alone.splits()[0]["trials"]] == [False, True]
    parts = stats.laplace(
        *(np.array([getattr(each, name)[:, 0] for each in passes]) for name in ("loc", "scale"))
    )
    lower = (alone.arrays(0)["quantiles"][:, 1] - CENTRE) / SPREAD
    np.testing.assert_allclose(parts.cdf(lower).mean(0), 0.05, atol=1e-6)
    np.testing.assert_equal(
        stored(benchmark("boston", **options | {"jobs": 2})).arrays(0), alone.arrays(0)
    )


class Clipping(Plain):
    def loss(self, x, y, rows):
        self.zero_grad()
        for parameter in self.parameters():
            parameter.data = parameter.data.clamp(-100, 100)
        self.kept = (self(x) - y).square().mean()
        return self.kept


def test_a_module_may_replace_its_data_clear_its_gradients_and_keep_a_tensor():
    ours, plain = (
        benchmark("boston", method=each, lr=0.01, **ONE).rmse[0] for each in (Clipping, Plain)
    )
    assert ours == pytest.approx(plain, 1e-3)


class Stateful(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.line, self.deviation = nn.LazyLinear(1), 100.0
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("mask", torch.tensor(-torch.inf))
        self.loss = lambda x, y, rows: self.errors(x, y)

    def errors(self, x, y):
        self.deviation = 0.5
        return (self(x).mean - y).square().mean()

    def forward(self, x):
        if self.training:
            self.centre.copy_(x.mean(0))
        return torch.distributions.Normal(self.line(x - self.centre), self.deviation)


def test_all_of_a_modules_state_reaches_its_predictions_and_test_rows_change_none():
    other = type(BOSTON)("some", BOSTON.x, BOSTON.y, [(TRAIN, TEST[:5])])
    every, some = (
        stored(benchmark(each, method=Stateful, **ONE)).arrays(0) for each in (BOSTON, other)
    )
    np.testing.assert_allclose(every["noise_std"], 0.5 * SPREAD)
    np.testing.assert_allclose(some["mean"], every["mean"][:5], rtol=1e-5)


def test_a_loss_gets_targets_shaped_like_the_output_and_the_training_sets_size():
    seen = set()

    class Own(Plain):
        def loss(self, x, y, rows):
            seen.add((y.shape[1:], rows))
            return (self(x) - y).abs().mean()

    benchmark("boston", method=Own, **ONE)
    assert seen >= {((1,), 364), ((1,), 455)}


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (lambda features: nn.Linear(features, 2), {}, r"shape \(3, 2\) for 3 rows"),
        (Plain(13), {}, "not an instance"),
        (Plain, {"width": 3}, "width is not an option of method Plain, which has rate, norm"),
        (Plain, {"engine": "fused"}, "only on the torch engine"),
        (Plain, {"layer_lr_scale": [1]}, "needs 2 values"),
        (Plain, {"save_models": True}, "built-in methods"),
        (lambda features, samples=1: None, {"samples": 2}, "rename yours"),
    ],
)
def test_mistakes_are_refused_before_training(method, options, message):
    with pytest.raises(InputError, match=message):
        benchmark("boston", method=method, **options, **ONE)
    assert not list(Path().glob("runs/*"))
