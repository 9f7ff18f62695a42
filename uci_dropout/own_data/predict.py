"""A saved model's predictions for a user's file."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uci_dropout.distributions.contract import Distribution
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.errors import InputError, counted
from uci_dropout.formats.escaping import csv_cell
from uci_dropout.models.model import Model
from uci_dropout.own_data.model import TableModel
from uci_dropout.own_data.notes import novelties
from uci_dropout.own_data.predictions import Predictions, central_levels
from uci_dropout.tables.encoding import encode
from uci_dropout.tables.examples import FARTHEST
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout, Sheet, key

log = logging.getLogger(__name__)

OUTPUTS = ("mean", "std", "lower", "upper")


def predict_table(
    model: TableModel, path: Path, layout: Layout, coverage: float, keep: Sequence[str], jobs: int
) -> pd.DataFrame:
    levels, columns = central_levels(coverage), model.inputs.columns
    for name in set(map(key, keep)) & set(OUTPUTS):
        raise InputError(f"cannot --keep a column called {name}: the predictions have one")
    sheet = read_table(path, layout, [*keep, *(column.name for column in columns)])
    x = encode(sheet, columns)
    _require_in_reach(model, sheet, x)

    def summarise(block: Distribution, rows: slice) -> np.ndarray:
        return np.column_stack([block.mean(), block.std(), block.quantiles(levels)])

    values = np.empty((0, len(OUTPUTS)))
    if len(x):
        values = Predictions(model, x, (FusedEngine(),), jobs).each_block(summarise)
    kept = {sheet.title(name): list(map(csv_cell, sheet.text(name).to_pylist())) for name in keep}
    note = "prediction note" if "note" in map(key, keep) else "note"
    table = kept | dict(zip(OUTPUTS, values.T, strict=True)) | {note: _notes(model, x)}
    return pd.DataFrame(table).rename(columns=csv_cell)


def _notes(model: TableModel, x: np.ndarray) -> np.ndarray:
    notes, counts = np.full(len(x), "", object), dict[str, int]()
    for note, rows in novelties(model.inputs, x):
        notes[rows] = np.where(notes[rows] == "", csv_cell(note), notes[rows] + f"; {note}")
        counts[note] = counts.get(note, 0) + len(rows)
    if counts:
        marked = counted(int(np.count_nonzero(notes)), "row")
        reasons = "; ".join(f"{note} ({count})" for note, count in counts.items())
        log.warning("Marked %s of %d as unlike the training rows: %s.", marked, len(x), reasons)
    return notes


def _require_in_reach(model: TableModel, sheet: Sheet, x: np.ndarray) -> None:
    networks, inputs = model.networks, model.inputs
    seen = networks.members[0].inputs if isinstance(networks, Model) else networks.inputs
    scaling: Any = getattr(seen, "scaling", seen)
    for i, feature in enumerate(np.flatnonzero(inputs.used)):
        far = np.abs(x[:, feature] - scaling.centre[i]) > FARTHEST * scaling.spread[i]
        name = inputs.columns[inputs.column_of[feature]].name
        sheet.refuse(name, far, "is over a million deviations from the training rows")
