"""The benchmark from Python."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uci_dropout import progress
from uci_dropout.datasets import load_datasets
from uci_dropout.datasets.loading import Source
from uci_dropout.errors import require_choice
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
        settings, execution = sort_options(options)
        plans = make_plans(load_datasets(dataset, data_dir), settings, execution)
        results = []
        for result in run_plans(plans, execution, data_dir, verbose):
            progress.log.info("%s", summarise(result))
            results.append(result)
    frame = pd.DataFrame([row for result in results for row in result.split_rows()])
    frame.attrs["summary"] = {result.dataset: result.to_json() for result in results}
    return frame


def sort_options(options: dict[str, Any]) -> tuple[Settings, Execution]:
    setting_names, execution_names = (
        [field.name for field in fields(kind)] for kind in (Settings, Execution)
    )
    for name in options:
        require_choice("option", name, setting_names + execution_names)
    settings = Settings(**{name: options[name] for name in setting_names if name in options})
    return settings, Execution(
        **{name: options[name] for name in execution_names if name in options}
    )


def run_plans(
    plans: Sequence[Plan], execution: Execution, data_dir: str | Path | None, verbose: bool = True
) -> Iterator[Result]:
    for plan in execute(plans, execution, partial(progress.bar, shown=verbose)):
        yield Result.of(plan.name, plan.run, plan.splits, data_dir)
