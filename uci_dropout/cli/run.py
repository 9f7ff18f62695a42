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
        help="a dataset, a folder, a comma list, or all",
    )
    parser.add_argument(
        "--search", default="grid", metavar="NAME", help="grid (default), paper or bayesopt"
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object for each dataset"
    )
    flags.add_benchmark(parser)


def execute(datasets: str, data_dir: str | None, json: bool, **options: Any) -> None:
    from uci_dropout.api import run_plans, sort_options
    from uci_dropout.datasets import load_datasets
    from uci_dropout.progress import show
    from uci_dropout.protocol.plan import make_plans
    from uci_dropout.report.summary import summarise
    from uci_dropout.store import to_json

    settings, execution = sort_options(options)
    plans = make_plans(load_datasets(datasets, data_dir), settings, execution)
    for result in run_plans(plans, execution, data_dir):
        show(to_json(result.to_json()) if json else summarise(result))
