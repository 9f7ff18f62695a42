"""This package beside a plain torch loop and compiled JAX, in one run. About ten minutes.

It needs the [speed] extra and Linux. Name parts to run only those, and print instead of writing:
    python experiments/speed.py steps shapes
"""

import os
import sys

CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, {min(CORES)})  # before JAX and BLAS count the cores

import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import torch
from common import markdown, origin, synthetic_fit, write
from scipy.stats import gmean

from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor, benchmark, load_dataset
from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.fit import SWARM, Fit, Optimizer, ignore
from uci_dropout.features import Scaling
from uci_dropout.jobs import describe
from uci_dropout.model import Blueprint
from uci_dropout.rules import RULES

ENGINE, ROWS = FusedEngine(), 1024
NINE = {name: (entry.shape[1], entry.units, 1) for name, entry in CATALOGUE.items()}
HEADLINE = ("--dir", "boston", "--epochx", "10", "--hidden", "1")


def best(action: Callable[[], object], repeats: int = 3) -> float:
    return min(timeit.repeat(action, number=1, repeat=repeats))


def lasting(fit: Fit, work: float, fewest_steps: int = 8) -> Fit:
    """The same fit for about `work` multiply-adds, where a step counts as at least 100,000."""
    steps = max(fewest_steps, work / max(fit.work / fit.steps, 1e5))
    return replace(fit, epochs=int(np.ceil(steps / fit.batches)))


Timer = Callable[[], float]  # one measurement, in microseconds for a step


def timer(action: Callable[[], object], steps: int) -> Timer:
    return lambda: best(action, 1) / steps * 1e6


def our_step(fit: Fit, work: float = 8e9) -> Timer:
    fit = lasting(fit, work)
    return timer(lambda: ENGINE.train([fit], ignore), fit.steps)


def torch_step(fit: Fit, optimizer: type | None = None) -> Timer:
    fit = lasting(fit, 4e7)
    return timer(peers.torch_training(fit, optimizer), fit.steps)


def jax_step(fit: Fit) -> Timer:
    fit = lasting(fit, 8e7)
    return timer(peers.jax_training(fit), fit.steps * peers.JAX_NETWORKS)


def in_turn(timers: list, rounds: int = 6) -> np.ndarray:
    """Each timer's best. They take turns, so that a slow spell of the machine hits them alike."""
    measure = np.vectorize(lambda each: each(), otypes=[float])
    return np.min([measure(timers) for _ in range(rounds)], axis=0)


def all_three(fit: Fit) -> list[Timer]:
    return [our_step(fit), jax_step(fit), torch_step(fit)]


def flops(sizes: tuple[int, ...]) -> int:
    """In a one-layer step's products: two for the first layer, and three for the output."""
    return 2 * 128 * (2 * sizes[0] + 3) * sizes[1]


def steps() -> list[str]:
    """A training step on the nine datasets' shapes"""
    parts, rates = [], []
    for hidden in (1, 2):
        shapes = {name: (sizes[0], *[sizes[1]] * hidden, 1) for name, sizes in NINE.items()}
        distinct = list(set(shapes.values()))
        measured = in_turn([all_three(synthetic_fit(sizes, ROWS, 1)) for sizes in distinct])
        times = dict(zip(distinct, measured, strict=True))
        rates += [flops(sizes) / times[sizes][0] / 1e3 for sizes in shapes.values() if hidden == 1]
        found = {f"{name}, {sizes[0]} x {sizes[1]}": times[sizes] for name, sizes in shapes.items()}
        found["geometric mean"] = gmean(list(found.values()))
        rows = [
            [
                name,
                *(f"{each:.1f}" for each in (ours, jax, loop)),
                f"{jax / ours:.1f}x",
                f"{loop / ours:.0f}x",
            ]
            for name, (ours, jax, loop) in found.items()
        ]
        parts += [
            f"Microseconds, with {hidden} hidden layer{'s' * (hidden > 1)}, batch size "
            "128 and dropout 0.05:"
        ]
        parts += [
            markdown(
                ["shape", "fused", "JAX", "torch loop", "against JAX", "against the loop"], rows
            )
        ]
    a = torch.randn(768, 768)
    peak = 2 * 768**3 / best(lambda: a @ a, 30) / 1e9
    return [
        *parts,
        f"With one layer, the products alone come to {gmean(rates):.0f} GFLOP/s of a whole step's "
        f"time. torch multiplies large matrices at {peak:.0f} on this core.",
    ]


