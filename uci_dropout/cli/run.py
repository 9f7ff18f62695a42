"""Run the benchmark on some datasets."""

import argparse
from typing import Any

from uci_dropout.cli import flags


def configure(parser: argparse.ArgumentParser) -> None:
    add, datasets = parser.add_argument, "a dataset, a folder, a table, a comma list, or all"
    add("--dir", "-d", dest="datasets", required=True, metavar="NAME", help=datasets)
    add("--method", metavar="NAME", help="one that `methods` lists, or file.py:name (dropout)")
    add("--predictions", metavar="FILE", help="score these, and train nothing")
    add("--json", action="store_true", help="print one JSON object for each dataset")
    flags.add_benchmark(parser)


def execute(datasets: str, data_dir: str | None, json: bool, **options: Any) -> None:
    from uci_dropout.api import plan_runs, run_plans
    from uci_dropout.execution.progress import results_output
    from uci_dropout.report.summary import summarise
    from uci_dropout.store import to_json

    with results_output() as show:
        plans, execution = plan_runs(datasets, data_dir, options)
        for result in run_plans(plans, execution, data_dir):
            show(to_json(result.to_json()) if json else summarise(result))
