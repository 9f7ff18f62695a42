"""Parsers of flags' values."""

import argparse
import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from uci_dropout.errors import InputError, require_choice


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def option_values(text: str) -> list[Any]:
    """A comma list. Brackets make one value of several numbers, and words need no quotes."""
    if re.search(r"\.py:\w+$", text):  # a path may hold any character
        return [text]
    if not re.search(r"""[][()'"]""", text):
        return [_word(word) for word in names(text)]
    try:
        listed = ast.parse(f"[{text}]", mode="eval").body
        return [_literal(node) for node in getattr(listed, "elts", [])]
    except (SyntaxError, ValueError, TypeError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a comma list of values") from None


def _word(word: str) -> object:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return {"true": True, "false": False, "none": None}.get(word.lower(), word)


def option_flags(words: Sequence[str]) -> dict[str, list[Any]]:
    """Flags that no parser knew, as options of the method: --weight-decay 0.1,1."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for flag in {word.partition("=")[0] for word in words if re.match(r"--\w", word)}:
        parser.add_argument(flag, type=option_values)
    options, others = parser.parse_known_args(words)
    if others:
        raise argparse.ArgumentError(None, f"unrecognized arguments: {' '.join(others)}")
    return vars(options)


def bounds(text: str) -> object:
    """auto, none, or two limits, of which one may be left out."""
    ends = [_word(word or "none") for word in names(text)]
    return ends[0] if len(ends) == 1 else tuple(ends)


def split_numbers(text: str) -> list[int]:
    splits: list[int] = []
    for part in names(text):
        match = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list of splits such as 0-4,7")
        splits += range(int(match[1]), int(match[2] or match[1]) + 1)
    return splits


def metric_names(text: str) -> list[str]:
    from uci_dropout.distributions.metrics import METRICS

    if text == "all":
        return list(METRICS)
    return [require_choice("metric", name, METRICS) for name in names(text)]


def target_scores(given: Mapping[str, Sequence[Any]]) -> dict[str, float]:
    from uci_dropout.distributions.metrics import TRACKED

    for metric, scores in given.items():
        require_choice("tracked metric", metric, TRACKED)
        if len(scores) != 1 or type(scores[0]) not in (int, float):
            raise InputError(f"--reach {metric} takes one number")
    return {metric: float(score) for metric, (score,) in given.items()}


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
        key = key.replace("-", "_")
        if key in options:
            parser.error(f"{flag} {key} is given twice; list its values after one =")
        try:
            options[key] = option_values(values) if values else []
        except argparse.ArgumentTypeError:
            options[key] = []
        if not (key.isidentifier() and options[key]):
            parser.error(f"{flag} {text!r} is not like eta=0.1, eta=0.1,0.2 or betas=[0.9,0.999]")
        setattr(namespace, self.dest, options)


def _literal(node: ast.expr) -> object:
    """A Python literal, where a list means a tuple and a bare word needs no quotes."""
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_literal, node.elts))
    if isinstance(node, ast.Name):
        return _word(node.id)
    return ast.literal_eval(node)
