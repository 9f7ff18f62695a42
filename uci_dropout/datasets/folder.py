"""A dataset folder in the reference's layout: data/data.txt, with index and settings files."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from uci_dropout.datasets.dataset import (
    FEWEST_TRAINING_ROWS,
    LARGEST_VALUE,
    Dataset,
    Split,
    make_splits,
)
from uci_dropout.errors import InputError, require_fraction, require_positive, require_whole

MOST_SPLITS = 1000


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
            settings[name] = tuple(check(f"each value in {file}", value) for value in _values(file))
    name = data.parent.name if data.name == "data" else data.name
    return Dataset(
        name, table[:, features], table[:, target], _splits(data, len(table)), **settings
    )


def read_numbers(path: Path) -> np.ndarray:
    """A matrix of finite numbers, separated by white space."""
    rows = _rows(path)
    width = len(next(iter(rows.values())))
    for line, row in rows.items():
        if len(row) != width:
            raise InputError(
                f"{path}, line {line}: {len(row)} values, where the first row has {width}"
            )
    return np.array(list(rows.values()))


def _rows(path: Path) -> dict[int, list[float]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    words = ((number, line.partition("#")[0].split()) for number, line in enumerate(lines, 1))
    rows = {line: [_number(word, path, line) for word in row] for line, row in words if row}
    if not rows:
        raise InputError(f"{path} is empty")
    return rows


def _number(word: str, path: Path, line: int) -> float:
    try:
        value = float(word)
    except ValueError:
        raise InputError(
            f"{path}, line {line}: {word[:40]!r} is not a number. The file must hold only numbers, "
            "with decimal points, separated by spaces or tabs, and no header"
        ) from None
    if not abs(value) <= LARGEST_VALUE:
        raise InputError(
            f"{path}, line {line}: {word} is not a finite number within ±{LARGEST_VALUE}"
        )
    return value


def _values(path: Path) -> list[float]:
    return [value for row in _rows(path).values() for value in row]


def _count(path: Path, most: int) -> int:
    value, *others = _values(path)
    if others:
        raise InputError(f"{path} must hold one number")
    return require_whole(str(path), int(value) if value.is_integer() else value, 1, most)


def _indices(path: Path, limit: int) -> np.ndarray:
    values = np.array(_values(path))
    wrong = (values % 1 != 0) | (values < 0) | (values >= limit)
    if wrong.any():
        raise InputError(
            f"{path}: {values[wrong][0]:g} is not a whole number from 0 to {limit - 1}"
        )
    return values.astype(np.int64)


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


def _splits(data: Path, rows: int) -> tuple[Split, ...]:
    """From the index files, or generated if there are none."""
    matches = (
        re.fullmatch(r"index_(?:train|test)_(\d+)\.txt", path.name) for path in data.iterdir()
    )
    indexed = max((int(match[1]) + 1 for match in matches if match), default=0)
    count_file = data / "n_splits.txt"
    count = _count(count_file, MOST_SPLITS) if count_file.exists() else indexed or 20
    if indexed:
        splits = tuple(
            Split(*(_indices(data / f"index_{part}_{i}.txt", rows) for part in ("train", "test")))
            for i in range(count)
        )
    else:
        splits = make_splits(rows, count)
    for i, (train, test) in enumerate(splits):
        if len(train) < FEWEST_TRAINING_ROWS or not len(test):
            raise InputError(
                f"{data}: split {i} needs {FEWEST_TRAINING_ROWS} training rows and a test row"
            )
        if len(shared := np.intersect1d(train, test)):
            raise InputError(
                f"{data}: split {i} has row {shared[0]} in both its training and test rows"
            )
    return splits
