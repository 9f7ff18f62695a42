"""How this engine's functions are compiled and cached, and for which processor."""

import gc
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

from uci_dropout._base import digests, source
from uci_dropout.portable import Function

log = logging.getLogger(__name__)

_TARGET = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = _TARGET[2].split(",")
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
HAS_MASK_REGISTERS = LANES == 16
REGISTERS = 32 if LANES == 16 or "+neon" in _FEATURES else 16

# A named tuple's, as a plain tuple. numba takes 3 µs longer to dispatch on the named one.
Fields = tuple[Any, ...]

# Kernels never allocate, so they can do without reference counts and their atomic updates.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_VERSION = digests.of_bytes(
    part.encode() for part in (source.digest("engines.cpu.engine"), repr(_TARGET))
)


def kernel(function: Function, variant: str = "", **constants: object) -> Any:
    """Compile an entry point that releases the GIL, with `constants` among its globals.

    numba's disk cache only notices edits to the entry point's own file. It files code under the
    function's name, so the name carries a digest of everything else. That includes the processor,
    since two kinds that share a cache could otherwise give their entries the same file.
    """
    scope = {**function.__globals__, **constants} if constants else function.__globals__
    copy = FunctionType(function.__code__, scope)
    copy.__qualname__ = f"{function.__name__}_{_VERSION}{variant}"
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(copy)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles
        compiled._cache = _ForgivingCache(copy)
    compiled.compile = partial(_in_a_large_frame, compiled.compile)
    return compiled


def _in_a_large_frame(function: Function, argument: Any) -> Any:
    """CPython keeps frames in chunks of 16 KB, and unmaps each one as soon as it is left.

    numba's recursion would cross their ends 100,000 times. This frame's chunk has room for it all.
    """
    return function(argument)


_in_a_large_frame.__code__ = _in_a_large_frame.__code__.replace(co_stacksize=2**16)


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so one that is damaged or full must not stop a run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a cut pickle can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


@contextmanager
def compiling() -> Iterator[None]:
    """Say so if numba compiles, and hold Ctrl-C back until it is between two of its passes.

    Raised inside one of LLVM's callbacks, it would be printed and then ignored.
    """
    watcher = _Watcher()
    with ExitStack() as stack:
        stack.enter_context(numba.core.event.install_listener("numba:run_pass", watcher))
        is_main = threading.current_thread() is threading.main_thread()
        if is_main:  # collecting garbage among numba's many objects would add half a second
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(30_000, 100, 100)
        if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, watcher.interrupt)
            stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
        yield
    watcher.stop_if_interrupted()


class _Watcher(numba.core.event.Listener):
    has_announced = False  # in this process, which may compile several kernels
    is_interrupted = False

    def interrupt(self, *details: object) -> None:
        self.is_interrupted = True

    def stop_if_interrupted(self) -> None:
        if self.is_interrupted:
            raise KeyboardInterrupt

    def on_start(self, event: object) -> None:
        if not self.has_announced:
            log.info("Compiling kernels for this processor. Later runs reuse them.")
        _Watcher.has_announced = True
        self.stop_if_interrupted()

    def on_end(self, event: object) -> None:
        pass
