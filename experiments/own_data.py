"""What does a default fit cost? Three minutes."""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial

from common import markdown, origin, write
from sklearn.datasets import make_friedman1, make_regression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor

ESTIMATORS = (MCDropoutRegressor, DropoutEnsembleRegressor)
NAMES = [kind.__name__ for kind in ESTIMATORS]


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
        "## Seconds to fit 10,000 x 20, and RMSE on fresh rows",
        against_mlp(),
        "## Large inputs",
        growth(),
    )


if __name__ == "__main__":
    main()
