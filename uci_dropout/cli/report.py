"""List the stored experiments, or show the named ones side by side."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from uci_dropout.cli import flags, values
from uci_dropout.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="experiments; none lists them")
    flags.add_stored(parser)
    flags.add_data_dir(parser)
    flags.add_layout(parser, "reference")
    reach = "the steps and seconds that tracked runs took to reach a score: rmse=3.2 or ll=-2.5"
    add("--reach", action=values.OptionPairs, metavar="METRIC=SCORE", help=reach)
    published = "the published figures (if a run follows their protocol)"
    add("--published", action=argparse.BooleanOptionalAction, help=published)
    add("--per-split", action="store_true", help="CSV with a row for each split")
    add("--output", type=Path, metavar="FOLDER", help="for --format reference (reference_results)")


def execute(
    names: list[str],
    out: Path,
    datasets: list[str] | None,
    data_dir: str | None,
    format_: str,
    metrics: str,
    reach: dict[str, list[Any]] | None,
    published: bool | None,
    per_split: bool,
    output: Path | None,
) -> None:
    from uci_dropout.formats import RENDERERS
    from uci_dropout.formats.table import as_csv
    from uci_dropout.report.curves import reach_panels
    from uci_dropout.report.reference import write_reference_files
    from uci_dropout.report.result import load_results
    from uci_dropout.report.tables import listing, render_results, results_table

    if output and format_ != "reference":
        raise InputError("--output is for --format reference; other formats go to standard output")
    if per_split and format_ not in ("text", "csv"):
        raise InputError("--per-split writes CSV; JSON always has the splits")
    targets = values.target_scores(reach or {})
    if targets and (per_split or format_ == "reference" or not names):
        raise InputError("--reach belongs in a table of named experiments")
    if published is not None and (per_split or format_ not in RENDERERS or not names):
        raise InputError("--published belongs in a text, markdown or latex table of experiments")
    results = load_results(out, names or None, datasets, data_dir)
    if format_ == "reference":
        print(*write_reference_files(results, output or Path("reference_results")), sep="\n")
    elif per_split:
        print(as_csv([row for result in results for row in result.split_rows()]))
    elif names:
        if targets and not (format_ in RENDERERS and reach_panels(results, (), targets)):
            raise InputError("--reach needs runs made with --track, and text, markdown or latex")
        shown = values.metric_names(metrics)
        tabulate = partial(results_table, metrics=shown, with_published=published, reach=targets)
        print(render_results(results, shown, format_, tabulate))
    else:
        print(listing(results, format_))
