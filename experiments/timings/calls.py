"""Predicting, reading tables, and how costs grow."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import markdown, synthetic_table

from timings import peers
from timings.clock import Action, best, growth_cells, ratio
from timings.commands import ESTIMATORS, in_scratch
from uci_dropout import benchmark, load_dataset
from uci_dropout.swarm import minimize


def examples(rows: int, features: int = 20) -> tuple[np.ndarray, np.ndarray]:
    table = synthetic_table(rows, features).to_numpy()
    return np.ascontiguousarray(table[:, :-1]), table[:, -1]


def predictions() -> list[str]:
    """Predicting from 20 features"""
    rows, (x, y) = [], examples(10_000)
    for method, kind in ESTIMATORS.items():
        estimator = kind(n_jobs=1).fit(x[:1000], y[:1000])
        model = estimator.model_.networks
        networks = [member.network for member in model.members]
        for count, repeats in ((1, 200), (100, 50), (10_000, 3)):
            some = x[:count]
            actions = [
                partial(estimator.predict, some, return_std=True),
                peers.jax_passes(networks, count, model.passes),
                peers.jax_passes(networks, count, model.passes, frozen=True),
                peers.torch_passes(networks, count, model.passes),
                partial(estimator.predict_interval, some),
                partial(estimator.sample, some, 10),
            ]
            ours, jax, frozen, loop, interval, draws = (
                1e3 * best(each, repeats) for each in actions
            )
            times = (f"{each:.2f}" for each in (ours, jax, frozen, loop))
            others = (f"{each:.2f}" for each in (interval, draws))
            rows.append(
                [method, f"{count:,}", *times, ratio(min(jax, frozen, loop), ours), *others]
            )
    header = [
        "method",
        "rows",
        "mean and deviation, ms",
        "JAX",
        "frozen JAX",
        "torch loop",
        "against the best",
    ]
    return [
        "Ours is the estimator's whole call. A peer checks nothing, and its inputs are ready made. "
        "Frozen JAX is compiled with the weights and the masks as constants.",
        markdown([*header, "an interval", "ten draws"], rows),
    ]


def reading() -> list[str]:
    """Reading a table, on all cores"""
    numbers, random = synthetic_table(200_000, 20), np.random.default_rng(0)
    mixed = numbers.assign(
        town=random.choice([f"Town {letter}" for letter in "ABCDEFGHIJ"], len(numbers)),
        day=np.datetime64("2020-01-01") + random.integers(1000, size=len(numbers)),
        code=[f"r{i}x" for i in range(len(numbers))],
    )
    files = {
        "CSV, 200,000 x 21": (numbers, "csv"),
        "the same, with categories, dates and identifiers": (mixed, "csv"),
        "CSV, 2,000 x 1,501": (synthetic_table(2000, 1500), "csv"),
        "Parquet, 200,000 x 21": (numbers, "parquet"),
        "xlsx, 10,000 x 21": (numbers[:10_000], "excel"),
    }
    rows = []
    with in_scratch():
        for name, (table, kind) in files.items():
            path = Path(f"table.{kind.replace('excel', 'xlsx')}")
            getattr(table, f"to_{kind}")(path, index=False)
            options = {"engine": "calamine"} if kind == "excel" else {}
            ours = best(partial(load_dataset, path, target="y"))
            bare = best(partial(getattr(pd, f"read_{kind}"), path, **options))
            rows.append([name, f"{ours:.2f}", f"{bare:.2f}"])
    return [
        "`load_dataset` also checks every row and cell, encodes the columns and makes 20 splits.",
        markdown(["file", "load_dataset, s", "pandas' read alone"], rows),
    ]


class Sampled:
    """A user's model that gives each of its samples a noise of its own."""

    def __init__(self, samples: int) -> None:
        self.samples = samples

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.y = y

    def predict_samples(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        random, shape = np.random.default_rng(0), (len(x), self.samples)
        return random.choice(self.y, shape), random.uniform(1, 2, shape)


def growth() -> list[str]:
    """Ten times the size, on all cores"""
    run = partial(benchmark, "boston", splits=[0, 1], fresh=True, verbose=False, device="cpu")

    def fit(method: str, rows: int) -> Action:
        return partial(ESTIMATORS[method]().fit, *examples(rows))

    def interval(method: str, rows: int) -> Action:
        return partial(fit(method, 1000)().predict_interval, examples(rows)[0])

    def read(rows: int) -> Action:
        synthetic_table(rows, 20).to_csv("table.csv", index=False)
        return partial(load_dataset, "table.csv", target="y")

    def swarm(dimensions: int) -> Action:
        cloud = np.random.default_rng(0).normal(size=(50, dimensions))
        options = {"scheme": "euler", "vectorized": True, "tol": 0, "maxiter": 100}
        return partial(minimize, lambda x: (x**2).mean(1), cloud, **options)

    cases: dict[str, tuple[int, Callable[[int], Action]]] = {
        "boston: --epochx": (100, lambda n: partial(run, epochx=n)),
        "boston: --samples": (10_000, lambda n: partial(run, epochx=1, samples=n)),
        "boston: --units": (50, lambda n: partial(run, epochx=10, units=n)),
        "boston: samples of a user's model": (
            1000,
            lambda n: partial(run, method=Sampled(n), jobs=1),
        ),
        "dropout: rows to fit": (50_000, partial(fit, "dropout")),
        "ensemble: rows to fit": (1500, partial(fit, "ensemble")),
        "dropout: intervals": (30_000, partial(interval, "dropout")),
        "ensemble: intervals": (30_000, partial(interval, "ensemble")),
        "rows of a CSV": (100_000, read),
        "dimensions of 50 particles": (200, swarm),
    }
    rows = []
    with in_scratch():
        for name, (size, make) in cases.items():
            usual, large = (best(make(each), 2) for each in (size, 10 * size))
            rows.append([name, f"{size:,}", *growth_cells(usual, large)])
    return [markdown(["what grows", "from", "seconds", "at ten times", "growth"], rows)]
