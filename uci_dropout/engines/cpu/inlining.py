"""Functions that exist only inside kernels.

numba would optimise each one and make machine code of it, and then again within each caller, which
is most of the wait on a first run. These stay plain LLVM code until they are part of a kernel.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numba
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from uci_dropout.portable import Function

_SUMMING: set[Function] = set()


def inline(function: Function) -> Function:
    """Let kernels call `function`, as part of their own code."""
    _register(function, lambda arguments: function)
    return function


def summing(function: Function) -> Function:
    """`inline` for a function whose sums may be taken in any order, and so in vectors."""
    _SUMMING.add(function)
    return inline(function)


def by_class(functions: Mapping[type, Function]) -> Function:
    """One of `functions`, chosen when a kernel is compiled, by its first argument's class."""

    def chosen(*arguments: Any) -> Any:
        raise TypeError("this works inside a kernel")

    _register(chosen, lambda arguments: functions[arguments[0].instance_class])
    return chosen


def view(function: Function) -> Any:
    """`inline` for a function that returns part of an array, which needs numba's own inlining."""
    return numba.njit(inline="always")(function)


def _register(name: Function, definition: Callable[[tuple[Any, ...]], Function]) -> None:
    class Typing(AbstractTemplate):
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return _lowered(definition(arguments), arguments).signature

    infer_global(name, types.Function(Typing))

    @lower_builtin(name, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lowered = _lowered(definition(signature.args), signature.args)
        context.add_linking_libs([lowered.library])
        return context.call_internal(builder, lowered.fndesc, signature, values)


@cache
def _lowered(function: Function, arguments: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.nrt, flags.error_model = False, "numpy"
    flags.fastmath = {"reassoc"} if function in _SUMMING else False
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Unoptimised(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)


class _Unoptimised(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
