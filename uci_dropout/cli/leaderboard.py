"""Run what is missing of many methods, and rank them over the datasets."""

import argparse
import logging
from functools import partial
from pathlib import Path
from typing import Any

from uci_dropout.cli import flags, values

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add, methods = parser.add_argument, "methods, file.py:name or stored experiments (all built in)"
    add("--dir", "-d", dest="datasets", default="all", metavar="A,B", help="datasets (all)")
    add("--method", dest="methods", type=values.names, metavar="A,B", help=methods)
    add("--published", action="store_true", help="add each method's published figures")
    add("--plots", type=Path, metavar="FOLDER", help="draw the ranks and the costs there")
    flags.add_layout(parser)
    flags.add_benchmark(parser)


def execute(
    datasets: str,
    methods: list[str] | None,
    published: bool,
    plots: Path | None,
    data_dir: str | None,
    format_: str,
    metrics: str,
    **options: Any,
) -> None:
    from uci_dropout._base.files import require_writable
    from uci_dropout.contest import run_contest
    from uci_dropout.execution.progress import results_output
    from uci_dropout.report.leaderboard import leaderboard_table
    from uci_dropout.report.tables import render_results

    shown = values.metric_names(metrics)
    if plots:
        require_writable(plots, f"plots to {plots}", create=True)
    with results_output() as show:
        results = run_contest(datasets, methods, data_dir, options)
        tabulate = partial(leaderboard_table, metrics=shown, with_published=published)
        show(render_results(results, shown, format_, tabulate, is_timed=True))
    if plots:
        from uci_dropout.report.plots import save_plots

        for file in save_plots(("ranks", "cost"), results, plots, ("pdf", "png"), is_asked=False):
            log.info("Wrote %s", file)
