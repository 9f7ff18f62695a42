"""Both estimators beside untuned boosted trees on real tables. About two minutes."""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import tree_peers
from common import markdown, origin, write
from real_tables import HARD, SET_ASIDE, Source
from scipy.stats import gmean

from uci_dropout import DropoutEnsembleRegressor, MCDropoutRegressor

Predict = Callable[[pd.DataFrame, np.ndarray, pd.DataFrame], tree_peers.Intervals]
MEASURES = ["rmse", "interval", "coverage", "seconds"]


def ours(kind: type, x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> tree_peers.Intervals:
    model = kind(n_jobs=1).fit(x, y)
    return model.predict(new), *model.predict_interval(new, coverage=0.9)


MODELS: dict[str, Predict] = {
    "ensemble": partial(ours, DropoutEnsembleRegressor),
    "dropout": partial(ours, MCDropoutRegressor),
    "CatBoost": tree_peers.catboost,
    "LightGBM": tree_peers.lightgbm,
}


def measure(predict: Predict, tables: dict[str, Source], tested_rows: int = 1) -> pd.DataFrame:
    """A row for each table, of means over its draws."""
    rows = []
    for name, source in tables.items():
        for x, new, y, truth in source.draws(tested_rows):
            began = time.process_time()
            means, lower, upper = predict(x, y, new)
            seconds = time.process_time() - began
            misses = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
            rmse, interval = (
                np.mean((means - truth) ** 2) ** 0.5,
                np.mean(upper - lower + 20 * misses),
            )
            rows.append([name, rmse, interval, np.mean(misses == 0), seconds])
    return pd.DataFrame(rows, columns=["table", *MEASURES]).groupby("table", sort=False).mean()


def comparison(tables: dict[str, Source], tested_rows: int) -> str:
    found = {name: measure(predict, tables, tested_rows) for name, predict in MODELS.items()}
    better, columns = np.minimum(found["CatBoost"], found["LightGBM"]), {}
    for name in ("ensemble", "dropout"):
        columns[f"{name}: RMSE"] = found[name].rmse / better.rmse
        columns[f"{name}: interval score"] = found[name].interval / better.interval
        columns[f"{name}: coverage"] = found[name].coverage
    columns |= {f"{name}, s": each.seconds for name, each in found.items()}
    table = pd.DataFrame(columns)
    table.loc["geometric mean"] = gmean(table)
    rows = [[name, *(f"{each:.2f}" for each in row)] for name, row in table.iterrows()]
    return markdown(["table", *columns], rows)


def main() -> None:
    warnings.simplefilter("ignore")
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)))
    for name in ("ensemble", "dropout"):  # so that compiling is not timed
        MODELS[name](noise, noise.sum(axis=1), noise)
    write(
        "trees.md",
        "# The estimators beside boosted trees",
        origin(),
        "RMSE and the 90% interval score are divided by the better of CatBoost's and LightGBM's, "
        "so below 1 is a win. Coverage is of the 90% interval. Seconds are one core's, to fit and "
        "predict. Each table is cut to 3,000 rows and split 80/20. The trees are untuned, and get "
        "a date's weekday and day of the year (`experiments/tree_peers.py`).",
        "## Tables that were set aside",
        "They were named before the recipe was developed, and have been scored twice since. Small "
        "ones are split again until 150 rows have been tested.",
        comparison(SET_ASIDE, 150),
        "## Tables that the recipe was developed on",
        comparison(HARD, 1),
    )


if __name__ == "__main__":
    main()
