"""Everything that is decided and checked before any training."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from uci_dropout._base import source
from uci_dropout._base.files import require_writable
from uci_dropout.datasets import Dataset, catalogue
from uci_dropout.datasets.splits import STANDARD
from uci_dropout.engines.choice import choose
from uci_dropout.engines.contract import Engine
from uci_dropout.errors import InputError, as_list, require_whole
from uci_dropout.execution.jobs import Job, fit_specs
from uci_dropout.execution.workers import cores
from uci_dropout.methods.method import Method
from uci_dropout.methods.registry import METHODS
from uci_dropout.methods.trained import TrainedMethod
from uci_dropout.protocol import evaluation
from uci_dropout.protocol.reuse import changed_files, find_run, require_one_family
from uci_dropout.search.selection import preview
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
    track: bool = False
    save_models: bool = False


@dataclass(frozen=True, eq=False)
class Plan:
    name: str
    dataset: Dataset
    method: Method
    seed: int
    engines: tuple[Engine, ...]
    rounds: list[list[Job]]  # like one split's jobs
    run: Run
    splits: list[int]
    todo: list[int]  # the splits that are not stored yet
    pool: tuple[Run, ...] = ()  # the runs of all the experiment's seeds, this one among them

    @property
    def fits(self) -> int:
        """For each split, as are `steps` and `work`."""
        return sum(map(len, self.rounds))

    @property
    def steps(self) -> int:
        return sum(job.steps for job in chain(*self.rounds))

    @property
    def work(self) -> float:
        return sum(job.work for job in chain(*self.rounds))


def make_plans(
    datasets: Sequence[Dataset], method: Method, seeds: Sequence[int], execution: Execution
) -> list[Plan]:
    """A plan for each seed, for each dataset that has any of the requested splits."""
    most = max(len(dataset.splits) for dataset in datasets)
    wanted = range(most) if execution.splits is None else as_list(execution.splits)
    splits = sorted({require_whole("each split", split, 0, most - 1) for split in wanted})
    if not splits:
        raise InputError("splits must name at least one split")
    if not execution.name.strip() or re.search(r"~\d+$", execution.name):
        raise InputError("a name cannot be empty, or end like ~1, which marks older runs")
    if execution.scheduler and execution.device not in ("auto", "cpu"):
        raise InputError("a Dask cluster runs on its workers' CPUs; leave out --device")
    require_one_family(Path(execution.out), execution.name, datasets[0].split_family)
    plans = []
    for dataset in datasets:
        if own := [split for split in splits if split < len(dataset.splits)]:
            settled = method.for_dataset(dataset)
            pool = [_plan(dataset, settled, seed, execution, own) for seed in seeds]
            plans += [replace(plan, pool=tuple(each.run for each in pool)) for plan in pool]
    require_writable(Path(execution.out), f"runs to {execution.out}", create=True)
    return plans


def _plan(
    dataset: Dataset, method: Method, seed: int, execution: Execution, splits: list[int]
) -> Plan:
    training = evaluation.training_set(dataset, seed, splits[0])
    rounds = preview(method, training)
    _require_extras(method, execution)
    engines = _engines(method, rounds, len(dataset.splits), execution)
    key = {
        "dataset": dataset.describe(),
        "settings": {**method.settings(), "seed": seed},
        "departures": _departures(dataset, method),
        "engine": engines[0].name,
        "device": engines[0].device.partition(":")[0],
        "code": source.of_modules(_modules_used(method, rounds, engines[0])),
    }
    procedure, folder = method.procedure, method.needs.code_folder
    description = method.description() | {
        "searched": method.space(training).searched,
        "search": f"{procedure.strategy.text} on {procedure.validation.text}",
        "noise_fitted_on": procedure.validation.text if procedure.fits_noise else None,
    }
    run = find_run(Path(execution.out), key, description, folder)
    stored = {} if execution.fresh else run.splits(skip_damaged=True)
    todo = [each for each in splits if not _is_done(run, stored.get(each), folder, execution)]
    return Plan(execution.name, dataset, method, seed, engines, rounds, run, splits, todo)


def _require_extras(method: Method, execution: Execution) -> None:
    if execution.track and not isinstance(method, TrainedMethod):
        raise InputError(f"--track follows one network's training, which {method.name} is not")
    if execution.save_models and method.name not in METHODS:
        raise InputError(f"--save-models is for the built-in methods, and not for {method.name}")


def _is_done(run: Run, record: Record | None, folder: Path | None, execution: Execution) -> bool:
    """A split that lacks its track or its model is trained again, to the same numbers."""
    if record is None or changed_files(record, folder) or not run.has_arrays(record["split"]):
        return False
    lacks_track = execution.track and "track" not in record
    lacks_model = execution.save_models and not run.model_file(record["split"]).exists()
    return record["diverged"] or not (lacks_track or lacks_model)


def _engines(
    method: Method, rounds: Sequence[Sequence[Job]], splits: int, execution: Execution
) -> tuple[Engine, ...]:
    # Judged on all splits and cores, so that a subset of either finds the same stored run.
    fits = [fit_specs(jobs) * splits for jobs in rounds]
    engine, device = execution.engine, "cpu" if execution.scheduler else execution.device
    if method.engine and engine not in ("auto", method.engine):
        raise InputError(f"method {method.name} runs only on the {method.engine} engine")
    if method.engine and "," in device:  # its threads would share torch's global generator
        raise InputError(f"method {method.name} runs on one GPU at a time")
    if not (any(fits) or method.engine) and (engine != "auto" or device not in ("auto", "cpu")):
        raise InputError(
            f"method {method.name} runs on no GPU or other engine; leave out --engine and --device"
        )
    if execution.track and any(fits):
        fits.append([replace(fits[-1][0], snapshots=(1,))])
    return choose(method.engine or engine, device, fits, cores())


def _modules_used(method: Method, rounds: Sequence[Sequence[Job]], engine: Engine) -> list[str]:
    """The code that the numbers depend on is these modules, and whatever they import."""
    modules = [evaluation.__name__, type(method.procedure.strategy).__module__]
    modules += [kind.__module__ for kind in type(method).__mro__]
    if fit := getattr(rounds[-1][0], "fit", None):
        modules += fit.optimizer.modules
    if fit_specs(rounds[-1]):
        modules.append(type(engine).__module__)
    return modules


def _departures(dataset: Dataset, method: Method) -> list[str]:
    """What differs from the protocol behind the published figures."""
    entry, published = catalogue.identify(dataset), method.published_protocol()
    if not entry or dataset.split_family != STANDARD:
        return ["data"]
    if not published:
        return ["method"]
    theirs: Record = published.for_dataset(entry.dataset(dataset.x, dataset.y)).settings()
    ours = method.settings()
    return [name for name in theirs if ours[name] != theirs[name]]
