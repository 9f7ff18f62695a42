"""What is stored for a finished split."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

import uci_dropout
from uci_dropout.distributions import metrics
from uci_dropout.methods.method import Choice, SearchResult, Trial
from uci_dropout.protocol.plan import Plan
from uci_dropout.search.optimizers import plain
from uci_dropout.store import Record

POINTS = 100  # of each loss curve


def split_record(
    plan: Plan, split: int, selection: SearchResult, rows: metrics.Rows | None, machine: Record
) -> tuple[Record, dict[str, np.ndarray]]:
    train, test = plan.dataset.splits[split]
    record = {
        "split": split,
        "diverged": rows is None,
        "scores": metrics.scores(rows) if rows else {},
        "chosen": _plain(selection.chosen),
        "edges": list(selection.edges),
        "trials": list(map(_trial_record, selection.trials)),
        "fits": plan.fits,
        "train_rows": len(train),
        "test_rows": len(test),
        "machine": machine,
    }
    epochs, losses = _thin(selection.losses)
    thinned = [_thin(trial.outcome.losses) for trial in selection.trials]
    curves = np.reshape(thinned, (-1, 2, POINTS))
    arrays = {"row": test, **(rows or {}), "epoch": epochs, "loss": losses}
    return record, arrays | {"trial_epoch": curves[:, 0], "trial_loss": curves[:, 1]}


def _trial_record(trial: Trial) -> Record:
    diverged = trial.outcome.model is None
    return {"choice": _plain(trial.choice), "diverged": diverged, **trial.outcome.scores}


def _plain(choice: Choice) -> Record:
    return {name: plain(value) for name, value in choice.items()}


def _thin(losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Epochs spaced on a log scale, so repeating at first, and the mean loss since the last."""
    if not len(losses):
        return losses, losses
    spaced = np.geomspace(1, len(losses), POINTS).round()
    ends, repeats = np.unique(spaced.astype(int), return_inverse=True)
    starts = np.r_[0, ends[:-1]]
    return spaced, (np.add.reduceat(losses, starts) / (ends - starts))[repeats]


@cache
def describe_machine(device: str) -> Record:
    versions = {"uci_dropout": uci_dropout.__version__, "python": platform.python_version()}
    for package in ("numpy", "scipy", "numba", "torch", "triton", "optuna", "scikit-learn"):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return {"processor": _processor(device), "system": platform.system(), "versions": versions}


def _processor(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
