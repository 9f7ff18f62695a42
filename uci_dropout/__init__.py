"""The MC-dropout Bayesian regression benchmark on nine UCI datasets."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uci_dropout.api import benchmark
    from uci_dropout.datasets import Dataset, Split, load_dataset
    from uci_dropout.errors import InputError
    from uci_dropout.estimators import DropoutEnsembleRegressor, MCDropoutRegressor, load_model

__version__ = "0.2.0"
__all__ = [
    "Dataset",
    "DropoutEnsembleRegressor",
    "InputError",
    "MCDropoutRegressor",
    "Split",
    "benchmark",
    "load_dataset",
    "load_model",
]

# Imported on first use, so that the command starts without the libraries it does not need.
_HOMES = {
    "DropoutEnsembleRegressor": "estimators",
    "MCDropoutRegressor": "estimators",
    "load_model": "estimators",
    "InputError": "errors",
    "benchmark": "api",
    "load_dataset": "datasets",
    "Dataset": "datasets",
    "Split": "datasets",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
