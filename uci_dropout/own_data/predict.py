"""A saved model's predictions for a user's table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.errors import InputError
from uci_dropout.execution.rowwise import central_levels, predict_rows
from uci_dropout.models.features import View
from uci_dropout.own_data.model_file import SavedModel
from uci_dropout.report.escaping import csv_cell
from uci_dropout.tables.columns import encode, first_features
from uci_dropout.tables.examples import FARTHEST
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout, Sheet, key

OUTPUTS = ("mean", "std", "lower", "upper")


def predict_table(
    saved: SavedModel, path: Path, layout: Layout, coverage: float, keep: Sequence[str], jobs: int
) -> pd.DataFrame:
    levels = central_levels(coverage)
    for name in set(map(key, keep)) & set(OUTPUTS):
        raise InputError(f"cannot --keep a column called {name}: the predictions have one")
    texts = [*keep, *(column.name for column in saved.columns if column.categories)]
    table = read_table(path, layout, [*keep, *(column.name for column in saved.columns)], texts)
    x = encode(table, saved.columns)
    _require_in_reach(saved, table, x)

    def summarise(mixture: Mixture, rows: slice) -> np.ndarray:
        return np.column_stack([mixture.mean(), mixture.std(), mixture.quantiles(levels)])

    values = np.empty((0, len(OUTPUTS)))
    if len(x):
        values = predict_rows(saved.model, x, summarise, (FusedEngine(),), jobs)
    kept = {table.titles[key(name)]: table[name].map(csv_cell).to_numpy() for name in keep}
    return pd.DataFrame(kept | dict(zip(OUTPUTS, values.T, strict=True))).rename(columns=csv_cell)


def _require_in_reach(saved: SavedModel, table: Sheet, x: np.ndarray) -> None:
    inputs = saved.model.members[0].inputs
    scaling = inputs.scaling if isinstance(inputs, View) else inputs
    for column, i in zip(saved.columns, first_features(saved.columns), strict=True):
        far = np.abs(x[:, i] - scaling.centre[i]) > FARTHEST * scaling.spread[i]
        table.refuse(column.name, far, "is over a million deviations from the training rows")
