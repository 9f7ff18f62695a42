"""A model on disk: one NPZ file of arrays with a JSON description, and no pickle."""

import json
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from uci_dropout._base.files import replacing
from uci_dropout.engines.likelihoods import MixtureDensity, SquaredError
from uci_dropout.engines.network import Network
from uci_dropout.errors import InputError
from uci_dropout.models.features import Scaling, View
from uci_dropout.models.model import Member, Model
from uci_dropout.tables.columns import Column

FORMAT = 2


@dataclass(frozen=True, eq=False)
class SavedModel:
    target: str
    columns: tuple[Column, ...]
    model: Model


# These names and their fields are the format: changing one needs a new FORMAT and a migration.
_KINDS: dict[str, type] = {
    "SavedModel": SavedModel,
    "Column": Column,
    "Model": Model,
    "Member": Member,
    "Network": Network,
    "Scaling": Scaling,
    "View": View,
    "SquaredError": SquaredError,
    "MixtureDensity": MixtureDensity,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def save(saved: SavedModel, path: Path) -> None:
    arrays: dict[str, Any] = {}
    description = json.dumps({"format": FORMAT, "contents": _encode(saved, arrays)})
    with replacing(path) as file:
        np.savez(file, description=np.array(description), **arrays)


def load(path: Path) -> SavedModel:
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        description = json.loads(str(arrays["description"]))
        version = description["format"]
        if version in (1, FORMAT):
            if version == 1:
                _migrate_from_1(description["contents"]["fields"])
            saved: SavedModel = _decode(description["contents"], arrays, {})
            _check(saved)
            return saved
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a model that `fit` wrote") from error
    raise InputError(f"{path} has format {version}; this version reads 1 to {FORMAT}")


def _migrate_from_1(saved: dict[str, Any]) -> None:
    model = saved["model"]["fields"]
    floor = model.pop("scale_floor")
    model["likelihood"] = {"kind": "SquaredError", "fields": {}}
    if floor is not None:
        model["likelihood"] = {"kind": "MixtureDensity", "fields": {"floor": floor}}


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if is_dataclass(value):
        parts = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value)}
        return {"kind": _NAMES[type(value)], "fields": parts}
    if isinstance(value, np.ndarray):
        known = (name for name, array in arrays.items() if array is value)
        name = next(known, f"array{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    return [_encode(item, arrays) for item in value] if isinstance(value, tuple) else value


def _decode(value: Any, arrays: dict[str, np.ndarray], built: dict[str, Any]) -> Any:
    """Equal parts are `built` once, so that members which shared their inputs still do."""
    if isinstance(value, list):
        return tuple(_decode(item, arrays, built) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    parts = {name: _decode(part, arrays, built) for name, part in value["fields"].items()}
    return built.setdefault(json.dumps(value), _KINDS[value["kind"]](**parts))


def _check(saved: SavedModel) -> None:
    """The kernels trust their sizes, so a file's must agree with each other."""
    row = np.zeros((1, sum(column.width for column in saved.columns)))
    for member in saved.model.members:
        sizes = member.network.sizes
        shapes = member.inputs.apply(row).shape, member.weights.shape
        fits = shapes == ((1, sizes[0]), (member.network.size,))
        if not (fits and len(sizes) > 2 and min(*sizes, saved.model.passes) > 0):
            raise ValueError("the sizes disagree")
