"""Whole runs on all cores, as a command and as a call."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

from common import markdown, synthetic_table

from timings.clock import CORES, LONG, Action, best, in_turn, on_cores, process, ratio
from timings.pricing import Work, recording
from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor, benchmark

ESTIMATORS = {"dropout": MCDropoutRegressor, "ensemble": DropoutEnsembleRegressor}
HEADLINE = {"dir": "boston", "epochx": 10}
TWO = {**HEADLINE, "splits": [0, 1]}
RUNS = {
    "the headline: boston, --epochx 10": HEADLINE,
    "--search paper": {**HEADLINE, "search": "paper"},
    "--search bayesopt": {**HEADLINE, "search": "bayesopt"},
    "--optimizer adams": {**HEADLINE, "optimizer": "adams"},
    "--hidden 3, 2 splits": {**TWO, "hidden": 3},
    "--method ensemble, 2 splits": {"dir": "boston", "splits": [0, 1], "method": "ensemble"},
    "a plug-in, 1 split, 1 job": {
        **HEADLINE,
        **{"splits": [0], "optimizer": "torch.optim:NAdam", "jobs": 1},
    },
    "a table of 5,000 x 100, 200 units, batches of 512, 2 splits": {
        **{"dir": "table.csv", "target": "y", "splits": [0, 1], "samples": 1000},
        **{"epochx": 1, "units": 200, "batch_size": 512},
    },
}
PRICED = ["command, s", "peak MB", "call, s", "peer, s", "call against peer"]


@contextmanager
def in_scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), on_cores():
        yield


def flags(options: dict[str, object]) -> list[str]:
    words = []
    for name, value in options.items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        words += [f"--{name.replace('_', '-')}", text]
    return [*words, "--fresh", "--device", "cpu"]


def priced(action: Action, cores: int) -> tuple[list[str], Work]:
    with recording() as work:
        once = best(action, 1)
    ours, peer = min(once, best(action, 2)) if once < LONG else once, work.peer_seconds(cores)
    return [f"{ours:.3g}", f"{peer:.3g}", ratio(peer, ours)], work


def benchmarks() -> list[str]:
    """The benchmark, on all cores"""
    rows, proposals = [], []
    with in_scratch():
        synthetic_table(5000, 100).to_csv("table.csv", index=False)
        for name, options in RUNS.items():
            keywords = {key: value for key, value in options.items() if key != "dir"}
            call = partial(benchmark, options["dir"], **keywords, device="cpu", fresh=True)
            cells, work = priced(partial(call, verbose=False), options.get("jobs", len(CORES)))
            rows.append([name, *process(*flags(options)).cells(), *cells])
            proposals += work.proposals
    return [
        "The call is `benchmark()`. The peer's time is not a run: it is the call's own steps and "
        "passes at the faster peer's measured rates, shared perfectly among the cores, plus "
        "Optuna's time.",
        markdown(["run", *PRICED], rows),
        f"Optuna takes {sum(proposals) / len(proposals):.3f} s to propose a trial.",
    ]


def cores() -> list[str]:
    """All cores against one, on concrete's grid"""

    def command(jobs: int) -> float:
        return process(*flags({"dir": "concrete", "jobs": jobs})).seconds

    def call(jobs: int) -> float:
        options = {"jobs": jobs, "device": "cpu", "fresh": True, "verbose": False}
        return best(partial(benchmark, "concrete", **options))

    with in_scratch():
        times = in_turn([[partial(way, 1), partial(way, len(CORES))] for way in (command, call)], 2)
    rows = [
        [name, f"{one:.1f}", f"{every:.1f}", f"{one / every:.2f}x"]
        for name, (one, every) in zip(("the command", "benchmark()"), times, strict=True)
    ]
    return [markdown(["through", "one job, s", f"{len(CORES)} jobs", "speed-up"], rows)]


def fits() -> list[str]:
    """Fitting your own data, on all cores"""
    rows = []
    with in_scratch():
        for shape in ((100, 1), (10_000, 20), (5000, 200)):
            table = synthetic_table(*shape)
            table.to_csv("table.csv", index=False)
            for method, kind in ESTIMATORS.items():
                words = "fit", "table.csv", "--target", "y", "--model", "model", "--method", method
                cells, _ = priced(partial(kind().fit, table.drop(columns="y"), table.y), len(CORES))
                rows.append(
                    [
                        method,
                        "{:,} x {}".format(*shape),
                        *process(*words, repeats=1).cells(),
                        *cells,
                    ]
                )
    return [
        "The call is the estimator's `fit`. The command fits twice, first with rows held out.",
        markdown(["method", "rows x features", *PRICED], rows),
    ]


def others() -> list[str]:
    """Start-up, reports and other commands, on all cores"""
    own_model = {"dir": "boston", "method": "sklearn.linear_model:BayesianRidge"}
    with in_scratch():
        synthetic_table(200_000, 20).to_csv("large.csv", index=False)
        synthetic_table(1000, 20).to_csv("small.csv", index=False)
        synthetic_table(1, 20).to_csv("one.csv", index=False)
        empty_cache = {"NUMBA_CACHE_DIR": str(Path("numba").resolve())}
        found = {
            "--help": process("--help"),
            "datasets": process("datasets"),
            "the headline, compiling": process(*flags(HEADLINE), repeats=1, **empty_cache),
            "the headline, all stored": process(*flags(HEADLINE)[:-3]),
            "the headline's first 2 splits": process(*flags(TWO)),
            "the same, --engine torch": process(*flags(TWO | {"engine": "torch", "name": "torch"})),
            "the same, --optimizer swarm": process(*flags(TWO | {"optimizer": "swarm"})),
            "boston, --method BayesianRidge": process(*flags(own_model)),
        }
        names = [f"seed {seed}" for seed in range(10)]
        for seed, name in enumerate(names):
            benchmark("boston,concrete", epochx=1, samples=100, seed=seed, name=name, verbose=False)
        for some, size in ((names[:1], "40 splits"), (names, "400 splits")):
            found[f"report, {size}"] = process("report", *some)
            found[f"plot, all kinds, {size}"] = process("plot", *some, repeats=1)
        found["compare, 40 pairs"] = process("compare", *names[:2])
        for method in ESTIMATORS:
            words = "fit", "small.csv", "--target", "y", "--model", "model", "--method", method
            process(*words, repeats=1)
            for file, size in (("one.csv", "one row"), ("large.csv", "200,000 x 20")):
                cost = process("predict", "model", file, "--output", "out.csv")
                found[f"predict, {method}, {size}"] = cost
    rows = [[name, *cost.cells()] for name, cost in found.items()]
    return [markdown(["command", "seconds", "peak MB"], rows)]
