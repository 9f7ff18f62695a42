"""An experiment's default name: its method, then whatever differs from the defaults."""

import re
from collections.abc import Sequence
from typing import Any

from uci_dropout._usercode.loading import plain, short_name
from uci_dropout.methods.method import Method
from uci_dropout.methods.options import (
    SearchOptions,
    Several,
    TrainingOptions,
    options_of,
)

SPEAK_FOR_THEMSELVES = ("search", "schedule", "optimizer_args", "parameters")
FIRST = ("optimizer", "epochx", "hidden", "units", "activation", "batch_size")


def default_name(method: Method, seeds: Sequence[int]) -> str:
    """Such as grid-adams-epochx10."""
    options = options_of(method)
    last = [*options_of(SearchOptions), *options_of(TrainingOptions)]
    order = dict.fromkeys([*FIRST, *(name for name in options if name not in last), *last])
    parts = [method.label]
    for name in filter(options.__contains__, order):
        value = getattr(method, name)
        is_plain = isinstance(value, str | int | float | Several | None)  # an array has no plain ==
        if not (is_plain and value in (options[name].default, method.label)):
            parts.append(_part(name, value))
    if own := getattr(method, "parameters", None):
        parts.append(_part("parameters", {name: plain(values) for name, values in own.items()}))
    parts += [_part("seed", list(seeds))] if any(seeds) else []
    return "-".join(re.sub(r"[^\w.-]+", "_", re.sub(r"[][(){}':]", "", part)) for part in parts)


def _part(name: str, value: Any) -> str:
    if name == "optimizer":
        return short_name(value)
    shown = list(value.values) if isinstance(value, Several) else value
    return f"{'' if name in SPEAK_FOR_THEMSELVES else name}{shown}"
