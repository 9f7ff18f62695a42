"""Predict a table's rows with a saved model: mean, std, lower, upper and a note."""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from uci_dropout.cli import flags, values
from uci_dropout.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a file that fit wrote")
    add("file", type=Path, help="the rows, with the columns that the model was fitted on")
    add("--output", type=Path, metavar="FILE", help="a CSV file (standard output)")
    add("--coverage", type=float, default=0.9, metavar="SHARE", help="of the interval (0.9)")
    add("--keep", type=values.names, default=[], metavar="A,B", help="columns to copy across")
    add("--jobs", default=-1, **flags.JOBS)
    flags.add_file_layout(parser)


def execute(
    model: Path,
    file: Path,
    output: Path | None,
    coverage: float,
    keep: list[str],
    jobs: int,
    **layout: Any,
) -> None:
    from uci_dropout._base.files import replacing, require_output
    from uci_dropout.execution.workers import worker_count
    from uci_dropout.own_data import model_file
    from uci_dropout.own_data.predict import predict_table
    from uci_dropout.tables.reading import PARQUET, SPREADSHEETS
    from uci_dropout.tables.sheet import Layout

    if output:
        if output.suffix.lower() in (*SPREADSHEETS, *PARQUET, ".tsv"):
            raise InputError(f"predict writes CSV, so {output} would be misnamed")
        require_output(output, model, file)
    saved = model_file.load(model)
    frame = predict_table(saved.model, file, Layout(**layout), coverage, keep, worker_count(jobs))
    with replacing(output) if output else nullcontext(sys.stdout) as stream:
        frame.to_csv(stream, index=False, lineterminator="\n")
