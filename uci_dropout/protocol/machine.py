"""The hardware and the library versions that made a split."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import uci_dropout
from uci_dropout.store import Record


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
