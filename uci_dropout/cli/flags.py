"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from uci_dropout.cli.values import OptionPairs, names, numbers, split_numbers

FORMATS = ("text", "markdown", "latex", "csv", "json")


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        metavar="FOLDER",
        help="an offline copy of UCI_Datasets (or set UCI_DROPOUT_DATA)",
    )


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("runs"),
        metavar="FOLDER",
        help="where runs are stored (runs)",
    )


def add_stored(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    parser.add_argument(
        "--dir", "-d", dest="datasets", type=names, metavar="A,B", help="only these datasets"
    )


def add_layout(parser: argparse.ArgumentParser, *more_formats: str) -> None:
    parser.add_argument(
        "--format", dest="format_", choices=(*FORMATS, *more_formats), default="text"
    )
    parser.add_argument(
        "--metrics",
        default="rmse,ll",
        metavar="A,B",
        help=(
            "all, or from rmse, ll, mae, crps, coverage50/90/95, "
            "width50/90/95, calibration (rmse,ll)"
        ),
    )


def add_file_layout(parser: argparse.ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group(
        "your own table", argument_default=argparse.SUPPRESS
    ).add_argument
    add(
        "--sep", metavar="CHAR", help="between cells: one character, tab or space (from the header)"
    )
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
    """A flag that is left out is left out of the options too, so that defaults exist once."""
    add_data_dir(parser)
    add_out(parser)
    add_table(parser)

    add = parser.add_argument_group("protocol", argument_default=argparse.SUPPRESS).add_argument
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

    add = parser.add_argument_group("optimizer", argument_default=argparse.SUPPRESS).add_argument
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
    add(
        "--lr",
        type=numbers,
        metavar="A,B",
        help="learning rates; several join the search (the optimizer's own)",
    )
    add(
        "--schedule",
        metavar="NAME",
        help="constant (default), step, exponential, cosine or one-cycle",
    )
    add(
        "--warmup",
        type=float,
        metavar="SHARE",
        help="the share of steps over which the rate rises (0)",
    )
    add(
        "--layer-lr-scale",
        type=numbers,
        metavar="A,B",
        help="a multiplier for each layer, first to last",
    )

    add = parser.add_argument_group("execution", argument_default=argparse.SUPPRESS).add_argument
    add("--name", help="of the experiment (made from the settings)")
    add("--splits", type=split_numbers, metavar="0-4,7", help="only these splits")
    add("--jobs", type=int, metavar="N", help="CPU workers (one for each core)")
    add("--engine", metavar="NAME", help="auto (default), fused or torch")
    add("--device", metavar="NAME", help="auto (default), cpu, cuda, or GPUs such as cuda:0,cuda:1")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786")
    add("--fresh", action="store_true", help="train again even where a split is stored")
