"""Do the estimators' default intervals cover, and what does a default fit cost? Ten minutes."""

import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from common import markdown, origin, write
from sklearn.datasets import load_diabetes, make_friedman1, make_regression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor

ESTIMATORS = (MCDropoutRegressor, DropoutEnsembleRegressor)
NAMES = [kind.__name__ for kind in ESTIMATORS]
Draw = list[np.ndarray]  # x, fresh x, y, fresh y


def diabetes(draws: int) -> Iterator[Draw]:
    for seed in range(draws):
        yield train_test_split(*load_diabetes(return_X_y=True), test_size=0.25, random_state=seed)


def friedman(draws: int, rows: int, features: int = 10, noise: float = 1.0) -> Iterator[Draw]:
    for seed in range(draws):
        x, y = make_friedman1(rows + 2000, features, noise=noise, random_state=seed)
        yield train_test_split(x, y, test_size=2000, shuffle=False)


def coverage() -> str:
    cases: list[tuple[str, int, Callable[[int], Iterator[Draw]]]] = [
        ("diabetes, 331 rows", 20, diabetes),
        *(
            (f"Friedman 1, {rows:,} rows", draws, lambda n, rows=rows: friedman(n, rows))
            for rows, draws in ((300, 20), (1000, 20), (10_000, 2), (100_000, 1))
        ),
    ]
    rows = []
    for name, draws, make in cases:
        cells = []
        for kind in ESTIMATORS:
            inside, errors = [], []
            for x, fresh_x, y, fresh_y in make(draws):
                model = kind().fit(x, y)
                lower, upper = model.predict_interval(fresh_x)
                inside.append(np.mean((lower <= fresh_y) & (fresh_y <= upper)))
                errors.append(root_mean_squared_error(fresh_y, model.predict(fresh_x)))
            cells += [f"{np.mean(inside):.1%}", f"{np.mean(errors):.3g}"]
        rows.append([name, draws, *cells])
    titles = [title for name in NAMES for title in (name, "RMSE")]
    return markdown(["data", "draws", *titles], rows)


def against_mlp() -> str:
    rows = []
    for name, (x, y) in {
        "Friedman 1": make_friedman1(12_000, 20, noise=1, random_state=0),
        "linear": make_regression(12_000, 20, noise=30, random_state=0),
    }.items():
        x, fresh_x, y, fresh_y = train_test_split(scale(x), y, test_size=2000, shuffle=False)
        for target, unit in (("as it is", 1), ("standardised", y.std())):
            cells = []
            for model in (MLPRegressor(random_state=0), *(kind() for kind in ESTIMATORS)):
                began = time.perf_counter()
                model.fit(x, y / unit)
                seconds = time.perf_counter() - began
                error = root_mean_squared_error(fresh_y, unit * model.predict(fresh_x))
                cells.append(f"{seconds:.2f} s, {error:.4g}")
            rows.append([name, target, *cells])
    return markdown(["data", "target", "MLPRegressor", *NAMES], rows)


def measured(action: Callable[[], object]) -> tuple[str, str]:
    began = time.perf_counter()
    action()
    seconds = time.perf_counter() - began
    tracemalloc.start()  # in a second run, since tracing slows it
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.1f}", f"{peak / 1e6:.0f}"


def growth() -> str:
    x, y = make_friedman1(1_000_000, 90, noise=1, random_state=0)
    model = MCDropoutRegressor()
    actions = {f"fit, {n:,} x 90": partial(model.fit, x[:n], y[:n]) for n in (50_000, 500_000)}
    actions["predict with deviations, 1,000,000 x 90"] = partial(model.predict, x, return_std=True)
    actions["predict_interval, 1,000,000 x 90"] = partial(model.predict_interval, x)
    rows = [[name, *measured(action)] for name, action in actions.items()]
    return markdown(["MCDropoutRegressor", "seconds", "peak MB beyond the data"], rows)


def main() -> None:
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    write(
        "own_data.md",
        "# The estimators with default settings",
        origin(),
        "## The share of fresh rows inside the 90% interval",
        "Friedman 1 has noise of deviation 1.",
        coverage(),
        "## Seconds to fit 10,000 x 20, and RMSE on fresh rows",
        against_mlp(),
        "## Large inputs",
        growth(),
    )


if __name__ == "__main__":
    main()
