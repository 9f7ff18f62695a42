"""The names that --method takes. Each method's file is imported only when it is asked for."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from uci_dropout._usercode.loading import load_object, name_of, named_arguments
from uci_dropout.errors import InputError, require_choice
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import checked_options

METHODS = {
    "dropout": "dropout:Dropout",
    "map": "map:Map",
    "ensemble": "ensemble:Ensemble",
    "pbp": "pbp:ProbabilisticBackpropagation",
    "vi": "vi:MeanField",
    "deep-ensemble": "deep_ensemble:DeepEnsemble",
    "laplace": "laplace:Laplace",
    "swag": "swag:Swag",
    "sghmc": "sghmc:StochasticGradientHMC",
    "hmc": "hmc:HMC",
    "concrete-dropout": "concrete_dropout:ConcreteDropout",
}


def method_class(name: str) -> type[Method]:
    require_choice("method", name, [*METHODS, "module:name", "file.py:name"])
    return _load(METHODS[name])


def configure(method: Any, predictions: str | Path | None, given: Mapping[str, Any]) -> Method:
    """From what a user calls a method, and the options that they gave it."""
    if predictions is not None:
        if method is not None:
            raise InputError("predictions come from a file, so leave out the method")
        return _load("predictions:Predictions").configure(str(predictions), given)
    if isinstance(method, Method):  # another recipe, for an ablation
        return replace(method, **checked_options(method, given, f"method {method.name}"))
    if method is None or (isinstance(method, str) and ":" not in method):
        return method_class(method or "dropout").configure(method or "dropout", given)
    source = load_object(method) if isinstance(method, str) else method
    kind = "module:TorchModule" if _makes_a_module(source) else "estimator:Estimator"
    return _load(kind).of(name_of(method), method, source, given)


def _makes_a_module(source: Any) -> bool:
    """A module's class, or a function whose first argument is `features`."""
    inner = source.func if isinstance(source, partial) else source
    if hasattr(inner, "fit"):
        return False
    torch = sys.modules.get("torch")
    if torch and isinstance(inner, torch.nn.Module):
        raise InputError("give the module's class and not an instance: each fit builds its own")
    if isinstance(inner, type):
        return bool(torch and issubclass(inner, torch.nn.Module))
    return named_arguments(source)[:1] == ["features"]


def _load(place: str) -> Any:
    return resolve_name(f"uci_dropout.methods.{place}")
