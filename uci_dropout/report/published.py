"""The published figures, and whether ours agree with them."""

import csv
import math
from functools import cache
from pathlib import Path

import numpy as np

from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.datasets.folder import read_numbers
from uci_dropout.datasets.sources import offline_copy
from uci_dropout.files import SHIPPED
from uci_dropout.report.estimate import Estimate

METRICS = ("rmse", "ll")
COLUMNS = {"grid": "grid", "paper": "bayesopt", "bayesopt": "bayesopt"}  # for each of our searches
TITLES = {"grid": "published grid", "bayesopt": "published BayesOpt"}
PAIRED_LEVEL = 0.001  # a faithful implementation's p stays above this
REFERENCE_FILES = {"rmse": "MC_rmse", "ll": "ll", "one_pass_rmse": "rmse"}


@cache
def figures() -> dict[tuple[str, str, str], Estimate]:
    """By dataset, column and metric."""
    with (SHIPPED / "published.csv").open() as file:
        return {
            (row["dataset"], row["search"], metric): Estimate(
                float(row[metric]),
                float(row[f"{metric}_se"]),
                f"{row[metric]} ± {row[f'{metric}_se']}",
            )
            for row in csv.DictReader(file)
            for metric in METRICS
        }


def verdict(ours: Estimate, theirs: Estimate, metric: str) -> str:
    """Agreement is within two standard errors of the difference, plus the published rounding."""
    decimals = len(str(theirs).split()[0].partition(".")[2])
    allowed = 2 * math.hypot(ours.se, theirs.se) + 0.5 * 10.0**-decimals
    if abs(ours.mean - theirs.mean) <= allowed:
        return "agrees"
    return "better" if (ours.mean > theirs.mean) == (metric == "ll") else "worse"


def reference_name(kind: str, epochx: int = 100, hidden: int = 1) -> str:
    return f"{kind}_{epochx}_xepochs_{hidden}_hidden_layers.txt"


def paired_p(
    dataset: str, metric: str, ours: np.ndarray, data_dir: str | Path | None
) -> float | None:
    """A paired t-test against the reference's own splits, if an offline copy has its results."""
    offline = offline_copy(data_dir)
    path = offline and offline / CATALOGUE[dataset].folder / "results" / reference_name(
        f"test_{REFERENCE_FILES[metric]}"
    )
    if not (path and path.is_file()) or len(theirs := read_numbers(path).ravel()) != len(ours):
        return None
    differences = ours - theirs
    return two_sided_p(
        differences.mean(), differences.std(ddof=1) / math.sqrt(len(ours)), len(ours) - 1
    )


def two_sided_p(difference: float, error: float, freedom: int) -> float:
    from scipy.special import stdtr

    if error == 0:
        return float(difference == 0)
    return float(2 * stdtr(freedom, -abs(difference) / error))
