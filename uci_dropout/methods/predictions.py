"""Predictions made elsewhere, read from a file and scored as a run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uci_dropout._base import digests
from uci_dropout.datasets import Dataset
from uci_dropout.distributions.mixture import Mixture, from_samples
from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.errors import InputError
from uci_dropout.execution.workers import Needs, Workers
from uci_dropout.methods.method import SearchResult, TrainingSet
from uci_dropout.tables.cells import as_numbers
from uci_dropout.tables.reading import read_table
from uci_dropout.tables.sheet import Layout

COLUMNS = ("split", "row", "mean", "std")


class Submitted:
    """A line for each test row of a split, or equally many for each: an equal mixture."""

    needs = Needs()

    def __init__(self, path: Path, dataset: Dataset) -> None:
        table = read_table(path, Layout(), COLUMNS)
        split, row, mean, std = columns = [as_numbers(table, name) for name in COLUMNS]
        for name, wrong in (
            *((name, np.isnan(values)) for name, values in zip(COLUMNS, columns, strict=True)),
            ("std", std <= 0),
            ("split", ~np.isin(split, range(len(dataset.splits)))),
        ):
            table.refuse(name, wrong, "is empty or out of range")
        self._path, self._digest = path, digests.of_arrays(columns)
        self._splits = {}
        for number in np.unique(split).astype(int).tolist():
            test, lines = dataset.splits[number].test, np.flatnonzero(split == number)
            lines, each = lines[np.argsort(row[lines], kind="stable")], len(lines) // len(test)
            if not np.array_equal(row[lines], np.repeat(np.sort(test), each)):
                raise InputError(
                    f"{path}: split {number} must have each of its {len(test)} test rows equally "
                    "often, and no other"
                )
            lines = lines.reshape(len(test), each)[np.argsort(np.argsort(test))]
            self._splits[number] = _Given(mean[lines], std[lines])

    def describe(self) -> dict[str, Any]:
        return {"method": f"predictions in {self._path.name}", "method_code": self._digest}

    def rounds(self, training: TrainingSet) -> list[tuple[FitSpec, int]]:
        return []

    def dry_run(self, training: TrainingSet, engine: Engine) -> None:
        pass

    def fit(self, sets: Sequence[TrainingSet], workers: Workers) -> list[SearchResult]:
        numbers = [training.seed[1] for training in sets]
        for number in set(numbers) - self._splits.keys():
            raise InputError(f"{self._path} has no split {number}; name its splits with --splits")
        workers.tick(len(sets))
        return [SearchResult(self._splits[number]) for number in numbers]


@dataclass(frozen=True, eq=False)
class _Given:
    means: np.ndarray
    scales: np.ndarray

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        return from_samples(self.means, self.scales)
