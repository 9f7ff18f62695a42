"""Validation on rows that are new in one column: whole categories, or the latest dates.

Random folds say nothing about those, so the chosen networks are trained again without them.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from statistics import fmean
from typing import NamedTuple

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, generator
from uci_dropout.distributions.contract import Distribution
from uci_dropout.distributions.metrics import rms
from uci_dropout.own_data.inputs import Inputs
from uci_dropout.own_data.model import Widening
from uci_dropout.own_data.noise import COVERAGE, SMALLEST_STRETCH, needed_stretches
from uci_dropout.own_data.predictions import Predictions
from uci_dropout.tables.column import spans

MEMBERS = 2  # of an ensemble, for each fold
GROUP_FOLDS = 4
FEWEST_GROUPS = 4
MANY_CATEGORIES = 10  # from this many, a column is likely to gain more
FORWARD_CUTS = (0.4, 0.6, 0.8, 1.0)  # shares of the rows by date; each fold predicts up to the next
MOST_DATE_COLUMNS = 2
FEWEST_ROWS = 10  # to train on
MOST_ROWS = 300  # to predict in each fold
MOST_BEYOND_WORST = 1.2  # more made the interval score of dated tables clearly worse


class Shift(NamedTuple):
    column: int
    kind: str  # as in `Novelty`
    folds: list[tuple[np.ndarray, np.ndarray]]  # the rows to train on, and to predict
    level: float  # the share of those that the widened intervals must hold


def shifts_to_validate(inputs: Inputs, x: np.ndarray, seed: Seed) -> list[Shift]:
    """Every group column, the category with the most values, and the dates."""
    random, places = generator(seed, Stream.SHIFTS), spans(inputs.columns)
    counts = [int(inputs.used[span].sum()) for span in places]
    shifts, dates = [], 0
    for i, (column, span) in enumerate(zip(inputs.columns, places, strict=True)):
        is_richest = counts[i] >= MANY_CATEGORIES and i == np.argmax(counts)
        if is_richest or (column.is_group and counts[i] >= FEWEST_GROUPS):
            # As in conformal prediction, since a few groups understate how the next may differ.
            level = min(COVERAGE * (1 + 1 / counts[i]), 0.98)
            shifts.append(Shift(i, "unseen", list(_by_category(x[:, span], random)), level))
        elif column.kind == "date" and counts[i] and (dates := dates + 1) <= MOST_DATE_COLUMNS:
            shifts.append(Shift(i, "later", list(_forward(x[:, span.start])), COVERAGE))
    shifts = [each._replace(folds=list(_usable(each.folds, random))) for each in shifts]
    return [each for each in shifts if each.folds]


def _by_category(
    block: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    fold_of = random.permutation(block.shape[1]) % GROUP_FOLDS
    for fold in range(GROUP_FOLDS):
        held = (block[:, fold_of == fold] == 1).any(1)
        yield np.flatnonzero(~held), np.flatnonzero(held)


def _forward(days: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    earlier = np.unique(days[~np.isnan(days)])[-2]  # so that at least the last date is held out
    cuts = np.nanquantile(days, FORWARD_CUTS, method="lower")
    cuts[:-1] = np.minimum(cuts[:-1], earlier)
    for cut, end in pairwise(cuts):
        yield np.flatnonzero(days <= cut), np.flatnonzero((days > cut) & (days <= end))


def _usable(
    folds: Sequence[tuple[np.ndarray, np.ndarray]], random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for fitted, held in folds:
        if len(fitted) >= FEWEST_ROWS and len(held):
            yield fitted, random.permutation(held)[:MOST_ROWS]


def widening(shift: Shift, folds: Sequence[tuple[Predictions, np.ndarray]]) -> Widening:
    """From each fold's predictions and targets."""
    by_fold, errors = zip(*starmap(_stretches_and_errors, folds), strict=True)
    needed = np.concatenate(by_fold)
    if shift.kind == "later":
        factor = max(1.0, _next_period(by_fold, shift.level))
    else:
        factor = max(1.0, float(np.quantile(needed, shift.level)))
    error = rms(np.concatenate(errors))
    return Widening(
        shift.column, shift.kind, factor, len(needed), error, float(np.mean(needed <= 1))
    )


def _next_period(periods: Sequence[np.ndarray], level: float) -> float:
    """The stretch for a new period, from what each row needed in a few earlier ones.

    A period's rows err together, so the next may well be worse than the worst so far: by as much
    as that exceeded their mean. Where all periods are alike, that adds little.
    """
    factors = [max(float(np.quantile(each, level)), SMALLEST_STRETCH) for each in periods]
    return max(factors) * min(max(factors) / fmean(factors), MOST_BEYOND_WORST)


def _stretches_and_errors(predictions: Predictions, y: np.ndarray) -> np.ndarray:
    def measure(block: Distribution, rows: slice) -> np.ndarray:
        return np.column_stack([needed_stretches(block, y[rows]), block.mean() - y[rows]])

    return predictions.each_block(measure).T
