"""Everything that is decided and checked before any training."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from uci_dropout._base import digests
from uci_dropout._base.files import require_writable
from uci_dropout.datasets import Dataset, catalogue
from uci_dropout.engines.choice import choose
from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.errors import InputError, as_list, require_seed, require_whole
from uci_dropout.execution import workers as parallel
from uci_dropout.methods.method import Method, TrainingSet
from uci_dropout.protocol.settings import Settings
from uci_dropout.store import Record, Run


@dataclass(frozen=True)
class Execution:
    """Where and how much to run. On a CPU, only the engine changes any number."""

    name: str
    splits: Iterable[int] | None = None
    engine: str = "auto"
    device: str = "auto"
    jobs: int | None = None
    scheduler: str | None = None
    out: str | Path = "runs"
    fresh: bool = False


@dataclass(frozen=True, eq=False)
class Plan:
    name: str
    dataset: Dataset
    method: Method
    seed: int
    engines: tuple[Engine, ...]
    rounds: list[tuple[FitSpec, int]]  # one split's work
    run: Run
    splits: list[int]
    todo: list[int]  # the splits that are not stored yet

    @property
    def fits(self) -> int:
        """For each split, as are `steps` and `work`."""
        return sum(count for _, count in self.rounds) or 1

    @property
    def steps(self) -> int:
        return sum(fit.steps * count for fit, count in self.rounds) or 1

    @property
    def work(self) -> float:
        return sum(fit.work * count for fit, count in self.rounds) or 1e10

    def training_set(self, split: int) -> TrainingSet:
        return _training_set(self.dataset, self.seed, split)


def make_plans(datasets: Sequence[Dataset], settings: Settings, execution: Execution) -> list[Plan]:
    """A plan for each dataset that has any of the requested splits."""
    most = max(len(dataset.splits) for dataset in datasets)
    wanted = range(most) if execution.splits is None else as_list(execution.splits)
    splits = sorted({require_whole("each split", split, 0, most - 1) for split in wanted})
    if not splits:
        raise InputError("splits must name at least one split")
    if not execution.name.strip() or re.search(r"~\d+$", execution.name):
        raise InputError("a name cannot be empty, or end like ~1, which marks older runs")
    if execution.scheduler and execution.device not in ("auto", "cpu"):
        raise InputError("a Dask cluster runs on its workers' CPUs; leave out --device")
    plans = []
    for dataset in datasets:
        if own := [split for split in splits if split < len(dataset.splits)]:
            plans.append(_plan(dataset, settings, execution, own))
    require_writable(Path(execution.out), f"runs to {execution.out}", create=True)
    return plans


def _plan(dataset: Dataset, settings: Settings, execution: Execution, splits: list[int]) -> Plan:
    seed = require_seed(settings.seed)
    method = settings.method_for(dataset)
    rounds = method.rounds(_training_set(dataset, seed, 0))
    # Judged on all splits and cores, so that a subset of either finds the same stored run.
    whole = [(fit, count * len(dataset.splits)) for fit, count in rounds]
    device = "cpu" if execution.scheduler else execution.device
    engines = choose(execution.engine, device, whole, parallel.cores())
    described = method.describe()
    key = {
        "dataset": {
            "name": dataset.name,
            "rows": len(dataset.y),
            "features": dataset.x.shape[1],
            "splits": len(dataset.splits),
            "base_epochs": dataset.base_epochs,
            "data_digest": dataset.data_digest,
            "split_digest": dataset.split_digest,
        },
        "settings": {**described, "seed": seed},
        "departures": _departures(dataset, settings.search, described),
        "engine": engines[0].name,
        "device": engines[0].device.partition(":")[0],
        "source": digests.of_source(),
    }
    run = Run.at(Path(execution.out), key)
    stored = {} if execution.fresh else run.splits()
    todo = [split for split in splits if split not in stored]
    return Plan(execution.name, dataset, method, seed, engines, rounds, run, splits, todo)


def _training_set(dataset: Dataset, seed: int, split: int) -> TrainingSet:
    rows = dataset.splits[split].train
    return TrainingSet(dataset.x[rows], dataset.y[rows], (seed, split))


def _departures(dataset: Dataset, search: str, described: Record) -> list[str]:
    """What differs from the protocol behind the published figures."""
    entry = catalogue.identify(dataset)
    if entry is None:
        return ["data"]
    published = Settings(search).method_for(entry.dataset(dataset.x, dataset.y)).describe()
    if described["method"] != published["method"]:
        return ["method"]
    return [name for name, value in published.items() if described[name] != value]
