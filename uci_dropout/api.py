"""The benchmark from Python."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uci_dropout.datasets import Dataset, load_datasets
from uci_dropout.datasets.loading import READING, Source
from uci_dropout.errors import require_choice
from uci_dropout.execution import progress
from uci_dropout.protocol.plan import Execution, Plan, make_plans
from uci_dropout.protocol.runner import execute
from uci_dropout.protocol.settings import Settings
from uci_dropout.report.result import Result
from uci_dropout.report.summary import summarise

if TYPE_CHECKING:
    import pandas as pd


def benchmark(
    dataset: Source | Sequence[Source],
    *,
    data_dir: str | Path | None = None,
    verbose: bool = True,
    **options: Any,
) -> "pd.DataFrame":
    """Run the protocol, as the `run` command does, and return a row for each dataset and split.

    `dataset` is a name, a folder, "all", a `Dataset`, or a list of them. `options` are the
    command's flags with underscores, listed in docs/running.md:

        benchmark("boston", epochx=10, dropout=[0.01, 0.05], splits=range(5))

    The frame's `attrs["summary"]` holds what `run --json` prints, by dataset.
    """
    import pandas as pd

    with progress.messages(verbose):
        plans, execution = plan_runs(dataset, data_dir, options)
        results = []
        for result in run_plans(plans, execution, data_dir, verbose):
            progress.log.info("%s", summarise(result))
            results.append(result)
    frame = pd.DataFrame([row for result in results for row in result.split_rows()])
    frame.attrs["summary"] = {result.dataset: result.to_json() for result in results}
    return frame


def plan_runs(
    names: Source | Sequence[Source], data_dir: str | Path | None, *variants: dict[str, Any]
) -> tuple[list[Plan], Execution]:
    """Plans for each dataset under each variant of the options. They share data and workers."""
    groups = READING, *([field.name for field in fields(kind)] for kind in (Settings, Execution))
    datasets: list[Dataset] = []
    plans = []
    for options in variants:
        for name in options:
            require_choice("option", name, [name for group in groups for name in group])
        reading, chosen, running = (
            {name: options[name] for name in group if name in options} for group in groups
        )
        datasets = datasets or load_datasets(names, data_dir, **reading)
        settings = Settings(**chosen)
        if running.get("name") is None:  # two targets of one table are two experiments
            parts = settings.default_name(), reading.get("target")
            running["name"] = "-".join(filter(None, parts))
        execution = Execution(**running)
        plans += make_plans(datasets, settings, execution)
    return plans, execution


def run_plans(
    plans: Sequence[Plan], execution: Execution, data_dir: str | Path | None, verbose: bool = True
) -> Iterator[Result]:
    for plan in execute(plans, execution, partial(progress.bar, shown=verbose)):
        yield Result.of(plan.name, plan.run, data_dir).only(plan.splits)
