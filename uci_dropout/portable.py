"""Maths that is written once and runs as Python, torch, numba and Triton.

A portable function uses arithmetic, tuples, the functions below, and other portable functions.
Called as it stands, it works on floats and tensors. `translate` hands it to a compiler.
"""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

Value = Any  # a float, an array, a tensor, or a compiler's vector
Function = Callable[..., Any]


def sqrt(x: Value) -> Value:
    """The square root of `x`."""
    return x**0.5


def maximum(x: Value, y: Value) -> Value:
    """The larger of `x` and `y`, element by element."""
    if hasattr(x, "clamp"):
        return x.clamp(min=y)
    return np.maximum(x, y) if isinstance(x, np.ndarray) else max(x, y)


def absolute(x: Value) -> Value:
    """The size of `x`."""
    return abs(x)


def translate(
    function: Function, compile_: Callable[[Function], Any], natives: Mapping[Function, Any]
) -> Any:
    """Compile a copy of `function` and of each function it calls, with `natives` swapped in."""
    if function in natives:
        return natives[function]
    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(scope.get(name), FunctionType):
            scope[name] = translate(scope[name], compile_, natives)
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    return compile_(copy)
