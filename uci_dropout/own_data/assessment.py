"""How well an estimator does on rows it has not seen, beside a linear model."""

from typing import Any

import numpy as np
from sklearn.linear_model import BayesianRidge

from uci_dropout import metrics
from uci_dropout.errors import require_seed
from uci_dropout.features import Scaling
from uci_dropout.predictive import from_samples
from uci_dropout.report.formats import Table, as_text
from uci_dropout.seeds import Stream, generator
from uci_dropout.store import Record

MOST_ROWS = 10_000
SHOWN = ("rmse", "ll", "crps", "coverage90", "width90")


def held_out_scores(name: str, estimator: Any, x: np.ndarray, y: np.ndarray, seed: int) -> Record:
    random = generator((require_seed(seed),), Stream.HOLDOUT)
    held, rest = np.split(random.permutation(len(y)), [min(len(y) // 5, MOST_ROWS)])
    x_rest, y_rest = x[rest], y[rest]
    estimator.fit(x_rest, y_rest)

    x_scaling, y_scaling = Scaling.of(x_rest), Scaling.of(y_rest)
    linear = BayesianRidge().fit(x_scaling.standardise(x_rest), y_scaling.standardise(y_rest))
    mean, std = linear.predict(x_scaling.standardise(x[held]), return_std=True)
    blocks = {
        name: estimator.model_.predict(x[held], estimator.engines_[0]),
        "linear": from_samples(
            (y_scaling.centre + y_scaling.spread * mean)[:, None], y_scaling.spread * std[:, None]
        ),
    }
    scores = {
        model: metrics.scores(metrics.describe_rows(each, y[held], random))
        for model, each in blocks.items()
    }
    return {
        "held_out_rows": len(held),
        "scores": {
            model: {metric: each[metric] for metric in SHOWN} for model, each in scores.items()
        },
    }


def render_scores(found: Record) -> str:
    rows = [
        [model, *(f"{value:.4g}" for value in each.values())]
        for model, each in found["scores"].items()
    ]
    header = ["model", *(metrics.LABELS[metric] for metric in SHOWN)]
    return as_text(
        Table(
            header,
            {"": rows},
            f"On {found['held_out_rows']} held-out rows. "
            "The saved model is then fitted on all rows.",
        )
    )
