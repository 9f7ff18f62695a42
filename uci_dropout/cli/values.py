"""Parsers of flags' values."""

import argparse
import ast
import re
from typing import Any

from uci_dropout.errors import require_choice


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a comma list of numbers") from None


def split_numbers(text: str) -> list[int]:
    splits: list[int] = []
    for part in names(text):
        match = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list of splits such as 0-4,7")
        splits += range(int(match[1]), int(match[2] or match[1]) + 1)
    return splits


def metric_names(text: str) -> list[str]:
    from uci_dropout.distributions.metrics import LABELS

    if text == "all":
        return list(LABELS)
    return [require_choice("metric", name, LABELS) for name in names(text)]


class OptionPairs(argparse.Action):
    """Gathers each `key=a,b` into {key: [a, b]}."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        text: Any,
        flag: str | None = None,
    ) -> None:
        options = dict(getattr(namespace, self.dest, None) or {})
        key, _, values = (part.strip() for part in text.partition("="))
        if key in options:
            parser.error(f"{flag} {key} is given twice; list its values after one =")
        try:
            listed = ast.parse(f"[{values}]", mode="eval").body
            options[key] = [_literal(node) for node in getattr(listed, "elts", [])]
        except (SyntaxError, ValueError, TypeError):
            options[key] = []
        if not (key.isidentifier() and options[key]):
            parser.error(f"{flag} {text!r} is not like eta=0.1, eta=0.1,0.2 or betas=[0.9,0.999]")
        setattr(namespace, self.dest, options)


def _literal(node: ast.expr) -> object:
    """A Python literal, where a list means a tuple and a bare word needs no quotes."""
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_literal, node.elts))
    if isinstance(node, ast.Name):
        return {"true": True, "false": False, "none": None}.get(node.id, node.id)
    return ast.literal_eval(node)
