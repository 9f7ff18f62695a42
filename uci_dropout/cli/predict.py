"""Predict a table's rows with a saved model: mean, std, lower and upper."""

import argparse
import sys
from pathlib import Path
from typing import Any

from uci_dropout.cli import flags, values
from uci_dropout.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a file that fit wrote")
    parser.add_argument(
        "file", type=Path, help="the rows, with the columns that the model was fitted on"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="a CSV file (standard output)")
    parser.add_argument(
        "--coverage", type=float, default=0.9, metavar="SHARE", help="of the interval (0.9)"
    )
    parser.add_argument(
        "--keep", type=values.names, default=[], metavar="A,B", help="columns to copy to the output"
    )
    parser.add_argument(
        "--jobs", type=int, default=-1, metavar="N", help="CPU workers (one for each core)"
    )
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
    from uci_dropout import parallel
    from uci_dropout.datasets.tables import Layout
    from uci_dropout.files import replacing, require_output
    from uci_dropout.own_data import model_file
    from uci_dropout.own_data.predict import predict_table

    if output:
        if output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
            raise InputError(f"predict writes CSV, so {output} would be misnamed")
        require_output(output, model, file)
    frame = predict_table(
        model_file.load(model), file, Layout(**layout), coverage, keep, parallel.count(jobs)
    )
    if output is None:
        frame.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    with replacing(output) as stream:
        frame.to_csv(stream, index=False, lineterminator="\n")
