"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uci_dropout.cli.values import OptionPairs, names, numbers, split_numbers

FORMATS = ("text", "markdown", "latex", "csv", "json")
METRICS = "all, or from rmse, ll, mae, crps, coverage50/90/95, width50/90/95 and calibration"
JOBS: dict[str, Any] = {"type": int, "metavar": "N", "help": "CPU workers (one for each core)"}


def _group(parser: argparse.ArgumentParser, title: str) -> Callable[..., object]:
    """A flag that is left out is left out of the options too, so that defaults exist once."""
    return parser.add_argument_group(title, argument_default=argparse.SUPPRESS).add_argument


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data-dir", metavar="FOLDER", help="an offline copy of UCI_Datasets ($UCI_DROPOUT_DATA)")


def add_out(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default="runs", metavar="FOLDER", help="where runs are stored (runs)")


def add_stored(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dir", "-d", dest="datasets", type=names, metavar="A,B", help="only these datasets")
    add_out(parser)


def add_layout(parser: argparse.ArgumentParser, *more_formats: str) -> None:
    add = parser.add_argument
    add("--format", dest="format_", choices=(*FORMATS, *more_formats), default="text")
    add("--metrics", default="rmse,ll", metavar="A,B", help=f"{METRICS} (%(default)s)")


def add_file_layout(parser: argparse.ArgumentParser) -> Callable[..., object]:
    add = _group(parser, "your own table")
    add("--sep", metavar="CHAR", help="between cells: a character, tab or space (the header's)")
    add("--decimal", metavar="CHAR", help="the decimal mark (.)")
    add("--skip-rows", type=int, metavar="N", help="lines above the header (0)")
    add("--encoding", metavar="NAME", help="of a text file (utf-8)")
    return add


def add_table(parser: argparse.ArgumentParser, target_required: bool = False) -> None:
    add = add_file_layout(parser)
    add("--target", required=target_required, metavar="COLUMN", help="the column to predict")
    add("--ignore", type=names, metavar="A,B", help="columns to leave out")
    add("--categorical", type=names, metavar="A,B", help="columns whose numbers are only labels")


def add_benchmark(parser: argparse.ArgumentParser) -> None:
    add_data_dir(parser)
    add_out(parser)
    add_table(parser)

    add = _group(parser, "protocol")
    add("--epochx", "-e", type=int, metavar="N", help="multiplies the dataset's base epochs (100)")
    add("--hidden", "-nh", type=int, metavar="N", help="hidden layers (1)")
    add("--units", type=int, metavar="N", help="units in each hidden layer (50; protein 100)")
    add("--activation", metavar="NAME", help="relu (default), silu or step")
    add("--dropout", type=numbers, metavar="A,B", help="replaces the grid's rates")
    add("--tau", type=numbers, metavar="A,B", help="replaces the grid's noise precisions")
    add("--trials", type=int, metavar="N", help="of the bayesopt search (12)")
    add("--lengthscale", type=float, metavar="L", help="the prior's, in the L2 penalty (0.01)")
    add("--batch-size", type=int, metavar="N", help="(128)")
    add("--samples", type=int, metavar="N", help="dropout passes for each prediction (10000)")
    add("--seed", type=int, metavar="N", help="(0)")

    add = _group(parser, "optimizer")
    add(
        "--optimizer",
        metavar="NAME",
        help="adam (default), adamw, sgd, rmsprop, adagrad, adams, adamucb, adamcb, swarm, "
        "module:Class or file.py:Class",
    )
    add(
        "--optimizer-arg",
        dest="optimizer_args",
        action=OptionPairs,
        metavar="KEY=A,B",
        help="an option; several values join the search, and brackets make one: betas=[0.9,0.999]",
    )
    add("--lr", type=numbers, metavar="A,B", help="learning rates to search (the optimizer's own)")
    add("--schedule", metavar="NAME", help="step, exponential, cosine or one-cycle (constant)")
    add("--warmup", type=float, metavar="SHARE", help="of the steps, over which the rate rises (0)")
    add("--layer-lr-scale", type=numbers, metavar="A,B", help="a multiplier for each layer in turn")

    add = _group(parser, "execution")
    add("--name", help="of the experiment (made from the settings)")
    add("--splits", type=split_numbers, metavar="0-4,7", help="only these splits")
    add("--jobs", **JOBS)
    add("--engine", metavar="NAME", help="auto (default), fused or torch")
    add("--device", metavar="NAME", help="auto (default), cpu, cuda, or GPUs such as cuda:0,cuda:1")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786")
    add("--fresh", action="store_true", help="train again even where a split is stored")
