"""Predictions made elsewhere, read from a file and scored as a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from uci_dropout._base import digests
from uci_dropout._base.seeds import Seed
from uci_dropout.datasets import Dataset
from uci_dropout.distributions.mixture import Mixture, from_samples
from uci_dropout.engines.contract import Engine, Tick
from uci_dropout.errors import InputError
from uci_dropout.execution.jobs import CustomJob, FittedModel, Job
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import checked_options
from uci_dropout.search.rows import Subset
from uci_dropout.tables.numbers import read_numbers
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout

COLUMNS = ("split", "row", "mean", "std")


@dataclass(frozen=True, kw_only=True)
class Predictions(Method):
    """A line for each test row of a split, or equally many for each: an equal mixture."""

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
        path = self.path
        table = read_table(path, Layout(**self.layout or {}), COLUMNS)
        table = replace(table, layout=None) if self.layout is None else table
        split, row, mean, std = columns = [read_numbers(table, name).values for name in COLUMNS]
        for name, wrong in (
            *((name, np.isnan(values)) for name, values in zip(COLUMNS, columns, strict=True)),
            ("std", std <= 0),
            ("split", ~np.isin(split, range(len(dataset.splits)))),
        ):
            table.refuse(name, wrong, "is empty or out of range")
        splits = {}
        for number in np.unique(split).astype(int).tolist():
            test, lines = dataset.splits[number].test, np.flatnonzero(split == number)
            lines, each = lines[np.argsort(row[lines], kind="stable")], len(lines) // len(test)
            if not np.array_equal(row[lines], np.repeat(np.sort(test), each)):
                raise InputError(
                    f"{path}: split {number} must have each of its {len(test)} test rows equally "
                    "often, and no other"
                )
            lines = lines.reshape(len(test), each)[np.argsort(np.argsort(test))]
            splits[number] = _Given(mean[lines], std[lines])
        return replace(self, digest=digests.of_arrays(columns), splits=splits)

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


@dataclass(frozen=True, eq=False)
class _Given:
    means: np.ndarray
    scales: np.ndarray

    def fitted(self, engine: Engine, tick: Tick) -> FittedModel:
        tick(1)
        return FittedModel(self)

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        return from_samples(self.means, self.scales)
