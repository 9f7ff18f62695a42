"""Compare two stored experiments, split by split."""

import argparse
from pathlib import Path

from uci_dropout.cli import flags, values


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="the baseline")
    parser.add_argument("b", metavar="B", help="the challenger")
    flags.add_stored(parser)
    flags.add_layout(parser)


def execute(
    a: str, b: str, out: Path, datasets: list[str] | None, format_: str, metrics: str
) -> None:
    from uci_dropout.report.compare import render_comparison
    from uci_dropout.report.result import load_results

    first, second = (load_results(out, [name], datasets) for name in (a, b))
    print(render_comparison(first, second, values.metric_names(metrics), format_))
