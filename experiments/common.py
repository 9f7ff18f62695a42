"""What the experiment scripts share: running the command, and writing results with their origin."""

import contextlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from torch.backends.cpu import get_cpu_capability

from uci_dropout import cli
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.network import Network
from uci_dropout.errors import counted
from uci_dropout.execution import workers as parallel
from uci_dropout.formats.table import Table, as_markdown
from uci_dropout.protocol.machine import describe_machine
from uci_dropout.report.result import Result, load_results
from uci_dropout.store import Record

RESULTS = Path(__file__).resolve().parent.parent / "results"
RUNS = Path("runs")
SMALL = "boston,concrete,energy,wine,yacht"


def command(*words: object) -> str:
    """What `uci-dropout` prints for these arguments."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = cli.main([str(word) for word in words])
    if status:
        raise SystemExit(status)
    return printed.getvalue().strip()


def synthetic_fit(
    sizes: tuple[int, ...], rows: int, epochs: int, batch_size: int = 128, dropout: float = 0.05
) -> FitSpec:
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, sizes[0]), np.float32)
    y = np.abs(x[:, :1]) + x[:, -1:] + 0.1 * random.standard_normal((rows, sizes[-1]), np.float32)
    network = Network(sizes, dropout, dropout)
    return FitSpec(x, y, network, 1e-6, epochs=epochs, batch_size=batch_size, seed=(0,))


def synthetic_table(rows: int, features: int) -> pd.DataFrame:
    fit = synthetic_fit((features, 1, 1), rows, 1)
    names = [*(f"x{i}" for i in range(features)), "y"]
    return pd.DataFrame(np.hstack([fit.x, fit.y], dtype=float).round(4), columns=names)


def stored(name: str) -> dict[str, Result]:
    return {result.dataset: result for result in load_results(RUNS, [name])}


def markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return as_markdown(Table(header, {"": [[str(cell) for cell in row] for row in rows]}))


def _machines(name: str) -> list[Record]:
    results = stored(name).values()
    return [record["machine"] for result in results for record in result.records.values()]


def origin(*names: str, device: str = "cpu") -> str:
    """The command, the hardware, and the time that the named experiments took."""
    machines = {name: _machines(name) for name in names}
    machine = machines[names[0]][0] if names else describe_machine(device)
    packages = ("uci_dropout", "python", "numba", "torch")
    versions = [f"{each} {machine['versions'][each]}" for each in packages]
    script = " ".join([f"experiments/{Path(sys.argv[0]).name}", *sys.argv[1:]])
    cores = counted(machine.get("workers", parallel.cores()), f"{get_cpu_capability()} core")
    hardware = f"{machine['processor']} with {cores}"
    text = f"Made by `python {script}` on {hardware} ({', '.join(versions)})."
    seconds = {name: sum(each["seconds"] for each in found) for name, found in machines.items()}
    times = ", ".join(f"{name} {total:.0f} s" for name, total in seconds.items())
    return f"{text} Time to train and score: {times}." if times else text


def write(name: str, *parts: str) -> None:
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / name).write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    print(f"wrote results/{name}", file=sys.stderr)