def shapes() -> list[str]:
    """A training step on other shapes"""
    rows = []
    for features, units, hidden, batch_size, dropout in (
        (1, 10, 1, 16, 0.05),
        (1, 10, 3, 1024, 0.5),
        (3, 500, 1, 16, 0.2),
        (30, 33, 2, 50, 0.5),
        (500, 10, 1, 128, 0.1),
        (500, 500, 1, 16, 0.1),
        (90, 128, 3, 256, 0.3),
        (20, 500, 2, 16, 0.05),
        (20, 500, 2, 128, 0.5),
        (500, 500, 3, 1024, 0.05),
    ):
        fit = synthetic_fit((features, *[units] * hidden, 1), ROWS, 1, batch_size, dropout)
        ours, jax, loop = in_turn(all_three(fit), 2)
        rows.append(
            [
                features,
                f"{hidden} x {units}",
                batch_size,
                dropout,
                f"{ours:.1f}",
                f"{jax:.1f}",
                f"{loop:.0f}",
                f"{min(jax, loop) / ours:.1f}x",
            ]
        )
    return [
        markdown(
            [
                "features",
                "layers",
                "batch",
                "dropout",
                "fused, µs",
                "JAX",
                "torch loop",
                "against the better",
            ],
            rows,
        )
    ]


def optimizers() -> list[str]:
    """A step of each optimizer, 13 x 50"""
    fit = synthetic_fit(NINE["boston"], ROWS, 1)
    timers = {
        name: our_step(replace(fit, optimizer=Optimizer(rule))) for name, rule in RULES.items()
    }
    timers["swarm, 8 particles"] = our_step(replace(fit, optimizer=Optimizer(SWARM)), 1e8)
    times = dict(zip(timers, in_turn(list(timers.values()), 12), strict=True))
    rules = [[name, f"{each:.1f}", f"{each / times['adam']:.2f}"] for name, each in times.items()]
    plugins = []
    for kind in (torch.optim.SGD, torch.optim.Adam, torch.optim.NAdam, torch.optim.RAdam):
        pair = [our_step(replace(fit, optimizer=Optimizer(kind)), 2e8), torch_step(fit, kind)]
        ours, loop = in_turn(pair, 12)
        plugins.append(
            [f"torch.optim:{kind.__name__}", f"{ours:.0f}", f"{loop:.0f}", f"{loop / ours:.1f}x"]
        )
    return [
        markdown(["built in", "µs", "times Adam's"], rules),
        markdown(["plug-in", "µs", "in a torch loop", "against the loop"], plugins),
    ]


def scoring_seconds(sizes: tuple[int, ...], rows: int) -> tuple[float, float]:
    """Ours and the torch loop's, whose cost is the same for each pass, so 200 stand for 10,000."""
    fit = synthetic_fit(sizes, rows, 1)
    blueprint = Blueprint(Scaling.of(fit.x), Scaling.of(fit.y[:, 0]), 0.3, 10_000)
    model = blueprint.build(fit, fit.network.initial_weights(fit.seed))
    ours = best(
        lambda: describe(model, fit.x, fit.y[:, 0], fit.seed, ENGINE, ignore, brief=True), 5
    )
    return ours, 50 * best(peers.torch_scoring(fit, 200))


def sampling() -> list[str]:
    """10,000 passes over a split's validation rows, with RMSE and log-likelihood"""
    found = {
        name: scoring_seconds(NINE[name], int(0.18 * entry.shape[0]))
        for name, entry in CATALOGUE.items()
    }
    found["geometric mean"] = gmean(list(found.values()))
    found["boston, two layers"] = scoring_seconds((13, 50, 50, 1), 91)
    found["500 x 500, 200 rows"] = scoring_seconds((500, 500, 1), 200)
    rows = [
        [name, f"{ours * 1e3:.1f}", f"{loop * 1e3:.0f}", f"{loop / ours:.0f}x"]
        for name, (ours, loop) in found.items()
    ]
    return [markdown(["shape", "fused, ms", "torch loop", "against the loop"], rows)]


