"""From what a user calls a dataset to the dataset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from uci_dropout.datasets import catalogue
from uci_dropout.datasets.dataset import Dataset
from uci_dropout.datasets.folder import read_folder, read_numbers
from uci_dropout.datasets.sources import fetch
from uci_dropout.errors import InputError

Source = str | Path | Dataset


def load_dataset(name: Source, data_dir: str | Path | None = None) -> Dataset:
    """One of the nine by name, or a folder in the reference's layout.

    The result has the features `x`, the target `y`, and `splits`, a (train, test) pair of row
    numbers for each split. `data_dir` names an offline copy of the reference's UCI_Datasets.
    """
    if isinstance(name, Dataset):
        return name
    if isinstance(name, str) and (entry := catalogue.find(name)):
        return _load_entry(entry, data_dir)
    path = Path(name).expanduser()
    if not (name and path.is_dir()):
        names = ", ".join(catalogue.CATALOGUE)
        raise InputError(f"{str(name)!r} is neither a folder nor one of the datasets: {names}, all")
    dataset = read_folder(path)
    entry = catalogue.identify(dataset)
    return replace(dataset, name=entry.name) if entry else dataset


def load_datasets(
    names: Source | Sequence[Source], data_dir: str | Path | None = None
) -> list[Dataset]:
    """As `load_dataset`, for a list, a comma list or "all"."""
    datasets = [load_dataset(name, data_dir) for name in expand_names(names)]
    for name, count in Counter(dataset.name for dataset in datasets).items():
        if count > 1:
            raise InputError(f"two of the datasets are called {name}")
    return datasets


def expand_names(names: Source | Sequence[Source]) -> list[Source]:
    if isinstance(names, str):
        names = [names] if Path(names).exists() else [name.strip() for name in names.split(",")]
    elif not isinstance(names, Sequence):
        names = [names]
    return [
        each for name in names for each in (list(catalogue.CATALOGUE) if name == "all" else [name])
    ]


def _load_entry(entry: catalogue.Entry, data_dir: str | Path | None) -> Dataset:
    path = fetch(entry, data_dir)
    table = (
        np.loadtxt(path, delimiter=",", skiprows=1) if path.suffix == ".csv" else read_numbers(path)
    )
    features = entry.shape[1]
    dataset = entry.dataset(table[:, :features], table[:, features : features + 1].ravel())
    if dataset.data_digest != entry.data_digest:
        raise InputError(
            f"{path} differs from the reference's {entry.name} in its values or their order; "
            "to use it anyway, give its folder to --dir"
        )
    return dataset
