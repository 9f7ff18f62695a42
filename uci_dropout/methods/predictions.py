"""Predictions made elsewhere, read from a file and scored as a run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from uci_dropout._base import digests
from uci_dropout._base.seeds import Seed
from uci_dropout.datasets import Dataset
from uci_dropout.distributions import Distribution, Draws, Mixture, Quantiles
from uci_dropout.distributions.adapters import as_blocks
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.errors import InputError
from uci_dropout.execution.jobs import CustomJob, FittedModel, Job
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import checked_options
from uci_dropout.search.rows import Subset
from uci_dropout.tables.numbers import read_numbers
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout, Sheet, key

PLACE = ("split", "row")
# The columns that each kind of prediction needs, and those that it may have.
FORMS = {
    "gaussians": ({"mean", "std"}, {"weight"}),
    "draws": ({"draw"}, {"weight"}),
    "quantiles": ({"level", "quantile"}, {"mean"}),
}
Columns = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Predictions(Method):
    """A line for each test row of a split, or equally many for each."""

    path: Path
    layout: Mapping[str, Any] | None  # None if the user cannot give any
    digest: str = ""
    splits: Mapping[int, "_Given"] = field(default_factory=dict)

    @classmethod
    def configure(cls, name: str, given: Mapping[str, Any]) -> Self:
        given = dict(given)
        layout = given.pop("layout", None)
        checked_options(cls, given, "predictions from a file")
        return cls(name=f"predictions in {Path(name).name}", path=Path(name), layout=layout)

    def for_dataset(self, dataset: Dataset) -> Self:
        sheet = read_table(self.path, Layout(**self.layout or {}), PLACE)
        sheet = replace(sheet, layout=None) if self.layout is None else sheet
        columns, splits = _checked_columns(sheet, len(dataset.splits)), {}
        for number in np.unique(columns["split"]).astype(int).tolist():
            lines = self._lines_by_row(columns, number, dataset.splits[number].test)
            own = {name: values[lines] for name, values in columns.items()}
            splits[number] = _Given(str(self.path), _distribution(self.path, own))
        digest = digests.of_bytes(
            [str(list(columns)).encode(), digests.of_arrays(columns.values()).encode()]
        )
        return replace(self, digest=digest, splits=splits)

    def _lines_by_row(self, columns: Columns, split: int, test: np.ndarray) -> np.ndarray:
        """Test rows x their lines."""
        lines = np.flatnonzero(columns["split"] == split)
        lines = lines[
            np.lexsort([columns.get("level", columns["row"])[lines], columns["row"][lines]])
        ]
        each = len(lines) // len(test)
        if not np.array_equal(columns["row"][lines], np.repeat(np.sort(test), each)):
            raise InputError(
                f"{self.path}: split {split} must have each of its {len(test)} test rows equally "
                "often, and no other"
            )
        return lines.reshape(len(test), each)[np.argsort(np.argsort(test))]

    def job(self, rows: Subset, seed: Seed) -> Job:
        _, number = rows.whole.seed
        if number not in self.splits:
            raise InputError(f"{self.path} has no split {number}; name its splits with --splits")
        return CustomJob(self.splits[number].fitted)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"method_code": self.digest}

    @property
    def label(self) -> str:
        return self.path.stem


def _checked_columns(sheet: Sheet, splits: int) -> Columns:
    # An untitled column is the row numbers that pandas and R write.
    names = {
        key(title) for title in sheet.columns if not re.fullmatch(r"unnamed:? \d+", key(title))
    }
    given = names - set(PLACE)
    if not any(needed <= given <= needed | allowed for needed, allowed in FORMS.values()):
        raise InputError(
            f"{sheet.source} has the columns {', '.join(sorted(names))}. Beside split and row it "
            "must have mean and std, or draw, each with an optional weight; or level and quantile, "
            "with an optional mean"
        )
    columns = {name: read_numbers(sheet, name).values for name in sorted(names)}
    ranges = {
        "split": lambda values: np.isin(values, range(splits)),
        "std": lambda values: values > 0,
        "weight": lambda values: values >= 0,
        "level": lambda values: (values > 0) & (values < 1),
    }
    for name, values in columns.items():
        sheet.refuse(name, ~ranges.get(name, np.isfinite)(values), "is empty or out of range")
    return columns


def _distribution(path: Path, columns: Columns) -> Distribution:
    """Each column is rows x lines."""
    if "draw" in columns:
        return Draws(columns["draw"], columns.get("weight"))
    if "std" in columns:
        return Mixture(columns["mean"], columns["std"], columns.get("weight"))
    levels, means = columns["level"], columns.get("mean")
    if (levels != levels[0]).any() or not np.diff(levels).all():
        raise InputError(f"{path} must give each row the same levels, once each")
    if means is not None and np.ptp(means, axis=1).any():
        raise InputError(f"{path} must give a row the same mean at each level")
    return Quantiles(levels[0], columns["quantile"], None if means is None else means[:, 0])


@dataclass(frozen=True, eq=False)
class _Given:
    source: str
    distribution: Distribution

    def fitted(self, engine: Engine, tick: Tick) -> FittedModel:
        tick(1)
        return FittedModel(self, hides_fits=True)

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Distribution]:
        return as_blocks(self.source, self.distribution, len(x))
