"""A model of a user's table: networks, and all that keeps their intervals honest on new rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from uci_dropout.distributions.adjusted import UNBOUNDED, Adjusted, Bounds
from uci_dropout.engines.contract import Engine
from uci_dropout.models.model import Model, Sampling
from uci_dropout.own_data.imputation import DRAWS, Imputer
from uci_dropout.own_data.inputs import Inputs, Novelty

CELLS_AT_ONCE = 2**21  # of completed rows

# Drawing the masks takes longer than predicting a row. They stay out of the model and its pickle.
_SAMPLINGS: WeakKeyDictionary[Model, dict[Engine, Sampling]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Widening:
    """What rows needed when they were held out for being new in one column."""

    column: int
    kind: str  # unseen or later, as in `Novelty`
    factor: float
    rows: int
    rmse: float
    coverage: float  # of their 90% intervals, before the factor


@dataclass(frozen=True, eq=False)
class TableModel:
    inputs: Inputs
    networks: Model
    imputer: Imputer | None = None  # without one, an unknown cell counts as its column's mean
    # The logarithm of a row's stretch: the first number, plus one for each often empty column.
    emptiness: np.ndarray | None = None
    widenings: tuple[Widening, ...] = ()
    bounds: Bounds = UNBOUNDED

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Adjusted]:
        samplings = _SAMPLINGS.setdefault(self.networks, {})
        if engine not in samplings:
            samplings[engine] = Sampling(self.networks, engine)
        sampling, inputs = samplings[engine], self.inputs.apply(x)
        stretch, moments = np.ones(len(x)), None
        if self.emptiness is not None or not self.inputs.is_familiar(x):
            novelty = self.inputs.novelty(x)
            stretch, moments = self._stretch(novelty), self._averaged(inputs, novelty, sampling)
        first = 0
        for block in sampling(inputs):
            rows, shift = slice(first, first + len(block)), np.zeros(len(block))
            if moments is not None:  # they are NaN where nothing is unknown
                shift = np.nan_to_num(moments[0, rows] - block.mean())
                stretch[rows] *= np.nan_to_num(moments[1, rows] / block.std(), nan=1)
            yield Adjusted(block, shift, stretch[rows], self.bounds)
            first = rows.stop

    def _stretch(self, novelty: Novelty) -> np.ndarray:
        stretch = np.ones(len(novelty.empty))
        for each in self.widenings:
            is_new = getattr(novelty, each.kind)[:, each.column]
            stretch[is_new] = np.maximum(stretch[is_new], each.factor)
        if self.emptiness is not None:
            empty = novelty.empty[:, self.inputs.often_empty]
            stretch *= np.exp(self.emptiness[0] + (empty * self.emptiness[1:]).sum(1))
        return stretch

    def _averaged(
        self, inputs: np.ndarray, novelty: Novelty, sampling: Sampling
    ) -> np.ndarray | None:
        """Each row's mean and deviation over what its unknown cells could be."""
        if not self.imputer or not (wanted := self.imputer.wanted(inputs, novelty.unseen)).any():
            return None
        moments, rows = np.full((2, len(inputs)), np.nan), np.flatnonzero(wanted.any(1))
        at_once = max(1, CELLS_AT_ONCE // (DRAWS * inputs.shape[1]))
        for some in np.split(rows, range(at_once, len(rows), at_once)):
            completed = self.imputer.complete(inputs[some], wanted[some])
            blocks = sampling(completed.reshape(-1, inputs.shape[1]))
            found = np.hstack([(block.mean(), block.std()) for block in blocks])
            means, deviations = found.reshape(2, -1, DRAWS)
            moments[:, some] = means.mean(1), np.sqrt(means.var(1) + (deviations**2).mean(1))
        return moments