def process(*words: object, **environment: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of the command, as a new process on all cores."""
    began = time.perf_counter()
    arguments = [sys.executable, "-c", _RUN_AND_PRINT_PEAK, *map(str, words)]
    done = subprocess.run(
        arguments, env={**os.environ, **environment}, capture_output=True, check=True, text=True
    )
    return time.perf_counter() - began, int(done.stdout.split()[-2]) / 1e3


# A child's own high-water mark: getrusage would report this much larger process's.
_RUN_AND_PRINT_PEAK = """
import atexit, runpy
atexit.register(lambda: print(next(line for line in open("/proc/self/status") if "VmHWM" in line)))
runpy.run_module("uci_dropout", run_name="__main__")
"""


def interfaces() -> list[str]:
    """Whole commands and calls, on all cores"""
    inner, whole = (synthetic_fit(NINE["boston"], rows, 1) for rows in (364, 455))
    inner_step, whole_step = in_turn([torch_step(inner), torch_step(whole)])
    training = 400 * (12 * inner.batches * inner_step + whole.batches * whole_step) / 1e6
    scoring = 12 * scoring_seconds(NINE["boston"], 91)[1] + scoring_seconds(NINE["boston"], 51)[1]
    loop = 20 * (training + scoring) / len(CORES)

    os.sched_setaffinity(0, CORES)
    with tempfile.TemporaryDirectory() as scratch:
        found = _commands(Path(scratch)) | _calls(Path(scratch))
    os.sched_setaffinity(0, {min(CORES)})
    headline, one, every = (
        found[name][0]
        for name in ("the headline command", "concrete, one job", "concrete, all cores")
    )
    rows = [
        [name, f"{seconds:.3g}", f"{peak:.0f}" if peak else ""]
        for name, (seconds, peak) in found.items()
    ]
    return [
        markdown(["what", "seconds", "peak MB"], rows),
        f"From its measured steps and passes, the torch loop would need {loop:.0f} s for the "
        "headline command on the same cores, "
        f"with no start-up: {loop / headline:.0f} times as long. "
        f"{len(CORES)} cores are {one / every:.2f} times as fast as one.",
    ]


def _commands(scratch: Path) -> dict[str, tuple[float, float]]:
    def timed(*words: object, repeats: int = 3) -> tuple[float, float]:
        return min(process(*words) for _ in range(repeats))

    out = "--out", scratch
    fresh = *out, "--fresh", "--device", "cpu"
    fit = synthetic_fit((20, 1, 1), 200_000, 1)
    table = pd.DataFrame(fit.x.round(4)).add_prefix("x").assign(y=fit.y.round(4))
    table.to_csv(scratch / "large.csv", index=False)
    table[:10_000].to_csv(scratch / "small.csv", index=False)
    concrete = [process("--dir", "concrete", *fresh, "--jobs", jobs) for jobs in (1, -1) * 2]
    fitting = "fit", scratch / "small.csv", "--target", "y", "--model"
    return {
        "--help": timed("--help"),
        "the headline command, compiling": process(
            *HEADLINE, *fresh, NUMBA_CACHE_DIR=str(scratch / "numba")
        ),
        "the headline command": timed(*HEADLINE, *out, "--fresh"),
        "the same, all stored": timed(*HEADLINE, *out),
        "the same, --search paper": timed(*HEADLINE, *fresh, "--search", "paper"),
        "the same, --search bayesopt": timed(*HEADLINE, *fresh, "--search", "bayesopt", repeats=1),
        "the same, --engine torch, 2 splits": timed(
            *HEADLINE, *fresh, "--engine", "torch", "--splits", "0,1", repeats=1
        ),
        "concrete, one job": min(concrete[0::2]),
        "concrete, all cores": min(concrete[1::2]),
        "report": timed("report", "grid", "grid-epochx10", *out),
        "compare": timed("compare", "grid-epochx10", "paper-epochx10", *out),
        "plot, all kinds": timed("plot", "grid", *out, "--output", scratch, repeats=1),
        "fit --method dropout, 10,000 x 20": timed(
            *fitting, scratch / "one", "--method", "dropout", repeats=2
        ),
        "fit --method ensemble, 10,000 x 20": timed(
            *fitting, scratch / "many", "--method", "ensemble", repeats=1
        ),
        **{
            f"predict, {name}, 200,000 x 20": timed(
                "predict",
                scratch / model,
                scratch / "large.csv",
                "--output",
                scratch / "out.csv",
                repeats=1,
            )
            for name, model in (("dropout", "one"), ("ensemble", "many"))
        },
    }


def _calls(scratch: Path) -> dict[str, tuple[float, float]]:
    fit = synthetic_fit((20, 1, 1), 1000, 1)
    run = partial(benchmark, "boston", out=scratch, fresh=True, verbose=False, device="cpu")
    actions = {
        "benchmark(), the headline's settings": partial(run, epochx=10),
        "benchmark(), 2 splits": partial(run, epochx=10, splits=[0, 1]),
        "benchmark(), 2 splits, ten times the epochs": partial(run, epochx=100, splits=[0, 1]),
        "benchmark(), 2 splits, ten times the passes": partial(
            run, epochx=10, splits=[0, 1], samples=100_000
        ),
        "load_dataset(), a CSV of 200,000 x 21": partial(
            load_dataset, scratch / "large.csv", target="y"
        ),
        "pandas.read_csv, the same file": partial(pd.read_csv, scratch / "large.csv"),
    }
    for model in (MCDropoutRegressor(), DropoutEnsembleRegressor()):
        actions[f"{type(model).__name__}.fit, 1,000 x 20"] = partial(model.fit, fit.x, fit.y[:, 0])
        actions[f"{type(model).__name__}.predict, one row"] = partial(
            model.predict, fit.x[:1], return_std=True
        )
    return {name: (best(action, 2), 0) for name, action in actions.items()}


PARTS = {part.__name__: part for part in (steps, shapes, optimizers, sampling, interfaces)}


def main() -> None:
    torch.set_num_threads(1)
    sections = []
    for name in sys.argv[1:] or PARTS:
        sections.append("\n\n".join([f"## {PARTS[name].__doc__}", *PARTS[name]()]))
        print(sections[-1], end="\n\n", flush=True)
    if not sys.argv[1:]:
        os.sched_setaffinity(0, CORES)
        note = "Each figure is the best of a few runs, on one core unless it says otherwise."
        write("speed.md", "# Speed", f"{origin()} {note}", *sections)


if __name__ == "__main__":
    main()
