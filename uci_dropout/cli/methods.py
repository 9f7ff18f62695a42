"""List the methods, each with its paper, options and defaults."""

import argparse
import textwrap

from uci_dropout.methods.options import Option, options_of, values_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these methods")


def execute(names: list[str]) -> None:
    from uci_dropout.methods.registry import METHODS, method_class

    for name, kind in [(name, method_class(name)) for name in names or METHODS]:
        print(f"{name}: {kind.title}", *filter(None, [kind.paper]), sep="\n  ")
        for key, option in options_of(kind).items():
            label = f"    {key:<16}"
            text = describe(option)
            print(
                textwrap.fill(text, 100, initial_indent=label, subsequent_indent=" " * len(label))
            )
        print()
    print("Give an option as --set KEY=A,B or as --KEY A,B. Several values join the inner search.")


def describe(option: Option) -> str:
    if option.default is None:
        return option.help
    return f"{option.help} ({', '.join(map(str, values_of(option.default)))})"
