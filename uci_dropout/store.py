"""Stored runs: one folder of JSON and NPZ files for each dataset and key. See docs/runs.md.

Every file is written whole and then renamed, and no two splits or names share a file, so
processes can share a folder without locks.
"""

import json
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from uci_dropout._base import digests
from uci_dropout._base.files import replacing
from uci_dropout.errors import InputError

FORMAT = 1
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    key: Record  # everything that the results depend on

    @classmethod
    def at(cls, out: Path, key: Record) -> "Run":
        """Where the run with this key belongs. Nothing is written."""
        text = to_json({"format": FORMAT, **key})
        slug = re.sub(r"[^A-Za-z0-9_-]+", "_", key["dataset"]["name"])[:40]
        return cls(out / f"{slug}-{digests.of_bytes([text.encode()])}", json.loads(text))

    @classmethod
    def open(cls, folder: Path) -> "Run":
        key = _read(folder / "run.json")
        if (version := key.get("format")) != FORMAT:
            raise InputError(f"{folder} has format {version}; this version reads format {FORMAT}")
        return cls(folder, key)

    def create(self) -> None:
        _write(self.folder / "run.json", self.key)

    def label(self, name: str) -> None:
        """Make this the newest run of its dataset under `name`."""
        digest = digests.of_bytes([name.encode()])
        _write(self.folder / f"name-{digest}.json", {"name": name, "time": time.time()})

    def save_split(self, record: Record, arrays: Mapping[str, Any]) -> None:
        stem = self._stem(record["split"])
        with replacing(stem.with_suffix(".npz")) as file:
            np.savez(file, **arrays)
        _write(stem.with_suffix(".json"), record)  # last: it marks the split as finished

    def splits(self) -> dict[int, Record]:
        """The finished splits, in order."""
        records = map(_read, sorted(self.folder.glob("split-*.json")))
        return {record["split"]: record for record in records}

    def arrays(self, split: int, *names: str) -> dict[str, np.ndarray]:
        """All of a split's arrays, or those that it has of the named ones."""
        path = self._stem(split).with_suffix(".npz")
        try:
            with np.load(path) as file:
                return {name: file[name] for name in file if name in names or not names}
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(f"{path} is damaged or missing; rerun it with --fresh") from error

    def _stem(self, split: int) -> Path:
        return self.folder / f"split-{split:03d}"


def experiments(out: Path) -> dict[str, dict[str, Run]]:
    """Each name's newest run of each dataset. `name~1` has the ones before those, and so on."""
    labels = [(_read(path), path.parent) for path in out.glob("*/name-*.json")]
    found: dict[str, dict[str, Run]] = defaultdict(dict)
    ages: Counter[tuple[str, str]] = Counter()
    for label, folder in sorted(labels, key=lambda pair: -pair[0]["time"]):
        run = Run.open(folder)
        name, dataset = label["name"], run.key["dataset"]["name"]
        age = ages[name, dataset]
        found[f"{name}~{age}" if age else name][dataset] = run
        ages[name, dataset] += 1
    return dict(sorted(found.items()))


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


def _read(path: Path) -> Record:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged or unreadable; delete it and rerun") from error
