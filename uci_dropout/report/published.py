"""The published figures, and whether ours agree with them."""

import csv
import math
from functools import cache
from pathlib import Path

import numpy as np

from uci_dropout._base.files import SHIPPED
from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.datasets.numbers import read_values
from uci_dropout.datasets.sources import offline_copy
from uci_dropout.report.estimate import Estimate, two_sided_p

METRICS = ("rmse", "ll")
PER_SPLIT = "grid"  # the column whose results the reference keeps split by split
TITLES = {
    "grid": "published grid",
    "bayesopt": "published BayesOpt",
    "400 epochs": "published, 400 epochs",
    "pbp": "published PBP",
    "vi": "published Bayes by backprop",
    "deep-ensemble": "published deep ensemble",
    "concrete-dropout": "published concrete dropout",
}
EPOCHX = dict.fromkeys(("grid", "bayesopt"), '"10x epochs" table is --epochx 100') | {
    "400 epochs": "figures are for --epochx 10"
}
PAIRED_LEVEL = 0.001  # a faithful implementation's p stays above this
REFERENCE_FILES = {"rmse": "MC_rmse", "ll": "ll", "one_pass_rmse": "rmse"}


@cache
def figures() -> dict[tuple[str, str, str], Estimate]:
    """By dataset, column and metric."""
    found = {}
    for row in csv.DictReader((SHIPPED / "published.csv").read_text("utf-8").splitlines()):
        for metric in METRICS:
            mean, se = row[metric], row[f"{metric}_se"]
            if mean:
                figure = Estimate(float(mean), float(se or 0), f"{mean} ± {se}" if se else mean)
                found[row["dataset"], row["column"], metric] = figure
        if ll := found.get((row["dataset"], row["column"], "ll")):
            printed = str(ll).removeprefix("-") if ll.mean < 0 else f"-{ll}"
            found[row["dataset"], row["column"], "nll"] = Estimate(-ll.mean, ll.se, printed)
    return found


def verdict(ours: Estimate, theirs: Estimate, metric: str) -> str:
    """Agreement is within two standard errors of the difference, plus the published rounding."""
    decimals = len(str(theirs).split()[0].partition(".")[2])
    allowed = 2 * math.hypot(ours.se, theirs.se) + 0.5 * 10.0**-decimals
    if abs(ours.mean - theirs.mean) <= allowed:
        return "agrees"
    return "better" if (ours.mean > theirs.mean) == (metric == "ll") else "worse"


def reference_name(kind: str, epochx: int | str = 100, hidden: int = 1) -> str:
    return f"{kind}_{epochx}_xepochs_{hidden}_hidden_layers.txt"


def paired_p(
    dataset: str, metric: str, ours: np.ndarray, data_dir: str | Path | None
) -> float | None:
    """A paired t-test against the reference's own splits, if an offline copy has its results."""
    if not (offline := offline_copy(data_dir)):
        return None
    name = reference_name(f"test_{REFERENCE_FILES[metric]}")
    path = offline / CATALOGUE[dataset].folder / "results" / name
    if not path.is_file() or len(theirs := read_values(path)) != len(ours):
        return None
    differences, count = ours - theirs, len(ours)
    return two_sided_p(differences.mean(), differences.std(ddof=1) / math.sqrt(count), count - 1)
