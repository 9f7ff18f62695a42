"""Each method, the gap splits and the leaderboard, at a usual size and at ten times that."""

from functools import partial

from common import markdown, synthetic_table

from timings.clock import best, growth_cells, process
from timings.commands import in_scratch
from uci_dropout import benchmark, load_dataset
from uci_dropout.methods.registry import METHODS

ROWS, FEATURES = 500, 8
QUICK = "--method", "dropout,pbp,swag", "--epochx", 1


def _row(name: str, usual: float, large: float) -> list[str]:
    return [name, *growth_cells(usual, large)]


def contests() -> list[str]:
    """Methods, gap splits and the leaderboard at ten times the size, on all cores"""
    rows, sizes = [], (ROWS, 10 * ROWS)
    with in_scratch():
        for size in (*sizes, 100 * ROWS, 1000 * ROWS):
            synthetic_table(size, FEATURES).to_csv(f"rows{size}.csv", index=False)
        run = partial(benchmark, target="y", splits=[0], device="cpu", fresh=True, verbose=False)
        for method in METHODS:
            calls = [partial(run, f"rows{size}.csv", method=method) for size in sizes]
            calls[0]()  # it may compile
            rows.append(
                _row(f"{method}: a split of {ROWS} rows", best(calls[0], 1), best(calls[1], 1))
            )
        load = partial(load_dataset, target="y", split_family="gap")
        times = (best(partial(load, f"rows{100 * size}.csv")) for size in sizes)
        rows.append(_row(f"load_dataset with gap splits: {100 * ROWS:,} rows", *times))
        board = "leaderboard", "--dir", f"rows{ROWS}.csv", "--target", "y", *QUICK, "--splits"
        for name, more in (
            ("training", ["--fresh"]),
            ("all stored", []),
            ("with plots", ["--plots", "."]),
        ):
            times = (
                process(*board, splits, *more, repeats=2).seconds for splits in ("0-1", "0-19")
            )
            rows.append(_row(f"the leaderboard command, {name}: 3 methods, 2 splits", *times))
    return [markdown(["work, and what grows", "seconds", "at ten times", "growth"], rows)]
