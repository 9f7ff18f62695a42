"""What the tuned methods' networks see of a table's columns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from uci_dropout.models.calendar import with_calendar
from uci_dropout.models.features import BLOCK_ROWS, Scaling
from uci_dropout.models.view_kernel import Recipe, fill, prepared

SOFT_LIMIT = 3.0  # deviations, beyond which a value grows only as its logarithm
SMALLEST_VARIANCE = 1e-8  # whitening leaves out directions with less: they are rounding
MOST_BINS = 320  # over all columns


@dataclass(frozen=True, eq=False)
class View:
    """Standardised columns with outliers softened, and optionally more inputs made from them."""

    scaling: Scaling
    whitening: np.ndarray  # columns x directions of unit variance
    bins: np.ndarray  # a row for each bin: its column, its lower edge and its upper edge
    dates: tuple[int, ...] = ()  # the columns that are followed by their calendar

    @classmethod
    def of(
        cls, x: np.ndarray, dates: tuple[int, ...] = (), whitened: bool = False, bins: int = 0
    ) -> "View":
        """Whitening shows a network small differences between collinear columns, and ramps over
        up to `bins` quantile ranges of each column let it fit sharp changes.
        """
        x = with_calendar(x, dates)
        scaling, low, high = Scaling.of(x), np.fmin.reduce(x), np.fmax.reduce(x)
        is_graded = ((low < x) & (x < high)).any(0)
        # By its own deviation, a rare category's rows would stand out as much as they are rare.
        spread = np.where(is_graded | ~(low < high), scaling.spread, (high - low) / 2)
        scaling, graded = Scaling(scaling.centre, spread), np.flatnonzero(is_graded)
        z = scaling.standardise(x)[:, graded] if whitened or bins else x[:, :0]
        whitening = np.zeros((x.shape[1], 0))
        if whitened and len(graded):
            variances, directions = np.linalg.eigh(np.einsum("ri,rj->ij", z, z) / len(z))
            real = variances > SMALLEST_VARIANCE
            whitening = np.zeros((x.shape[1], real.sum()))
            whitening[graded] = directions[:, real] / np.sqrt(variances[real])
        ramps = []
        if bins and len(graded):
            levels = np.linspace(0, 1, min(bins, MOST_BINS // len(graded)) + 1)
            for i, quantiles in zip(
                graded, np.quantile(z, levels, 0, method="nearest").T, strict=True
            ):
                edges = np.unique(quantiles)
                ramps += [(i, *pair) for pair in pairwise(edges) if len(edges) > 2]
        return cls(scaling, whitening, np.reshape(ramps, (-1, 3)), dates)

    @property
    def width(self) -> int:
        """Its first inputs: the columns and their calendar."""
        return len(self.whitening)

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self.follow(self.recipe, x)

    @cached_property
    def recipe(self) -> Recipe:
        """It keeps the whole basis, and adds nothing."""
        size = self.width + self.whitening.shape[1] + len(self.bins)
        basis = self.scaling.centre, self.scaling.spread, self.whitening, self.bins
        everything, nothing = (np.arange(size), np.ones(size)), (np.empty((0, size)), np.empty(0))
        return prepared(Recipe(SOFT_LIMIT, *basis, *everything, *nothing))

    def follow(self, recipe: Recipe, x: np.ndarray) -> np.ndarray:
        """Rows x inputs, by a recipe that has this view's basis."""
        inputs = np.empty((len(x), len(recipe.kept) + len(recipe.offsets)), np.float32)
        for first in range(0, len(x), BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            fill(recipe, with_calendar(x[rows], self.dates), inputs[rows])
        return inputs


_AS_IT_IS = View(Scaling(np.zeros(1), np.ones(1)), np.empty((1, 0)), np.empty((0, 3)))


def softened(z: np.ndarray) -> np.ndarray:
    """SOFT_LIMIT * arcsinh(z / SOFT_LIMIT), in float32."""
    return _AS_IT_IS.apply(z.reshape(-1, 1)).reshape(z.shape)
