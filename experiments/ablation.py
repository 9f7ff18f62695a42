"""What each ingredient of the ensemble is worth, on its development data. Three minutes."""

import warnings
from dataclasses import replace
from functools import partial

import pandas as pd
from common import markdown, origin, write
from real_tables import DEVELOPMENT
from scipy.stats import gmean
from trees import measure, ours

from uci_dropout import DropoutEnsembleRegressor
from uci_dropout.methods.ensemble import REGIMES, Ensemble

NAMES = "wages", "hotel", "births", "qsar", "chem", "sacramento", "flights", "districts", "diamonds"


def without(*names: str) -> Ensemble:
    return Ensemble(regimes=tuple(regime for regime in REGIMES if regime.name not in names))


def always(**changes: object) -> Ensemble:
    return Ensemble(regimes=tuple(replace(regime, **changes) for regime in REGIMES))


VARIANTS = {
    "no guided regimes": without("noisy", "stepped"),
    "only guided regimes": without("smooth", "precise", "collinear"),
    "no ramps": without("stepped"),
    "one member": Ensemble(members=1),
    "one Gaussian": Ensemble(components=1),
    "no dropout": always(dropout=0),
    "no weight decay": always(weight_decay=0),
}


def scores(recipe: Ensemble) -> pd.DataFrame:
    class Variant(DropoutEnsembleRegressor):
        def _method(self) -> Ensemble:
            return recipe

    return measure(partial(ours, Variant), {name: DEVELOPMENT[name] for name in NAMES})


def main() -> None:
    warnings.simplefilter("ignore")
    full, rows = scores(Ensemble()), []
    for name, recipe in VARIANTS.items():
        ratios = scores(recipe) / full
        changes = (f"{gmean(ratios[each]) - 1:+.1%}" for each in ("rmse", "interval", "seconds"))
        worst = f"{ratios.interval.max() - 1:+.0%} ({ratios.interval.idxmax()})"
        rows.append([name, *changes, worst])
    write(
        "ablation.md",
        "# The ensemble's ingredients",
        origin(),
        f"Changes from the full recipe, as geometric means over {', '.join(NAMES)} of "
        "`experiments/real_tables.py`. The recipe was developed on these tables, so the figures "
        "show what each part does there and are no independent test. They are noisy tables, on "
        "which the regimes for precise data have little to add.",
        markdown(
            ["variant", "RMSE", "90% interval score", "seconds", "its worst interval score"], rows
        ),
    )


if __name__ == "__main__":
    main()
