"""Draw stored experiments."""

import argparse
import logging
from pathlib import Path

from uci_dropout.cli import flags, values
from uci_dropout.errors import require_choice

KINDS = ("published", "calibration", "predictions", "grid", "curves", "track")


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
    from uci_dropout.report.plots import NothingToPlot, draw
    from uci_dropout.report.result import load_results

    results = load_results(out, names or None, datasets)
    for kind in [require_choice("kind of plot", kind, KINDS) for kind in kinds or KINDS]:
        try:
            figure = draw(kind, results, split)
        except NothingToPlot as error:
            if kinds:
                raise
            logging.getLogger(__name__).info("Skipped: %s", error)
            continue
        output.mkdir(parents=True, exist_ok=True)
        figure.savefig(output / f"{kind}.{format_}")
        print(output / f"{kind}.{format_}")
