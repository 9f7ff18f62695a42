"""This code beside an earlier release, whose checkout UCI_DROPOUT_EARLIER names."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import RESULTS, markdown
from scipy.stats import gmean

from timings.clock import in_turn, process, ratio
from timings.commands import HEADLINE, flags, in_scratch
from uci_dropout.datasets.catalogue import CATALOGUE

COMMANDS = {
    "the headline": HEADLINE,
    "the grid, on a split of all but protein": {
        "dir": ",".join(name for name in CATALOGUE if name != "protein"),
        "splits": [0],
    },
    "one fit of boston, with 1,000,000 passes": {
        **HEADLINE,
        **{"splits": [0], "search": "paper", "samples": 10**6},
    },
}
# Only public names, which both releases have. What is not training cancels in the difference.
TRAINING_SECONDS = """
import sys, timeit
from uci_dropout import benchmark

def seconds(name, epochx):
    flags = dict(search="paper", samples=10, splits=[0], jobs=1, device="cpu", fresh=True)
    run = lambda: benchmark(name, epochx=epochx, verbose=False, **flags)
    return min(timeit.repeat(run, number=1, repeat=3))

for name, epochx in zip(sys.argv[1::2], map(int, sys.argv[2::2])):
    print(seconds(name, 1 + epochx) - seconds(name, 1))
"""


def _training_seconds(where: dict[str, str]) -> np.ndarray:
    """Of about 80,000 steps on each of the nine."""
    lengths = [(name, round(250_000 / entry.shape[0])) for name, entry in CATALOGUE.items()]
    words = [sys.executable, "-c", TRAINING_SECONDS, *map(str, sum(lengths, ()))]
    done = subprocess.run(words, env=os.environ | where, capture_output=True, check=True)
    return np.array(done.stdout.split(), float)


def earlier() -> list[str]:
    """Beside version 0.1.1, on all cores"""
    with in_scratch():
        both = [
            {"PYTHONPATH": checkout, "NUMBA_CACHE_DIR": str(Path(f"numba{number}").resolve())}
            for number, checkout in enumerate(
                (os.environ["UCI_DROPOUT_EARLIER"], str(RESULTS.parent))
            )
        ]

        def first_run(where: dict[str, str]) -> float:
            with tempfile.TemporaryDirectory() as empty:
                return process(
                    *flags(HEADLINE), repeats=1, **where | {"NUMBA_CACHE_DIR": empty}
                ).seconds

        old, new = in_turn([partial(first_run, where) for where in both], 2)
        rows = [["the headline, compiling", f"{old:.3g}", "", f"{new:.3g}", "", f"{new / old:.2f}"]]
        then, now = map(_training_seconds, both)  # which also fills the caches
        for name, options in COMMANDS.items():
            old, new = (process(*flags(options), **where) for where in both)
            rows.append([name, *old.cells(), *new.cells(), f"{new.seconds / old.seconds:.2f}"])
    return [
        markdown(["command", "0.1.1, s", "peak MB", "now, s", "peak MB", "now / then"], rows),
        f"On one core, training on the nine is {ratio(gmean(then), gmean(now))} as fast as in "
        f"0.1.1 (a geometric mean; from {min(then / now):.1f}x to {max(then / now):.1f}x).",
    ]
