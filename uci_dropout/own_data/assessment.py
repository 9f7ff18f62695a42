"""How well an estimator does on rows it has not seen, beside a linear model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.linear_model import BayesianRidge

from uci_dropout._base.seeds import Stream, generator
from uci_dropout.distributions import metrics
from uci_dropout.distributions.mixture import Mixture, from_samples
from uci_dropout.errors import require_seed
from uci_dropout.models.features import Scaling
from uci_dropout.report.formats import Table, as_text
from uci_dropout.store import Record

MOST_ROWS = 10_000
SHOWN = ("rmse", "ll", "crps", "coverage90", "width90")


def held_out_scores(name: str, estimator: Any, x: np.ndarray, y: np.ndarray, seed: int) -> Record:
    random = generator((require_seed(seed),), Stream.HOLDOUT)
    held, rest = np.split(random.permutation(len(y)), [min(len(y) // 5, MOST_ROWS)])
    x_rest, y_rest = x[rest], y[rest]
    estimator.fit(x_rest, y_rest)

    predictions = {
        name: estimator.model_.predict(x[held], estimator.engines_[0]),
        "linear": _linear(x_rest, y_rest, x[held]),
    }
    scores = {}
    for model, blocks in predictions.items():
        found = metrics.scores(metrics.describe_rows(blocks, y[held], random))
        scores[model] = {metric: found[metric] for metric in SHOWN}
    return {"held_out_rows": len(held), "scores": scores}


def _linear(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> Iterator[Mixture]:
    inputs, target = Scaling.of(x), Scaling.of(y)
    ridge = BayesianRidge(copy_X=False).fit(inputs.standardise(x), target.standardise(y))
    mean, std = ridge.predict(inputs.standardise(new_x), return_std=True)
    return from_samples(target.centre + target.spread * mean[:, None], target.spread * std[:, None])


def render_scores(found: Record) -> str:
    header = ["model", *(metrics.METRICS[metric].label for metric in SHOWN)]
    rows = [
        [model, *(f"{value:.4g}" for value in each.values())]
        for model, each in found["scores"].items()
    ]
    caption = f"On {found['held_out_rows']} held-out rows. The saved model is fitted on all rows."
    return as_text(Table(header, {"": rows}, caption))
