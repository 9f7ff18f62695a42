"""This code beside an earlier release, whose checkout UCI_DROPOUT_EARLIER names."""

import os
from pathlib import Path

from common import RESULTS, markdown

from timings.clock import process
from timings.commands import HEADLINE, flags, in_scratch


def earlier() -> list[str]:
    """Beside version 0.1.1, on all cores"""
    checkouts = os.environ["UCI_DROPOUT_EARLIER"], str(RESULTS.parent)
    times: dict[str, list[float]] = {}
    with in_scratch():
        for number, checkout in enumerate(checkouts):
            where = {
                "PYTHONPATH": checkout,
                "NUMBA_CACHE_DIR": str(Path(f"numba{number}").resolve()),
            }
            first = process(*flags(HEADLINE), repeats=1, **where).seconds
            times.setdefault("the headline, compiling", []).append(first)
            times.setdefault("the headline", []).append(process(*flags(HEADLINE), **where).seconds)
            grid = process(
                *flags({"dir": "boston,concrete,wine,power", "splits": [0]}), repeats=1, **where
            )
            times.setdefault("the grid on a split of boston, concrete, wine, power", []).append(
                grid.seconds
            )
    rows = [
        [name, f"{old:.3g}", f"{new:.3g}", f"{new / old:.2f}"] for name, (old, new) in times.items()
    ]
    return [markdown(["command", "0.1.1, s", "now, s", "now / then"], rows)]
