"""The command line. Each command's file parses, calls and prints.

Those files import the rest of the package inside `execute`, so that --help answers at once.
"""

import argparse
import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from uci_dropout import __version__
from uci_dropout.cli import (
    compare,
    datasets,
    fit,
    leaderboard,
    methods,
    plot,
    predict,
    report,
    run,
    table,
    values,
)
from uci_dropout.errors import InputError

COMMANDS = {
    "run": run,
    "table": table,
    "leaderboard": leaderboard,
    "report": report,
    "compare": compare,
    "plot": plot,
    "fit": fit,
    "predict": predict,
    "datasets": datasets,
    "methods": methods,
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-[\d.]|-inf")  # so -5,5 is a value, not a flag

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="uci-dropout",
        description="The MC-dropout regression benchmark. With no command, flags go to run.",
        epilog="example: uci-dropout --dir boston --epochx 10 --hidden 1",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="command", required=True)
    for name, module in COMMANDS.items():
        summary = module.__doc__
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.configure(own)
    return parser


def _parse(words: Sequence[str]) -> dict[str, Any]:
    parser = build_parser()
    known, others = parser.parse_known_args(words)
    options = vars(known)
    if not options.pop("takes_options", False) and others:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        unknown = values.option_flags(others)
    except argparse.ArgumentError as error:
        parser.error(str(error))
    for name in unknown.keys() & options.get("options", {}).keys():
        parser.error(f"{name} is given twice")
    return options | ({"options": options.get("options", {}) | unknown} if unknown else {})


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if words[0].startswith("-") and words[0] not in ("-h", "--help", "--version"):
        words.insert(0, "run")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale
    atexit.register(gc.freeze)  # or Python's last collection takes up to half a second
    try:
        options = _parse(words)
        from uci_dropout.execution.progress import messages

        with messages():
            COMMANDS[options.pop("command")].execute(**options)
    except BrokenPipeError:
        # Or the flush at exit fails too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        resumes = " Finished splits are stored, and the same command resumes."
        print(
            "\nStopped." + resumes * (words[0] in ("run", "table", "leaderboard")), file=sys.stderr
        )
        return 130
    return 0
