"""The names that --method takes. Each method's file is imported only when it is asked for."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from uci_dropout.errors import InputError, require_choice
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import checked_options

METHODS = {
    "dropout": "dropout:Dropout",
    "map": "map:Map",
    "ensemble": "ensemble:Ensemble",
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
    return _load("estimator:Estimator").configure(method, given)


def _load(place: str) -> Any:
    return resolve_name(f"uci_dropout.methods.{place}")
