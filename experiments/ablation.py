"""What each ingredient of the ensemble is worth, on the outside data. 20 minutes on two cores."""

from dataclasses import replace

import numpy as np
import pandas as pd
from common import markdown, origin, stored, write
from outside import SOURCES, load_outside

from uci_dropout import MCDropoutRegressor, benchmark
from uci_dropout.datasets import Dataset
from uci_dropout.methods.ensemble import REGIMES, Ensemble


def without(view: str) -> Ensemble:
    return Ensemble(regimes=tuple(regime for regime in REGIMES if regime.view != view))


def always(**changes: object) -> Ensemble:
    return Ensemble(regimes=tuple(replace(regime, **changes) for regime in REGIMES))


VARIANTS = {
    "the recipe": Ensemble(),
    "MCDropoutRegressor": MCDropoutRegressor(n_jobs=1),
    "one member": Ensemble(members=1),
    "one Gaussian": Ensemble(components=1),
    "one hidden layer": Ensemble(hidden=1),
    "no whitening": without("whitened"),
    "no bins": without("binned"),
    "no dropout": always(dropout=0),
    "no weight decay": always(weight_decay=0),
    "only ReLU": always(activation="relu"),
    "constant rate": Ensemble(schedule="constant"),
    "rows unweighted": Ensemble(weigh_by_scale=False),
    "no calibration": Ensemble(calibrated=False),
}


def main() -> None:
    datasets = [load_outside(name) for name in SOURCES]
    for name, method in VARIANTS.items():
        benchmark(datasets, method=method, name=f"outside: {name}", device="cpu")
    report(datasets)


def means(name: str) -> pd.DataFrame:
    results, metrics = stored(f"outside: {name}"), ["ll", "rmse", "crps", "coverage95"]
    rows = [[results[dataset].estimate(metric).mean for metric in metrics] for dataset in SOURCES]
    return pd.DataFrame(rows, list(SOURCES), metrics)


def report(datasets: list[Dataset]) -> None:
    scores = {name: means(name) for name in VARIANTS}
    full = scores.pop("the recipe")
    changes = {
        name: pd.DataFrame(
            {
                "ll": each.ll - full.ll,
                "rmse": np.log(each.rmse / full.rmse),
                "crps": np.log(each.crps / full.crps),
            }
        )
        for name, each in scores.items()
    }
    summary = [
        [
            name,
            f"{change.ll.mean(skipna=False):+.3f}",
            f"{(change.ll < 0).sum()} of {len(change)}",
            f"{change.ll.min():+.2f} ({change.ll.idxmin()})",
            *(f"{np.expm1(change[metric].mean(skipna=False)):+.1%}" for metric in ("rmse", "crps")),
            f"{scores[name].coverage95.mean():.1%}",
        ]
        for name, change in changes.items()
    ]
    summary.insert(0, ["the recipe", *[""] * 5, f"{full.coverage95.mean():.1%}"])
    by_dataset = [
        [
            dataset.name,
            "{} x {}".format(*dataset.x.shape),
            len(dataset.splits),
            f"{row.ll:.3f}",
            f"{row.rmse:.4g}",
            f"{row.coverage95:.1%}",
        ]
        for dataset, row in zip(datasets, full.itertuples(), strict=True)
    ]
    write(
        "ablation.md",
        "# The ensemble's ingredients, on data outside the benchmark",
        origin("outside: the recipe"),
        "## Each variant against the recipe",
        "Means over the datasets below, geometric for RMSE and CRPS. "
        "The recipe was developed on these "
        "same sets, so the figures show what each part does there and are not an independent test.",
        markdown(
            [
                "variant",
                "log-likelihood",
                "worse on",
                "largest loss",
                "RMSE",
                "CRPS",
                "95% coverage",
            ],
            summary,
        ),
        "## The recipe",
        markdown(
            ["dataset", "rows x features", "splits", "log-likelihood", "RMSE", "95% coverage"],
            by_dataset,
        ),
    )


if __name__ == "__main__":
    main()
