"""Timing calls and commands on a machine whose speed wanders."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from uci_dropout._base.torch_settings import single_threaded

CORES = sorted(os.sched_getaffinity(0))
LONG = 5  # seconds, after which a measurement is not repeated
Action = Callable[[], object]
Timer = Callable[[], float]  # one measurement

# A child's own high-water mark: getrusage would report this much larger process's.
RUN_AND_PRINT_PEAK = """
import atexit, runpy
atexit.register(lambda: print(next(line for line in open("/proc/self/status") if "VmHWM" in line)))
runpy.run_module("uci_dropout", run_name="__main__")
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def cells(self) -> list[str]:
        return [f"{self.seconds:.3g}", f"{self.megabytes:.0f}"]


@contextmanager
def on_cores(count: int = len(CORES)) -> Iterator[None]:
    """Threads that start in the block keep its cores, and JAX starts its own on first use."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES[:count])
    try:
        with single_threaded(), threadpool_limits(count):
            yield
    finally:
        os.sched_setaffinity(0, before)


def best(action: Action, repeats: int = 3) -> float:
    first = timeit.timeit(action, number=1)
    return min([first, *timeit.repeat(action, number=1, repeat=(repeats - 1) * (first < LONG))])


def per_step(action: Action, steps: int) -> Timer:
    """In microseconds."""
    return lambda: best(action, 1) / steps * 1e6


def in_turn(timers: Sequence, rounds: int = 6) -> np.ndarray:
    """Each timer's best. They take turns, so that a slow spell of the machine hits them alike."""
    measure = np.vectorize(lambda each: each(), otypes=[float])
    return np.min([measure(timers) for _ in range(rounds)], axis=0)


def process(*words: object, repeats: int = 3, **environment: str) -> Cost:
    """The command, as a new process."""
    arguments = [sys.executable, "-c", RUN_AND_PRINT_PEAK, *map(str, words)]
    costs: list[Cost] = []
    while len(costs) < repeats and not (costs and costs[0].seconds > LONG):
        began = time.perf_counter()
        done = subprocess.run(
            arguments, env=os.environ | environment, capture_output=True, check=True, text=True
        )
        costs.append(Cost(time.perf_counter() - began, int(done.stdout.split()[-2]) / 1e3))
    return min(costs)


def ratio(theirs: float, ours: float) -> str:
    times = theirs / ours
    return f"{times:.{2 if times < 1 else 1 if times < 20 else 0}f}x"


def growth_cells(usual: float, large: float) -> list[str]:
    return [f"{usual:.3g}", f"{large:.3g}", ratio(large, usual)]
