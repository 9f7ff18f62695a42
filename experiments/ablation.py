"""What each ingredient of the ensemble is worth, on the outside data. 20 minutes on two cores."""

from dataclasses import replace

import pandas as pd
from common import markdown, origin, stored, write
from outside import SOURCES, load_outside
from scipy.stats import gmean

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


def against(full: pd.DataFrame, name: str) -> list[str]:
    variant = means(name)
    ll = variant.ll - full.ll
    errors = (gmean(variant[metric] / full[metric]) - 1 for metric in ("rmse", "crps"))
    return [
        name,
        f"{ll.mean(skipna=False):+.3f}",
        f"{(ll < 0).sum()} of {len(ll)}",
        f"{ll.min():+.2f} ({ll.idxmin()})",
        *(f"{change:+.1%}" for change in errors),
        f"{variant.coverage95.mean():.1%}",
    ]


def report(datasets: list[Dataset]) -> None:
    recipe, *others = VARIANTS
    full = means(recipe)
    summary = [[recipe, *[""] * 5, f"{full.coverage95.mean():.1%}"]]
    summary += [against(full, name) for name in others]
    by_dataset = []
    for dataset, row in zip(datasets, full.itertuples(), strict=True):
        scores = f"{row.ll:.3f}", f"{row.rmse:.4g}", f"{row.coverage95:.1%}"
        shape = "{} x {}".format(*dataset.x.shape)
        by_dataset.append([dataset.name, shape, len(dataset.splits), *scores])
    ll, coverage = "log-likelihood", "95% coverage"
    write(
        "ablation.md",
        "# The ensemble's ingredients, on data outside the benchmark",
        origin("outside: the recipe"),
        "## Each variant against the recipe",
        "Means over the datasets below, geometric for RMSE and CRPS. The recipe was developed on "
        "these same sets, so the figures show what each part does there and are not an "
        "independent test.",
        markdown(["variant", ll, "worse on", "largest loss", "RMSE", "CRPS", coverage], summary),
        "## The recipe",
        markdown(["dataset", "rows x features", "splits", ll, "RMSE", coverage], by_dataset),
    )


if __name__ == "__main__":
    main()
