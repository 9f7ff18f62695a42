"""Stored runs: one folder of JSON and NPZ files for each dataset and key. See docs/runs.md.

Every file is written whole and then renamed, and no two splits or names share a file, so
processes can share a folder without locks.
"""

import json
import logging
import math
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np

from uci_dropout._base import digests
from uci_dropout._base.files import replacing
from uci_dropout._base.run_format_1 import describe_format_1
from uci_dropout.datasets.splits import STANDARD
from uci_dropout.errors import InputError

log = logging.getLogger(__name__)

FORMAT = 2
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Run:
    """One method's results on one dataset. `Run.open(folder)` gives a stored one.

    Parameters
    ----------
    folder : where it is stored.
    key : everything that the results depend on.
    description : what reports say of the method and its search.
    """

    folder: Path
    key: Record
    description: Record

    @classmethod
    def at(cls, out: Path, key: Record, description: Record) -> "Run":
        """Where the run with this key belongs. Nothing is written."""
        text = to_json({"format": FORMAT, **key})
        slug = re.sub(r"[^A-Za-z0-9_-]+", "_", key["dataset"]["name"])[:40]
        folder = out / f"{slug}-{digests.of_bytes([text.encode()])}"
        return cls(folder, json.loads(text), description)

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Run":
        """A run that this release or any earlier one stored in `folder`."""
        folder = Path(folder)
        if not (folder / "run.json").is_file():
            raise InputError(f"{folder} is not a stored run: it has no run.json")
        if (version := _read(folder / "run.json", "format")["format"]) not in (1, FORMAT):
            raise InputError(f"{folder} has format {version}; this version reads 1 to {FORMAT}")
        key = _read(folder / "run.json", "dataset", "settings", *["description"] * (version > 1))
        return cls(folder, key, key.pop("description") if version > 1 else describe_format_1(key))

    @property
    def split_family(self) -> str:
        return str(self.key["dataset"].get("split_family", STANDARD))

    def create(self) -> None:
        _write(self.folder / "run.json", self.key | {"description": self.description})

    def label(self, name: str, other_seeds: Sequence["Run"] = ()) -> None:
        """Make this, pooled with those, the newest run of its dataset under `name`."""
        pooled = [run.folder.name for run in other_seeds]
        digest = digests.of_bytes(part.encode() for part in (name, *pooled))
        label = {"name": name, "time": time.time(), "pooled": pooled}
        _write(self.folder / f"name-{digest}.json", label)

    def save_split(self, record: Record, arrays: Mapping[str, Any]) -> None:
        stem = self._stem(record["split"])
        with replacing(stem.with_suffix(".npz")) as file:
            np.savez(file, **arrays)
        _write(stem.with_suffix(".json"), record)  # last: it marks the split as finished

    def splits(self, skip_damaged: bool = False) -> dict[int, Record]:
        """The finished splits, in order."""
        records = []
        for path in sorted(self.folder.glob("split-*.json")):
            try:
                records.append(_read(path, "split", "scores", "chosen", "trials"))
            except InputError:
                if not skip_damaged:
                    raise
        return {record["split"]: record for record in records}

    def arrays(self, split: int, *names: str) -> dict[str, np.ndarray]:
        """All of a split's arrays, or those that it has of the named ones."""
        path = self._stem(split).with_suffix(".npz")
        try:
            with np.load(path) as file:
                return {name: file[name] for name in file if name in names or not names}
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(f"{path} is damaged or missing; rerun it with --fresh") from error

    def has_arrays(self, split: int) -> bool:
        return is_zipfile(self._stem(split).with_suffix(".npz"))

    def model(self, split: int) -> Any:
        """The model that was scored on a split, with the estimators' methods to predict."""
        from uci_dropout.estimators import load_model

        if not self.model_file(split).is_file():
            raise InputError(f"{self.folder} has no model of split {split}; run with --save-models")
        return load_model(self.model_file(split))

    def model_file(self, split: int) -> Path:
        return self._stem(split).with_suffix(".model")

    def _stem(self, split: int) -> Path:
        return self.folder / f"split-{split:03d}"


def experiments(out: Path) -> dict[str, dict[str, list[Path]]]:
    """Each name's newest run of each dataset, as a folder for each seed.

    `name~1` has the ones before those, and so on.
    """
    labels = []
    for path in out.glob("*/name-*.json"):
        try:
            labels.append((_read(path, "name", "time"), path.parent))
        except InputError as error:
            log.warning("%s.", error)
    found: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    ages: Counter[tuple[str, str]] = Counter()
    for label, folder in sorted(labels, key=lambda pair: -pair[0]["time"]):
        name, dataset = label["name"], _dataset_in(folder)
        age, pooled = ages[name, dataset], [out / each for each in label.get("pooled", ())]
        found[f"{name}~{age}" if age else name][dataset] = [folder, *pooled]
        ages[name, dataset] += 1
    return dict(sorted(found.items()))


def _dataset_in(folder: Path) -> str:
    try:
        return str(Run.open(folder).key["dataset"]["name"])
    except InputError:  # it keeps its place, so that an older run is not shown in its stead
        return folder.name.rpartition("-")[0]


def to_json(value: object, indent: int | None = None) -> str:
    """Strict JSON, in which a number that is not finite becomes null."""
    return json.dumps(_finite(value), indent=indent, allow_nan=False)


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write(path: Path, record: Record) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        file.write(to_json(record, indent=1).encode())


def _read(path: Path, *needed: str) -> Record:
    try:
        record = dict(json.loads(path.read_bytes()))
        return record | {name: record[name] for name in needed}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path} is damaged or unreadable; run its command again") from error
