"""The benchmark from Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uci_dropout.datasets import Dataset, load_datasets
from uci_dropout.datasets.loading import LAYOUT, READING, Source
from uci_dropout.datasets.splits import STANDARD
from uci_dropout.errors import InputError, as_list, require_seed
from uci_dropout.execution import progress
from uci_dropout.methods import registry
from uci_dropout.protocol.naming import default_name
from uci_dropout.protocol.plan import Execution, Plan, make_plans
from uci_dropout.protocol.runner import execute
from uci_dropout.report.result import Result
from uci_dropout.report.summary import summarise

if TYPE_CHECKING:
    import pandas as pd

RUNNING = tuple(field.name for field in fields(Execution))


def benchmark(
    dataset: Source | Sequence[Source],
    *,
    method: Any = None,
    options: Mapping[str, Any] | None = None,
    data_dir: str | Path | None = None,
    verbose: bool = True,
    **flags: Any,
) -> "pd.DataFrame":
    """Run the protocol, as the `run` command does, and return a row for each dataset and split.

        benchmark("boston", epochx=10, dropout=[0.01, 0.05], splits=range(5))
        benchmark("yacht", method="map", options={"weight_decay": [1e-4, 1e-3]})

    Parameters
    ----------
    dataset : a name, a folder, a table, "all", a `Dataset`, or a list of them.
    method : a name that the `methods` command lists, or your own model. By default, dropout.
    options : the method's own. The values in a list join the inner search.
    data_dir : an offline copy of the reference's UCI_Datasets.
    verbose : whether to show progress and a summary.
    flags : the command's other flags with underscores, listed in docs/running.md. Any other
        keyword is an option of the method.

    The frame's `attrs["summary"]` holds what `run --json` prints, by dataset.
    """
    import pandas as pd

    with progress.messages(verbose):
        plans, execution = plan_runs(dataset, data_dir, dict(flags, method=method, options=options))
        results = []
        for result in run_plans(plans, execution, data_dir, verbose):
            progress.log.info("%s", summarise(result))
            results.append(result)
    frame = pd.DataFrame([row for result in results for row in result.split_rows()])
    frame.attrs["summary"] = {result.dataset: result.to_json() for result in results}
    return frame


def plan_runs(
    names: Source | Sequence[Source],
    data_dir: str | Path | None,
    *variants: dict[str, Any],
    loaded: Sequence[Dataset] = (),
) -> tuple[list[Plan], Execution]:
    """Plans for each dataset under each variant of the flags. They share data and workers."""
    datasets, plans = list(loaded), []
    for flags in map(dict, variants):
        reading = take(flags, READING)
        running = take(flags, RUNNING)
        seeds, named = _seeds(flags.pop("seed", 0)), flags.pop("method", None)
        predictions = flags.pop("predictions", None)
        options = method_options(flags)
        if predictions is not None:  # how to read a file is said of the table, if there is one
            options["layout"] = None if "target" in reading else take(reading, LAYOUT)
        method = registry.configure(named, predictions, options)
        datasets = datasets or load_datasets(names, data_dir, **reading)
        mark = _family_mark(datasets)
        if running.get("name") is None:  # two targets of one table are two experiments
            parts = default_name(method, seeds), reading.get("target"), mark
            running["name"] = "-".join(filter(None, parts))
        execution = Execution(**running)
        plans += make_plans(datasets, method, seeds, execution)
    return plans, execution


def method_options(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are flags of their own, together with those under `options`."""
    own = dict(flags)
    options = own.pop("options", None) or {}
    if not isinstance(options, Mapping):
        raise InputError(f"options must map each option's name to its values, not {options!r}")
    for name in own.keys() & options.keys():
        raise InputError(f"{name} is given twice")
    return {**own, **options}


def _family_mark(datasets: Sequence[Dataset]) -> str | None:
    family, *others = dict.fromkeys(dataset.split_family for dataset in datasets)
    if others:
        raise InputError("these datasets have different split families; run each family by itself")
    return None if family == STANDARD else family


def _seeds(given: Any) -> list[int]:
    if not (seeds := sorted(set(map(require_seed, as_list(given))))):
        raise InputError("give at least one seed")
    return seeds


def take(flags: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: flags.pop(name) for name in names if name in flags}


def run_plans(
    plans: Sequence[Plan], execution: Execution, data_dir: str | Path | None, verbose: bool = True
) -> Iterator[Result]:
    for plan in execute(plans, execution, partial(progress.bar, shown=verbose)):
        if plan.run is plan.pool[-1]:
            by_seed = tuple(run.splits(skip_damaged=True) for run in plan.pool)
            result = Result(plan.name, plan.pool, by_seed, data_dir).only(plan.splits)
            if result.records:  # a user's code may have failed on them all
                yield result
