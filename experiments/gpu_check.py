"""Checks the GPU paths on real hardware and times them, in under eight minutes.

It needs no download. The nine-dataset table uses the real data if all of it is at hand, and
otherwise synthetic data of the same shapes. Exits non-zero if any check fails.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from common import markdown, origin, synthetic_fit, write

from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor, benchmark, load_dataset
from uci_dropout.datasets import Dataset
from uci_dropout.datasets.catalogue import CATALOGUE, Entry
from uci_dropout.datasets.sources import locate
from uci_dropout.distributions.metrics import METRICS, describe_rows
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine, FitSpec, Optimizer, ignore
from uci_dropout.engines.gpu.engine import TritonEngine
from uci_dropout.engines.likelihoods import MixtureDensity
from uci_dropout.engines.network import Network
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.engines.torch.stack import Stack
from uci_dropout.engines.torch.stepper import Stepper
from uci_dropout.report.estimate import Estimate
from uci_dropout.report.published import METRICS as PUBLISHED
from uci_dropout.report.published import PAIRED_LEVEL
from uci_dropout.rules import RULES
from uci_dropout.rules.schedules import Schedule

CPU = TorchEngine("cpu")
PATHS = {
    "eager": TorchEngine("cuda:0", capture=False),
    "graph": TorchEngine("cuda:0"),
    "fused": TritonEngine("cuda:0"),
}
TOLERANCE = 1e-4  # on weights of size about 0.3, after steps that moved them by about 0.01
Check = tuple[str, str, bool]  # what, what was measured, whether it passed


def run(dataset: object, **options: object) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as out:
        return benchmark(dataset, out=out, verbose=False, **options)


def weights(engine: Engine, fits: list[FitSpec]) -> np.ndarray:
    return np.concatenate([trained.weights for trained in engine.train(fits, ignore)])


def parity() -> Iterator[Check]:
    shapes = [(13, 50, 128, 300), (9, 100, 128, 257), (3, 7, 20, 45), (32, 128, 200, 500)]
    odd = [
        synthetic_fit((features, units, 1), rows, 3, batch_size=batch)
        for features, units, batch, rows in shapes
    ]
    cases = {"four shapes": odd}
    for name, rule in RULES.items():
        optimizer = Optimizer(rule, {"lr": 1e-3}, Schedule("cosine"), (1.0, 0.5))
        cases[name] = [replace(odd[0], optimizer=optimizer, seed=(seed,)) for seed in range(3)]
    expected = {name: weights(CPU, fits) for name, fits in cases.items()}
    for path, engine in PATHS.items():
        errors = {
            name: np.abs(weights(engine, fits) - expected[name]).max()
            for name, fits in cases.items()
        }
        worst = max(errors, key=lambda name: np.nan_to_num(errors[name], nan=np.inf))
        yield (
            f"{path}: weights against the CPU's, 8 rules and 4 shapes",
            f"within {errors[worst]:.1e} ({worst})",
            errors[worst] < TOLERANCE,
        )

    fit = odd[0]
    arguments = fit.network, CPU.train([fit], ignore)[0].weights, 1000, (0,)
    wanted = _described(CPU, arguments, fit)
    for path in ("eager", "fused"):
        found = _described(PATHS[path], arguments, fit)
        error = max(np.abs(found[name] - wanted[name]).max() for name in wanted)
        yield (
            f"{path}: sampling and every score of a row against the CPU's",
            f"within {error:.1e}",
            error < TOLERANCE,
        )

    plugin = [replace(fit, optimizer=Optimizer(torch.optim.NAdam))]
    deep = [synthetic_fit((5, 20, 30, 2), 100, 3)]
    mixture = [
        replace(
            fit, network=Network((13, 20, 6), 0.0, 0.1, "silu"), likelihood=MixtureDensity(0.01)
        )
    ]
    for name, fits in (
        ("a plug-in optimizer", plugin),
        ("two layers and two outputs", deep),
        ("SiLU and a mixture", mixture),
    ):
        error = np.abs(weights(PATHS["graph"], fits) - weights(CPU, fits)).max()
        yield f"torch: {name} against the CPU", f"within {error:.1e}", error < TOLERANCE


def _described(engine: Engine, arguments: tuple, fit: FitSpec) -> dict[str, np.ndarray]:
    samples = engine.sampler(*arguments)(fit.x[:70])
    blocks = (Mixture(means, 0.5 + 0 * means[:1, :1]) for (means,) in samples)
    return describe_rows(blocks, fit.y[:70, 0], np.random.default_rng(0))


def determinism() -> Iterator[Check]:
    fits = [replace(synthetic_fit((13, 50, 1), 300, 100), seed=(seed,)) for seed in range(12)]
    for path, engine in PATHS.items():
        same = np.array_equal(weights(engine, fits), weights(engine, fits))
        yield f"{path}: the same fits twice", "identical" if same else "different", same

    stepper = Stepper(Stack(fits, "cuda:0", 2**20))
    next(stepper.stack.segments())
    torch.cuda.set_sync_debug_mode("error")  # raises at any wait for the device
    stepper.step()
    torch.cuda.set_sync_debug_mode("default")
    yield "torch: a step under torch's synchronisation alarm", "no synchronisation", True

    two = "cuda:0,cuda:1" if torch.cuda.device_count() > 1 else "cuda:0,cuda:0"
    for engine in ("fused", "torch"):
        one, both = (
            run("boston", epochx=2, splits=range(4), engine=engine, device=device)
            for device in ("cuda", two)
        )
        error = (one["ll"] - both["ll"]).abs().max()
        yield (
            f"{engine}: splits shared over {two} against one device",
            f"within {error:.1e}",
            error < 1e-2,
        )


def estimators() -> Iterator[Check]:
    data = synthetic_fit((5, 1, 1), 1300, 1)
    x, y = data.x.astype(float), data.y[:, 0].astype(float)
    for model in (
        MCDropoutRegressor(device="cuda"),
        MCDropoutRegressor(device="cuda", optimizer="swarm", epochs=100, dropout=0.001, tau=80),
        DropoutEnsembleRegressor(device="cuda", members=4),
    ):
        lower, upper = model.fit(x[:300], y[:300]).predict_interval(x[300:])
        coverage, score = (
            np.mean((lower <= y[300:]) & (y[300:] <= upper)),
            model.score(x[300:], y[300:]),
        )
        yield (
            " ".join(repr(model).split()),
            f"R² {score:.3f}, 90% coverage {coverage:.0%}",
            score > 0.95 and 0.8 < coverage < 0.97,
        )


def step_seconds(engine: Engine, sizes: tuple[int, ...], networks: int, epochs: int) -> float:
    """The slope between a short and a long run, which leaves out set-up and capture."""

    def seconds(epochs: int) -> float:
        fit = synthetic_fit(sizes, 8192, epochs)
        began = time.perf_counter()
        engine.train([replace(fit, seed=(seed,)) for seed in range(networks)], ignore)
        return time.perf_counter() - began

    seconds(1)
    return (seconds(1 + epochs) - seconds(1)) / (epochs * 64)


def step_times() -> tuple[str, Check]:
    rows, ratios = [], []
    for sizes, networks in (((13, 50, 1), 240), ((13, 50, 1), 20), ((9, 100, 1), 60)):
        eager, graph, fused = (
            step_seconds(PATHS[path], sizes, networks, epochs)
            for path, epochs in zip(PATHS, (4, 30, 1000), strict=True)
        )
        ratios.append(graph / fused)
        rows.append(
            [
                f"{sizes[0]} x {sizes[1]}",
                networks,
                *(f"{each * 1e6:.1f}" for each in (eager, graph, fused)),
                f"{graph / fused:.0f}x",
            ]
        )
    table = markdown(
        ["features x units", "networks", "eager", "graph", "fused", "fused against graph"], rows
    )
    return table, ("fused: at least 5x the graph", f"{min(ratios):.0f}x or more", min(ratios) >= 5)


def stand_in(entry: Entry) -> Dataset:
    fit = synthetic_fit((entry.shape[1], 1, 1), entry.shape[0], 1)
    return entry.dataset(fit.x.astype(float), fit.y[:, 0].astype(float))


def the_table() -> tuple[str, list[Check]]:
    real = {name: load_dataset(name) for name, entry in CATALOGUE.items() if locate(entry, None)}
    datasets = [real.get(name) or stand_in(entry) for name, entry in CATALOGUE.items()]
    began = time.perf_counter()
    summaries = run(datasets, device="cuda").attrs["summary"]
    total, rows, checks = time.perf_counter() - began, [], []
    for dataset in datasets:
        summary = summaries[dataset.name]
        cells = []
        for metric in PUBLISHED:
            found = summary[metric]
            verdict, p = found.get("verdict", "(synthetic)"), found.get("paired_p")
            cells += [
                f"{Estimate(found['mean'], found['se'])} {verdict}",
                "" if p is None else f"{p:.2g}",
            ]
            if dataset.name in real:
                checks.append(verdict == "agrees" and (p is None or p > PAIRED_LEVEL))
        rows.append([dataset.name, *cells])
    header = [
        "dataset",
        *(title for metric in PUBLISHED for title in (METRICS[metric].label, "paired p")),
    ]
    return markdown(header, rows), [
        (
            "fused: agreement with the published grid figures",
            f"{sum(checks)} of {len(checks)}",
            all(checks),
        ),
        ("fused: the nine-dataset table in under 60 s", f"{total:.1f} s", total < 60),
        same_alone(datasets[0], summaries[datasets[0].name]),
    ]


def same_alone(dataset: Dataset, among_others: dict) -> Check:
    alone = run(dataset, device="cuda").attrs["summary"][dataset.name]
    same = alone["splits"] == among_others["splits"]
    what = f"fused: {dataset.name} alone against among the nine"
    return what, "identical" if same else "different", same


def torch_agreement() -> Check:
    summary = run("boston", device="cuda", engine="torch").attrs["summary"]["boston"]
    text = ", ".join(
        f"{METRICS[metric].label} {Estimate(summary[metric]['mean'], summary[metric]['se'])}"
        for metric in PUBLISHED
    )
    return (
        "graph: boston agrees with the published figures",
        text,
        all(summary[metric]["verdict"] == "agrees" for metric in PUBLISHED),
    )


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("gpu_check needs a GPU, and torch finds none")
    began = time.perf_counter()
    checks = [*parity(), *determinism(), *estimators(), torch_agreement()]
    steps, fast_enough = step_times()
    table, table_checks = the_table()
    checks += [fast_enough, *table_checks]
    parts = [
        "# The GPU paths on hardware",
        f"{origin(device='cuda:0')} It took {time.perf_counter() - began:.0f} s.",
        markdown(
            ["check", "measured", "passed"],
            [[what, found, "yes" if passed else "NO"] for what, found, passed in checks],
        ),
        "## Microseconds for one step of all networks together, at batch size 128",
        steps,
        "## The grid table at --epochx 100, kernels already compiled",
        table,
    ]
    print("\n\n".join(parts))
    write("gpu.md", *parts)
    sys.exit(not all(passed for _, _, passed in checks))


if __name__ == "__main__":
    main()
