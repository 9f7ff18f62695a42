"""A model of a user's table: networks, and all that keeps their intervals honest on new rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from uci_dropout.distributions.adjusted import UNBOUNDED, Adjusted, Bounds
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.models.model import Model
from uci_dropout.own_data.imputation import DRAWS, Imputer
from uci_dropout.own_data.inputs import Inputs, Novelty

Sampling = Callable[[np.ndarray], Iterator[Mixture]]
CELLS_AT_ONCE = 2**21  # of completed rows

# Drawing the masks takes longer than predicting a row. They stay out of the model and its pickle.
_SAMPLINGS: WeakKeyDictionary[Model | GaussianModel, dict[Engine, Sampling]] = WeakKeyDictionary()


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
    networks: Model | GaussianModel
    imputer: Imputer | None = None  # without one, an unknown cell counts as its column's mean
    stretch: float = 1.0  # of every row's distribution, about its mean
    emptiness: np.ndarray | None = None  # the log of a further one, for each often empty column
    widenings: tuple[Widening, ...] = ()
    bounds: Bounds = UNBOUNDED
    target_range: Bounds = UNBOUNDED  # in training
    attenuation: float = 1.0  # targets move this many times as far as their predictions do
    slopes: np.ndarray | None = None  # of the target's linear trend in each column

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Adjusted]:
        samplings = _SAMPLINGS.setdefault(self.networks, {})
        if engine not in samplings:
            samplings[engine] = self.networks.sampling(engine)
        sampling, inputs = samplings[engine], self.inputs.apply(x)
        stretch, moments = np.full(len(x), self.stretch), None
        is_far, trend = np.zeros(len(x), bool), None
        if not self.inputs.is_familiar(x):
            novelty = self.inputs.novelty(x)
            is_far = (novelty.outside | novelty.later).any(1)
            if self.slopes is not None and is_far.any():
                trend = (self.inputs.excess(x) * self.slopes).sum(1)
            stretch, moments = (
                stretch * self._stretch(novelty),
                self._averaged(inputs, novelty.unseen, is_far, sampling),
            )
        first = 0
        for block in self._tamed(sampling(inputs), is_far):
            rows, shift = slice(first, first + len(block)), np.zeros(len(block))
            if moments is not None:  # they are NaN where nothing is unknown
                shift = np.nan_to_num(moments[0, rows] - block.mean())
                stretch[rows] *= np.nan_to_num(moments[1, rows] / block.std(), nan=1)
            if trend is not None:  # beyond the training range, it may go on or level off
                stretch[rows] = np.hypot(stretch[rows], trend[rows] / block.std())
            yield Adjusted(block, shift, stretch[rows], self.bounds)
            first = rows.stop

    def _tamed(self, blocks: Iterator[Mixture], is_far: np.ndarray) -> Iterator[Mixture]:
        """One member of an ensemble can go wild on an unusual mix of ordinary values.

        So no component is wider than a third of the targets' range, and for a row within the
        training rows' range, none lies further than half of it beyond them.
        """
        low, high = self.target_range
        narrowest = self.networks.scale_floor / min(self.stretch, 1)  # no spikes once stretched
        for block in blocks:
            is_free, is_far = np.split(is_far, [len(block)])
            if block.weights is not None and 0 < high - low < math.inf:
                middle, extent = (
                    ((low + high) / 2 - block.offset) / block.unit,
                    (high - low) / block.unit,
                )
                means = block.means.clip(middle - extent, middle + extent)
                means[is_free] = block.means[is_free]
                scales = block.scales.clip(narrowest, max(extent / 3, narrowest))
                block = replace(block, means=means, scales=scales)
            yield block

    def _stretch(self, novelty: Novelty) -> np.ndarray:
        stretch = np.ones(len(novelty.empty))
        for each in self.widenings:
            is_new = getattr(novelty, each.kind)[:, each.column]
            stretch[is_new] = np.maximum(stretch[is_new], each.factor)
        if self.emptiness is not None:
            empty = novelty.empty[:, self.inputs.often_empty]
            stretch *= np.exp((empty * self.emptiness).sum(1))
        return stretch

    def _averaged(
        self, inputs: np.ndarray, unseen: np.ndarray, is_far: np.ndarray, sampling: Sampling
    ) -> np.ndarray | None:
        """Each row's mean and deviation over what its unknown cells could be."""
        if not self.imputer or not (wanted := self.imputer.wanted(inputs, unseen)).any():
            return None
        moments, rows = np.full((2, len(inputs)), np.nan), np.flatnonzero(wanted.any(1))
        # `stretch` comes later, and is about the noise: it must not shrink what the cell adds.
        gain = max(self.attenuation / self.stretch, 1)
        at_once = max(1, CELLS_AT_ONCE // (DRAWS * inputs.shape[1]))
        for some in np.split(rows, range(at_once, len(rows), at_once)):
            completed = self.imputer.complete(inputs[some], wanted[some])
            blocks = sampling(completed.reshape(-1, inputs.shape[1]))
            blocks = self._tamed(blocks, is_far[some].repeat(DRAWS))
            found = np.hstack([(block.mean(), block.std()) for block in blocks])
            means, deviations = found.reshape(2, -1, DRAWS)
            variances = gain**2 * means.var(1) + (deviations**2).mean(1)
            moments[:, some] = means.mean(1), np.sqrt(variances)
        return moments
