"""Run the benchmark on some datasets."""

import argparse
from typing import Any

from uci_dropout.cli import flags


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dir",
        "-d",
        dest="datasets",
        required=True,
        metavar="NAME",
        help="a dataset, a folder, a table, a comma list, or all",
    )
    parser.add_argument(
        "--search", default="grid", metavar="NAME", help="grid (default), paper or bayesopt"
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object for each dataset"
    )
    parser.add_argument(
        "--method",
        default="dropout",
        metavar="NAME",
        help="dropout (default), ensemble, or your own as file.py:name",
    )
    parser.add_argument("--predictions", metavar="FILE", help="score these, and train nothing")
    flags.add_benchmark(parser)


def execute(datasets: str, data_dir: str | None, json: bool, **options: Any) -> None:
    from uci_dropout.api import plan_runs, run_plans
    from uci_dropout.progress import show
    from uci_dropout.report.summary import summarise
    from uci_dropout.store import to_json

    plans, execution = plan_runs(datasets, data_dir, options)
    for result in run_plans(plans, execution, data_dir):
        show(to_json(result.to_json()) if json else summarise(result))
