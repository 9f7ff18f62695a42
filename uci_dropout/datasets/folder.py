"""A dataset folder in the reference's layout: data/data.txt, with index and settings files."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from uci_dropout.datasets.dataset import MOST_SPLITS, Dataset, row_numbers
from uci_dropout.datasets.numbers import read_numbers, read_values
from uci_dropout.datasets.splits import STANDARD_SPLITS, Split
from uci_dropout.errors import InputError, require_fraction, require_positive, require_whole

INDEX_FILE = re.compile(r"index_(?:train|test)_(\d+)\.txt")


def read_folder(folder: Path) -> Dataset:
    folder = folder.resolve()
    data = folder if (folder / "data.txt").is_file() else folder / "data"
    if not (data / "data.txt").is_file():
        raise InputError(f"{folder} is not a dataset folder: it has no data/data.txt")
    table = read_numbers(data / "data.txt")
    features, target = _columns(data, table.shape[1])
    settings: dict[str, Any] = {}
    for name, file in (("units", data / "n_hidden.txt"), ("base_epochs", data / "n_epochs.txt")):
        if file.exists():
            settings[name] = _count(file, 10**6)
    for name, file, check in (
        ("taus", data / "tau_values.txt", require_positive),
        ("dropouts", data / "dropout_rates.txt", require_fraction),
    ):
        if file.exists():
            values = read_values(file).tolist()
            settings[name] = tuple(check(f"each value in {file}", value) for value in values)
    name = data.parent.name if data.name == "data" else data.name
    splits = _splits(data, len(table))
    return Dataset(name, table[:, features], table[:, target], splits, **settings)


def _count(path: Path, most: int) -> int:
    value, *others = read_values(path).tolist()
    if others:
        raise InputError(f"{path} must hold one number")
    return require_whole(str(path), int(value) if value.is_integer() else value, 1, most)


def _indices(path: Path, limit: int) -> np.ndarray:
    return row_numbers(str(path), read_values(path), limit)


def _columns(data: Path, width: int) -> tuple[np.ndarray, int]:
    """Without index files, the target is the last column and the features are the rest."""
    target_file, features_file = data / "index_target.txt", data / "index_features.txt"
    target, *others = _indices(target_file, width) if target_file.exists() else [width - 1]
    if others:
        raise InputError(f"{target_file} must name one column")
    every_other = np.delete(np.arange(width), target)
    features = _indices(features_file, width) if features_file.exists() else every_other
    if target in features:
        raise InputError(f"{features_file} includes the target, column {target}")
    if not len(features):
        raise InputError(f"{data / 'data.txt'} needs a column of features beside the target")
    return features, int(target)


def _splits(data: Path, rows: int) -> tuple[Split, ...] | int:
    """From the index files, or how many to generate if there are none."""
    matches = (INDEX_FILE.fullmatch(path.name) for path in data.iterdir())
    indexed = max((int(match[1]) + 1 for match in matches if match), default=0)
    count_file = data / "n_splits.txt"
    count = _count(count_file, MOST_SPLITS) if count_file.exists() else indexed or STANDARD_SPLITS
    if not indexed:
        return count
    return tuple(
        Split(*(_indices(data / f"index_{part}_{i}.txt", rows) for part in ("train", "test")))
        for i in range(count)
    )
