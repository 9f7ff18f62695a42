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
from uci_dropout.methods.laplace import Linearised
from uci_dropout.methods.pbp import Propagated
from uci_dropout.models.additive import GuidedView
from uci_dropout.models.features import Scaling
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.models.model import Member, Model
from uci_dropout.models.view import View
from uci_dropout.own_data.imputation import Imputer
from uci_dropout.own_data.inputs import Inputs
from uci_dropout.own_data.model import TableModel, Widening
from uci_dropout.tables.column import Column, numbered_columns

FORMAT = 2


@dataclass(frozen=True, eq=False)
class SavedModel:
    model: TableModel
    target: str
    titles: tuple[str, ...]  # of the columns that an array must have, the unused ones too
    parameters: str = "{}"  # the estimator's, as JSON


# These names and their fields are the format: changing one needs a new FORMAT and a migration.
_KINDS: dict[str, type] = {
    "SavedModel": SavedModel,
    "TableModel": TableModel,
    "Inputs": Inputs,
    "Imputer": Imputer,
    "Widening": Widening,
    "Column": Column,
    "Model": Model,
    "Member": Member,
    "Network": Network,
    "Scaling": Scaling,
    "View": View,
    "GuidedView": GuidedView,
    "SquaredError": SquaredError,
    "MixtureDensity": MixtureDensity,
    "Linearised": Linearised,
    "Propagated": Propagated,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def save(saved: SavedModel, path: Path) -> None:
    arrays: dict[str, Any] = {}
    description = json.dumps({"format": FORMAT, "contents": _encode(saved, arrays)})
    with replacing(path) as file:
        np.savez(file, description=np.array(description), **arrays)


def save_networks(networks: Model | GaussianModel, features: int, path: Path) -> None:
    """A benchmark's model, which predicts arrays as it did there, but for rounding."""
    columns = numbered_columns(features)
    model = TableModel(Inputs(columns, **_unchecked(features, features)), networks)
    save(SavedModel(model, "y", tuple(column.name for column in columns)), path)


def _unchecked(features: int, columns: int) -> dict[str, np.ndarray]:
    """The arrays of `Inputs` that use every feature, and find none out of range."""
    return {
        "low": np.full(features, -np.inf),
        "high": np.full(features, np.inf),
        "used": np.ones(features, bool),
        "often_empty": np.zeros(columns, bool),
    }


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
                _migrate_from_1(description["contents"]["fields"], arrays)
            saved: SavedModel = _decode(description["contents"], arrays, {})
            _check(saved.model)
            return saved
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a model that `fit` wrote") from error
    raise InputError(f"{path} has format {version}; this version reads 1 to {FORMAT}")


def _migrate_from_1(saved: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Format 1 had only networks. With no ranges, imputer or bounds, they predict as before."""

    def part(kind: str, **fields: Any) -> dict[str, Any]:
        return {"kind": kind, "fields": fields}

    networks, columns = saved["model"], saved.pop("columns")
    floor = networks["fields"].pop("scale_floor")
    likelihood = part("SquaredError") if floor is None else part("MixtureDensity", floor=floor)
    networks["fields"]["likelihood"] = likelihood
    width = sum(len(column["fields"]["categories"]) or 1 for column in columns)
    blank = _unchecked(width, len(columns))
    arrays.update(blank)
    inputs = part("Inputs", columns=columns, **{name: {"array": name} for name in blank})
    saved["model"] = part("TableModel", inputs=inputs, networks=networks)
    saved["titles"] = [column["fields"]["name"] for column in columns]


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
    if (text := json.dumps(value)) not in built:
        parts = {name: _decode(part, arrays, built) for name, part in value["fields"].items()}
        built[text] = _KINDS[value["kind"]](**parts)
    return built[text]


def _check(model: TableModel) -> None:
    """The kernels trust their sizes, so a file's must agree with each other."""
    row = model.inputs.blank_row()
    if isinstance(model.networks, GaussianModel):
        model.networks.check_sizes(row)
        return
    outputs, *others = {member.network.sizes[-1] for member in model.networks.members}
    if others or (outputs % 3 and isinstance(model.networks.likelihood, MixtureDensity)):
        raise ValueError("the outputs disagree")
    for member in model.networks.members:
        sizes = member.network.sizes
        shapes = member.inputs.apply(row).shape, member.weights.shape
        fits = shapes == ((1, sizes[0]), (member.network.size,))
        if not (fits and len(sizes) > 2 and min(*sizes, model.networks.passes) > 0):
            raise ValueError("the sizes disagree")
