"""Portable functions as Triton functions."""

from functools import cache
from typing import Any

import triton
import triton.language as tl

from uci_dropout import portable
from uci_dropout.portable import Function


@triton.jit
def _sqrt(x: tl.tensor) -> tl.tensor:
    return tl.sqrt(x)


@triton.jit
def _maximum(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return tl.maximum(x, y)


@triton.jit
def _absolute(x: tl.tensor) -> tl.tensor:
    return tl.abs(x)


def _compile(function: Function) -> Any:
    # The scope is a copy. Triton looks up annotations in it, and its interpreter the language.
    tuples = dict.fromkeys(["Values", "Scalars", "Updated"], tl.tuple)
    function.__globals__.update(tuples, tl=tl, Value=tl.tensor)
    return triton.jit(function)


@cache
def to_triton(function: Function) -> Any:
    natives: dict[Any, Any] = {
        portable.sqrt: _sqrt,
        portable.maximum: _maximum,
        portable.absolute: _absolute,
    }
    return portable.translate(function, _compile, natives)
