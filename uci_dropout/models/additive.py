"""A view of the features that is guided by an additive model of the target.

Ridge regression on a view's inputs learns in one step what a small network learns slowly or not at
all: many categories, many weak columns, sharp curves, holidays. The network is given its
prediction, and only those inputs that it found to matter. A training row's prediction is the one
that leaves that row out, so the network trusts it no more than new rows deserve.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from uci_dropout._base.arrays import some_rows
from uci_dropout._base.blas import one_blas_thread
from uci_dropout.models.calendar import DAYS_OF_THE_YEAR, days_of_the_year
from uci_dropout.models.features import Scaling
from uci_dropout.models.view import SOFT_LIMIT, View, softened
from uci_dropout.models.view_kernel import Recipe, prepared

MOST_ROWS = 20_000  # that the regression is fitted on
PENALTIES = np.geomspace(1e-2, 1e4, 19)
ROWS_PER_COLUMN, FEWEST_COLUMNS, MOST_RAMPS, COMPONENTS = 40, 24, 96, 12  # that a network gets
COLUMN_SCALE, PREDICTION_SCALE = 0.7, 2.0


@dataclass(frozen=True, eq=False)
class GuidedView:
    basis: View
    kept: np.ndarray  # those of its inputs that a network gets
    scales: np.ndarray  # of those
    projection: np.ndarray  # principal components and last the prediction, x its inputs
    offsets: np.ndarray  # of those
    day_effects: np.ndarray  # dates x days of the year: what each adds to the prediction

    @property
    def scaling(self) -> Scaling:
        return self.basis.scaling

    def apply(self, x: np.ndarray) -> np.ndarray:
        inputs = self.basis.follow(self._recipe, x)
        for column, effects in zip(self.basis.dates, self.day_effects, strict=True):
            inputs[:, -1] += effects[days_of_the_year(x[:, column])]
        return inputs

    @cached_property
    def _recipe(self) -> Recipe:
        return prepared(
            self.basis.recipe._replace(
                kept=self.kept, scales=self.scales, projection=self.projection, offsets=self.offsets
            )
        )


class Ridge(NamedTuple):
    coefficients: np.ndarray
    left_out: np.ndarray  # each row's prediction by the fit to the others
    directions: np.ndarray  # the first principal components, each over the first one's deviation


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    basis: View
    centre: np.ndarray  # of the design's columns, as are the next three
    weights: np.ndarray  # the deviations of their coefficients' prior
    importances: np.ndarray  # the variance of what each adds to the prediction
    ridge: Ridge
    rows: np.ndarray | slice  # that it was fitted on

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, dates: tuple[int, ...]) -> Self:
        rows = some_rows(len(x), MOST_ROWS)
        x, y = x[rows], y[rows]
        basis = View.of(x, dates, bins=min(48, round(math.sqrt(len(x)) / 2)))
        days = [days_of_the_year(x[:, [i]]) == np.arange(DAYS_OF_THE_YEAR + 1) for i in dates]
        design = np.hstack([basis.apply(x), *days], dtype=np.float32)
        owners = basis.bins[:, 0].astype(int)
        weights = np.ones(design.shape[1], np.float32)
        weights[: basis.width] = 0.5
        weights[basis.width :][: len(owners)] = 2 / np.sqrt(np.bincount(owners)[owners])
        centre = design.mean(0)
        design -= centre
        design *= weights
        with one_blas_thread():
            ridge = _ridge(design, y)
        return cls(basis, centre, weights, design.var(0) * ridge.coefficients**2, ridge, rows)

    def view(self, x: np.ndarray, with_ramps: bool) -> tuple[GuidedView, np.ndarray]:
        """The view, and what a network should see of the training rows `x`."""
        basis, owners = self.basis, self.basis.bins[:, 0].astype(int)
        inputs = basis.width + len(owners)
        of_ramps = np.bincount(owners, self.importances[basis.width : inputs], basis.width)
        places = np.argsort(-(self.importances[: basis.width] + of_ramps), kind="stable").argsort()
        is_kept = places < max(FEWEST_COLUMNS, len(x) // ROWS_PER_COLUMN)
        columns = np.flatnonzero(is_kept)
        ramps = basis.width + np.argsort(places[owners], kind="stable")[: MOST_RAMPS * with_ramps]
        components = self.ridge.directions[: 0 if is_kept.all() else COMPONENTS]
        projection = (
            np.vstack([components, PREDICTION_SCALE * self.ridge.coefficients]) * self.weights
        )
        view = GuidedView(
            basis,
            kept=np.concatenate([columns, ramps]),
            scales=np.repeat([COLUMN_SCALE, 1], [len(columns), len(ramps)]).astype(np.float32),
            projection=np.ascontiguousarray(projection[:, :inputs], np.float32),
            offsets=-(projection * self.centre).sum(1),
            day_effects=projection[-1, inputs:].reshape(-1, DAYS_OF_THE_YEAR + 1),
        )
        seen = view.apply(x)
        seen[self.rows, -1] = PREDICTION_SCALE * self.ridge.left_out
        return view, seen


def _ridge(design: np.ndarray, y: np.ndarray) -> Ridge:
    """With the penalty and the warp of the target whose leave-one-out errors are likeliest."""
    varies = np.flatnonzero(design.any(0))
    left, variances, right = _decomposition(design[:, varies])
    penalties = PENALTIES * max(1, variances.sum() / len(y) / 30)
    shrinkages = (variances[:, None] / (variances[:, None] + penalties)).astype(np.float32)
    freedoms = np.maximum(1 - 1 / len(y) - (left * left) @ shrinkages, 1e-4)
    fits = []
    for target, log_slope in _warps(y):
        fitted = shrinkages * (left.T @ target.astype(np.float32))[:, None]
        errors = (target[:, None] - left @ fitted) / freedoms
        spreads = np.sqrt((errors**2).mean(0)) + 1e-9
        costs = (
            np.log(spreads**2 * (softened(errors / spreads) ** 2).mean(0) + 1e-18) / 2 - log_slope
        )
        best = costs.argmin()
        fits.append((costs[best], fitted[:, best] / np.sqrt(variances), target - errors[:, best]))
    _, along_directions, left_out = min(fits, key=lambda fit: fit[0])
    found = np.zeros((1 + min(COMPONENTS, len(variances)), design.shape[1]), np.float32)
    found[0, varies] = along_directions @ right
    found[1:, varies] = right[:COMPONENTS] * np.sqrt(len(y) / variances[:1])[:, None]
    return Ridge(found[0], left_out, found[1:])


def _decomposition(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The singular vectors and squared values, through the smaller Gram matrix, for speed."""
    if len(matrix) < matrix.shape[1]:
        right, squares, left = _decomposition(matrix.T)
        return left.T, squares, right.T
    from scipy.linalg import eigh

    squares, right = eigh(matrix.T @ matrix, driver="evd", check_finite=False)
    real = np.flatnonzero(squares > 1e-6 * squares.max(initial=0))[::-1]
    right = right[:, real]
    return matrix @ (right / np.sqrt(squares[real])), squares[real], right.T


def _warps(y: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Standardised targets, each with the mean log of its slope in the standardised `y`."""
    scaling = Scaling.of(y)
    z = scaling.standardise(y)
    warps = [(softened(z), -np.log(np.cosh(softened(z) / SOFT_LIMIT)).mean())]
    if y.min() >= 0 and z.any():  # effects on such a target often multiply
        shifted = (y + (y.min() == 0) * np.median(y[y > 0]) / 4) / scaling.spread
        warps.append((np.log(shifted), -np.log(shifted).mean()))
    scalings = [Scaling.of(warped) for warped, _ in warps]
    return [
        (each.standardise(warped), float(log_slope - np.log(each.spread)))
        for each, (warped, log_slope) in zip(scalings, warps, strict=True)
    ]
