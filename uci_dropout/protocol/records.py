"""What is stored for a finished split."""

import platform
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

import uci_dropout
from uci_dropout import metrics
from uci_dropout.methods.method import Choice, Selection
from uci_dropout.optimizers import plain
from uci_dropout.protocol.plan import Plan
from uci_dropout.store import Record

CURVE_POINTS = 100


def split_record(
    plan: Plan, split: int, selection: Selection, rows: metrics.Rows | None, machine: Record
) -> tuple[Record, dict[str, np.ndarray]]:
    train, test = plan.dataset.splits[split]
    record = {
        "split": split,
        "diverged": rows is None,
        "scores": metrics.scores(rows) if rows else {},
        "chosen": _plain(selection.chosen),
        "edges": list(selection.edges),
        "trials": [
            {
                "choice": _plain(trial.choice),
                "diverged": trial.outcome.model is None,
                **trial.outcome.scores,
            }
            for trial in selection.trials
        ],
        "fits": plan.fits,
        "train_rows": len(train),
        "test_rows": len(test),
        "machine": machine,
    }
    trial_losses = [_thin(trial.outcome.losses)[1] for trial in selection.trials]
    epochs, losses = _thin(selection.losses)
    return record, {
        "row": test,
        **(rows or {}),
        "epoch": epochs,
        "loss": losses,
        "trial_loss": np.array(trial_losses),
    }


def _plain(choice: Choice) -> Record:
    return {name: plain(value) for name, value in choice.items()}


def _thin(losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Epochs counted from 1, evenly spaced on a log scale, and the mean loss since the one before."""
    if not len(losses):
        return np.empty(0, int), losses
    epochs = np.unique(np.geomspace(1, len(losses), CURVE_POINTS).round().astype(int))
    starts = np.r_[0, epochs[:-1]]
    return epochs, np.add.reduceat(losses, starts) / (epochs - starts)


@cache
def describe_machine(device: str) -> Record:
    versions = {"uci_dropout": uci_dropout.__version__, "python": platform.python_version()}
    for package in ("numpy", "scipy", "numba", "torch", "triton", "optuna", "scikit-learn"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    processor = (
        _cpu_name() if device == "cpu" else sys.modules["torch"].cuda.get_device_name(device)
    )
    return {"processor": processor, "system": platform.system(), "versions": versions}


def _cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
