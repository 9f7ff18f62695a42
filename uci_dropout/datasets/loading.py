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
from uci_dropout.datasets.splits import FAMILIES, STANDARD
from uci_dropout.datasets.year import read_year
from uci_dropout.errors import InputError, require_choice

log = logging.getLogger(__name__)

Source = str | Path | Dataset
LAYOUT = ("sep", "decimal", "date_order", "skip_rows", "encoding", "sheet")
READING = ("split_family", "target", "ignore", "categorical", *LAYOUT)


def load_dataset(
    name: Source,
    data_dir: str | Path | None = None,
    *,
    split_family: str | None = None,
    target: str | None = None,
    **reading: Any,
) -> Dataset:
    """The features `x`, the target `y`, and `splits`: (train, test) pairs of row numbers.

    Parameters
    ----------
    name : one of the nine, "year", a folder in the reference's layout, a table, or a `Dataset`.
    data_dir : an offline copy of the reference's UCI_Datasets.
    split_family : "standard" or "gap". By default a folder or a `Dataset` keeps its own splits.
    target : a table's column to predict.
    reading : a table's `ignore`, `categorical`, `sep`, `decimal`, `date_order`, `skip_rows`,
        `encoding` and `sheet`, which docs/own-data.md explains.
    """
    family = STANDARD if split_family is None else split_family
    require_choice("split family", family, FAMILIES)
    if isinstance(name, Dataset):
        if target is not None or reading:
            raise InputError(f"{name.name} is a Dataset already, so it takes no options of a table")
        return _named_by_its_data(_in_family(name, split_family))
    for option in reading:
        require_choice("option", option, READING)
    path = Path(name).expanduser()
    if target is not None:
        return _load_table(path, target, family, reading)
    entry = catalogue.find(name) if isinstance(name, str) else None
    if not entry and path.is_file():
        raise InputError(f"{path} is a file, so name the column to predict with --target")
    if reading:
        raise InputError(f"{', '.join(reading)}: only for a table, which needs --target")
    if entry:
        if (path / "data" / "data.txt").is_file():
            log.info("Using the standard %s. For the folder, write ./%s", entry.name, name)
        read = read_year if entry is catalogue.YEAR else _read_entry
        return entry.dataset(*read(entry, data_dir), family)
    if not (name and path.is_dir()):
        names = ", ".join(each.name for each in catalogue.entries())
        raise InputError(f"'{name}' is not a folder, a file or one of the datasets: {names}, all")
    return _named_by_its_data(_in_family(read_folder(path), split_family))


def _in_family(dataset: Dataset, family: str | None) -> Dataset:
    if family is None or family == dataset.split_family:
        return dataset
    if entry := catalogue.identify(dataset):
        splits = entry.dataset(dataset.x, dataset.y, family).splits
    else:
        splits = FAMILIES[family].make(dataset.x)
    return replace(dataset, splits=splits, split_family=family)


def _load_table(path: Path, target: str, family: str, reading: dict[str, Any]) -> Dataset:
    from uci_dropout.tables.examples import read_examples  # needs pandas

    examples = read_examples(path, target, **reading)
    splits = None
    if not FAMILIES[family].is_random:
        if not (numeric := examples.numeric_features()).size:
            raise InputError(f"{family} splits need a column of numbers, and {path} has none")
        splits = FAMILIES[family].make(numeric)
    return Dataset(_own_name(path.stem), examples.x, examples.y, splits, split_family=family)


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


def _read_entry(
    entry: catalogue.Entry, data_dir: str | Path | None
) -> tuple[np.ndarray, np.ndarray]:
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
    return x, y
