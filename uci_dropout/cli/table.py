"""Run the searches on the datasets, and show them beside the published columns."""

import argparse
from typing import Any

from uci_dropout.cli import flags, values
from uci_dropout.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add, searches = parser.add_argument, "grid,paper,bayesopt"
    add("--dir", "-d", dest="datasets", default="all", metavar="A,B", help="datasets (all)")
    add("--search", type=values.names, default=searches, metavar="A,B", help=f"({searches})")
    flags.add_layout(parser)
    flags.add_benchmark(parser, "search")


def execute(
    datasets: str,
    search: list[str],
    data_dir: str | None,
    format_: str,
    metrics: str,
    **options: Any,
) -> None:
    from uci_dropout.api import plan_runs, run_plans
    from uci_dropout.execution.progress import results_output
    from uci_dropout.report.tables import render_results, results_table

    shown, searches = values.metric_names(metrics), list(dict.fromkeys(search))
    if "trials" in options and "bayesopt" not in searches:
        raise InputError("trials is a setting of the bayesopt search only")
    variants = (_options_for(name, options, several=len(searches) > 1) for name in searches)
    with results_output() as show:
        plans, execution = plan_runs(datasets, data_dir, *variants)
        results = list(run_plans(plans, execution, data_dir))
        show(render_results(results, shown, format_, lambda own: results_table(own, shown, True)))


def _options_for(search: str, options: dict[str, Any], several: bool) -> dict[str, Any]:
    own = {**options, "search": search}
    if search != "bayesopt":
        own.pop("trials", None)
    if several and "name" in own:
        own["name"] += f"-{search}"
    return own
