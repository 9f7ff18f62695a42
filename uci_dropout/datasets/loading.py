"""From what a user calls a dataset to the dataset."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uci_dropout._base import digests
from uci_dropout.datasets import catalogue
from uci_dropout.datasets.dataset import Dataset
from uci_dropout.datasets.folder import read_folder
from uci_dropout.datasets.numbers import read_numbers
from uci_dropout.datasets.sources import fetch
from uci_dropout.errors import InputError, require_choice

log = logging.getLogger(__name__)

Source = str | Path | Dataset
LAYOUT = ("sep", "decimal", "date_order", "skip_rows", "encoding", "sheet")
READING = ("target", "ignore", "categorical", *LAYOUT)


def load_dataset(
    name: Source, data_dir: str | Path | None = None, *, target: str | None = None, **reading: Any
) -> Dataset:
    """One of the nine by name, a folder in the reference's layout, or a table with its `target`.

    The result has the features `x`, the target `y`, and `splits`, a (train, test) pair of row
    numbers for each split. `data_dir` names an offline copy of the reference's UCI_Datasets.
    A table also takes `ignore`, `categorical`, `sep`, `decimal`, `date_order`, `skip_rows`,
    `encoding` and `sheet`, which docs/own-data.md explains.
    """
    if isinstance(name, Dataset):
        if target is not None or reading:
            raise InputError(f"{name.name} is a Dataset already, so it takes no options of a table")
        return _named_by_its_data(name)
    for option in reading:
        require_choice("option", option, READING)
    path = Path(name).expanduser()
    if target is not None:
        from uci_dropout.tables.examples import read_examples  # needs pandas

        x, y, *_ = read_examples(path, target, **reading)
        return Dataset(_own_name(path.stem), x, y)
    entry = catalogue.find(name) if isinstance(name, str) else None
    if not entry and path.is_file():
        raise InputError(f"{path} is a file, so name the column to predict with --target")
    if reading:
        raise InputError(f"{', '.join(reading)}: only for a table, which needs --target")
    if entry:
        if (path / "data" / "data.txt").is_file():
            log.info("Using the standard %s. For the folder, write ./%s", entry.name, name)
        return _load_entry(entry, data_dir)
    if not (name and path.is_dir()):
        names = ", ".join(catalogue.CATALOGUE)
        raise InputError(f"'{name}' is not a folder, a file or one of the datasets: {names}, all")
    return _named_by_its_data(read_folder(path))


def _named_by_its_data(dataset: Dataset) -> Dataset:
    entry = catalogue.identify(dataset)
    name = entry.name if entry else _own_name(dataset.name)
    return dataset if name == dataset.name else replace(dataset, name=name)


def _own_name(name: str) -> str:
    """So that a user's wine never takes the benchmark's place in a report."""
    return f"own-{name}" if catalogue.find(name) else name


def load_datasets(
    names: Source | Sequence[Source], data_dir: str | Path | None = None, **reading: Any
) -> list[Dataset]:
    """As `load_dataset`, for a list, a comma list or "all"."""
    datasets = [load_dataset(name, data_dir, **reading) for name in _expand(names)]
    if not datasets:
        raise InputError("name at least one dataset")
    for name, count in Counter(dataset.name for dataset in datasets).items():
        if count > 1:
            raise InputError(f"two of the datasets are called {name}")
    return datasets


def _expand(names: Source | Sequence[Source]) -> list[Source]:
    if isinstance(names, str):
        names = [names] if Path(names).exists() else [name.strip() for name in names.split(",")]
    elif not isinstance(names, Sequence):
        names = [names]
    if not all(isinstance(name, str | os.PathLike | Dataset) for name in names):
        raise InputError("a dataset is a name, a path or a Dataset; save a DataFrame as a file")
    nine: list[Source] = list(catalogue.CATALOGUE)
    return [each for name in names for each in (nine if name == "all" else [name])]


def _load_entry(entry: catalogue.Entry, data_dir: str | Path | None) -> Dataset:
    path = fetch(entry, data_dir)
    is_shipped = path.suffix == ".csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1) if is_shipped else read_numbers(path)
    features = entry.shape[1]
    x, y = table[:, :features], table[:, features : features + 1].ravel()
    if digests.of_arrays([x, y]) != entry.data_digest:
        raise InputError(
            f"{path} differs from the reference's {entry.name} in its values or their order; "
            "to use it anyway, give its folder to --dir"
        )
    return entry.dataset(x, y)
