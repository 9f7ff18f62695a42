"""How well a method does on rows it has not seen, beside a linear model."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.linear_model import BayesianRidge

from uci_dropout._base.seeds import Stage, Stream, generator
from uci_dropout.distributions import metrics
from uci_dropout.distributions.mixture import Mixture, from_samples
from uci_dropout.formats.table import Table, as_text
from uci_dropout.models.features import Scaling
from uci_dropout.own_data.fitting import Fitted
from uci_dropout.own_data.model import TableModel
from uci_dropout.search.rows import CROSS_VALIDATION, TrainingSet
from uci_dropout.tables.examples import Examples

Record = dict[str, Any]
SHOWN = ("rmse", "ll", "crps", "coverage90", "width90")
NEW_ROWS = {"later": "Later dates in {!r}, by forward validation", "unseen": "New values of {!r}"}


def held_out_scores(
    name: str, fit: Callable[[Examples], Fitted], examples: Examples, seed: int
) -> Record:
    """Groups and copies of a row are held out whole."""
    everything = TrainingSet(examples.x, examples.y, (seed, Stage.ASSESSMENT), examples.groups)
    fold, *_ = CROSS_VALIDATION.folds(everything)
    rest, held = examples.take(fold.fitted.index), examples.take(fold.held.index)
    model, _, engines = fit(rest)
    predictions = {
        name: model.predict(held.x, engines[0]),
        "linear": _linear(model.inputs.apply(rest.x), rest.y, model.inputs.apply(held.x)),
    }
    scores, random = {}, generator((seed,), Stream.HOLDOUT)
    for label, blocks in predictions.items():
        found = metrics.scores(metrics.describe_rows(blocks, held.y, random))
        scores[label] = {metric: found[metric] for metric in SHOWN}
    return {
        "held_out_rows": len(held.y),
        "whole_groups": examples.groups is not None,
        "scores": scores,
    }


def _linear(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> Iterator[Mixture]:
    inputs, target = Scaling.of(x), Scaling.of(y)
    ridge = BayesianRidge(copy_X=False).fit(inputs.standardise(x), target.standardise(y))
    mean, std = ridge.predict(inputs.standardise(new_x), return_std=True)
    return from_samples(target.centre + target.spread * mean[:, None], target.spread * std[:, None])


def shift_scores(model: TableModel) -> list[Record]:
    columns = model.inputs.columns
    return [asdict(each) | {"column": columns[each.column].name} for each in model.widenings]


def render_scores(found: Record) -> str:
    header = ["model", *(metrics.METRICS[metric].label for metric in SHOWN)]
    rows = [
        [model, *(f"{value:.4g}" for value in each.values())]
        for model, each in found["scores"].items()
    ]
    held = f"{found['held_out_rows']} held-out rows" + ", in whole groups" * found["whole_groups"]
    notes = [
        f"{NEW_ROWS[each['kind']].format(each['column'])}: RMSE {each['rmse']:.4g} and 90% "
        f"coverage {each['coverage']:.2f} on {each['rows']} rows, so such rows' intervals are made "
        f"{each['factor']:.2f} times as wide."
        for each in found["shifts"]
    ]
    return as_text(
        Table(header, {"": rows}, f"On {held}. The saved model is fitted on all rows.", notes)
    )
