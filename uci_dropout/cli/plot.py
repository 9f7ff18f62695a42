"""Draw stored experiments."""

import argparse
from pathlib import Path

from uci_dropout.cli import flags, values
from uci_dropout.errors import require_choice

KINDS = ("published", "calibration", "predictions", "grid", "curves", "track", "ranks", "cost")


def configure(parser: argparse.ArgumentParser) -> None:
    add, kinds = parser.add_argument, f"from {', '.join(KINDS)} (all)"
    add("names", nargs="*", metavar="NAME", help="experiments (all)")
    flags.add_stored(parser)
    add("--kind", dest="kinds", type=values.names, metavar="A,B", help=kinds)
    add("--split", type=int, metavar="N", help="whose predictions to show (the first)")
    add("--output", type=Path, default=Path("plots"), metavar="FOLDER", help="(plots)")
    add("--format", dest="format_", choices=("png", "pdf", "svg"), default="png")


def execute(
    names: list[str],
    out: Path,
    datasets: list[str] | None,
    kinds: list[str] | None,
    split: int | None,
    output: Path,
    format_: str,
) -> None:
    from uci_dropout.report.plots import save_plots
    from uci_dropout.report.result import load_results

    results = load_results(out, names or None, datasets)
    wanted = [require_choice("kind of plot", kind, KINDS) for kind in kinds or KINDS]
    for file in save_plots(wanted, results, output, [format_], split, is_asked=bool(kinds)):
        print(file)
