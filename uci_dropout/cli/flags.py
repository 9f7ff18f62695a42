"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uci_dropout.cli.methods import describe
from uci_dropout.cli.values import OptionPairs, names, option_values, split_numbers
from uci_dropout.methods.options import NetworkOptions, SearchOptions, TrainingOptions, options_of

FORMATS = ("text", "markdown", "latex", "csv", "json")
METRICS = "all, or from rmse, ll, nll, mae, crps, coverage50/90/95, width50/90/95 and calibration"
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
    add("--decimal", metavar="CHAR", help="the decimal mark, where the cells leave it open")
    add("--date-order", metavar="dmy|mdy|ymd", help="where the dates leave it open")
    add("--skip-rows", type=int, metavar="N", help="lines above the header (it is looked for)")
    add("--encoding", metavar="NAME", help="of a text file (utf-8)")
    add("--sheet", metavar="NAME", help="or its number from 1 (the first that has the columns)")
    return add


def add_table(parser: argparse.ArgumentParser, target_required: bool = False) -> None:
    add = add_file_layout(parser)
    add("--target", required=target_required, metavar="COLUMN", help="the column to predict")
    add("--ignore", type=names, metavar="A,B", help="columns to leave out")
    add("--categorical", type=names, metavar="A,B", help="columns whose numbers are only labels")


def add_benchmark(parser: argparse.ArgumentParser, *own: str) -> None:
    """But for the options that the command has its `own` flags for."""
    parser.set_defaults(takes_options=True)
    add_data_dir(parser)
    add_out(parser)
    family = "standard (default), or gap: the middle third of each feature in turn"
    parser.add_argument("--split-family", default=argparse.SUPPRESS, metavar="NAME", help=family)
    add_table(parser)

    add = _group(parser, "the method's options")
    add(
        "--set",
        dest="options",
        action=OptionPairs,
        metavar="KEY=A,B",
        help="any option that `methods` lists; several values join the inner search. Each is also "
        "a flag, as in --dropout 0.01,0.05 --tau 0.1 --samples 1000 --lengthscale 0.01",
    )
    add("--seed", type=option_values, metavar="A,B", help="several are pooled (0)")
    for shared in (SearchOptions, NetworkOptions, TrainingOptions):
        add = _group(parser, str(shared.__doc__))
        for name, option in options_of(shared).items():
            how = {"action": OptionPairs} if name == "optimizer_args" else {"type": option_values}
            if name not in own:
                flags = *option.flags, f"--{name.replace('_', '-')}"
                text = describe(option).replace("%", "%%")
                add(*flags, dest=name, metavar="VALUE", help=text, **how)

    add = _group(parser, "execution")
    add("--name", help="of the experiment (made from the settings)")
    add("--splits", type=split_numbers, metavar="0-4,7", help="only these splits")
    add("--jobs", **JOBS)
    add("--engine", metavar="NAME", help="auto (default), fused or torch")
    add("--device", metavar="NAME", help="auto (default), cpu, cuda, or GPUs such as cuda:0,cuda:1")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786")
    add("--track", action="store_true", help="store scores at 20 points of training")
    add("--save-models", action="store_true", help="keep each split's model")
    add("--fresh", action="store_true", help="train again even where a split is stored")
