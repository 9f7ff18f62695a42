"""A model of a user's table: networks, and all that keeps their intervals honest on new rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from uci_dropout.distributions.adjusted import UNBOUNDED, Adjusted, Bounds
from uci_dropout.engines.contract import Engine
from uci_dropout.engines.cpu.jit import compiling
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.models.model import Model, Sampling
from uci_dropout.own_data.adjustment import (
    FAMILIAR,
    NO_ALLOWANCES,
    Adjustment,
    Allowance,
    Taming,
    stacked,
)
from uci_dropout.own_data.imputation import DRAWS, Imputer
from uci_dropout.own_data.inputs import Inputs, Novelty

CELLS_AT_ONCE = 2**19  # of completed rows


class _Prepared(NamedTuple):
    sampling: Sampling
    adjust: Adjustment

    def predict(self, inputs: np.ndarray, allowances: np.ndarray) -> Iterator[Adjusted]:
        for block in self.sampling(inputs):
            yield self.adjust(block, allowances)
            allowances = allowances[len(block) :]


# Drawing the masks takes longer than predicting a row. They stay out of the model and its pickle.
_PREPARED: WeakKeyDictionary["TableModel", dict[Engine, _Prepared]] = WeakKeyDictionary()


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
    plateaus: Bounds = UNBOUNDED  # where the mean levels off

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Adjusted]:
        inputs, prepared, allowances = self.inputs.apply(x), self._prepared(engine), NO_ALLOWANCES
        if len(novel := self.inputs.novel_rows(x)):
            allowances = np.tile(FAMILIAR, (len(x), 1))
            allowances[novel] = self._allowances(x[novel], inputs[novel], prepared)
        return prepared.predict(inputs, allowances)

    def _prepared(self, engine: Engine) -> _Prepared:
        by_engine = _PREPARED.setdefault(self, {})
        if (prepared := by_engine.get(engine)) is None:
            adjust = Adjustment(self._taming(), self.stretch, self.plateaus, self.bounds)
            with compiling():  # one row meets every kernel
                prepared = _Prepared(self.networks.sampling(engine), adjust)
                next(prepared.predict(self.inputs.blank_row(), NO_ALLOWANCES))
            by_engine[engine] = prepared
        return prepared

    def _taming(self) -> Taming:
        """One member of an ensemble can go wild on an unusual mix of ordinary values.

        So no component is wider than a third of the targets' range, and for a row within the
        training rows' range, none lies further than half of it beyond them.
        """
        (low, high), scaling = self.target_range, self.networks.y_scaling
        if not 0 < high - low < math.inf:
            return Taming()
        narrowest = self.networks.scale_floor / min(self.stretch, 1)  # no spikes once stretched
        middle = float(((low + high) / 2 - scaling.centre) / scaling.spread)
        extent = float((high - low) / scaling.spread)
        return Taming(middle - extent, middle + extent, narrowest, max(extent / 3, narrowest))

    def _allowances(self, x: np.ndarray, inputs: np.ndarray, prepared: _Prepared) -> np.ndarray:
        novelty = self.inputs.novelty(x)
        is_far = (novelty.outside | novelty.later).any(1)
        slopes = 0.0 if self.slopes is None else self.slopes
        trend = (self.inputs.excess(x) * slopes).sum(1)
        moments = self._averaged(inputs, novelty.unseen, is_far, prepared)
        return stacked(Allowance(is_far, self._stretch(novelty), trend, *moments))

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
        self, inputs: np.ndarray, unseen: np.ndarray, is_far: np.ndarray, prepared: _Prepared
    ) -> np.ndarray:
        """Each row's mean and deviation over what its unknown cells could be."""
        moments = np.full((2, len(inputs)), np.nan)
        if not self.imputer or not (wanted := self.imputer.wanted(inputs, unseen)).any():
            return moments
        rows = np.flatnonzero(wanted.any(1))
        # `stretch` comes later, and is about the noise: it must not shrink what the cell adds.
        gain = max(self.attenuation / self.stretch, 1)
        at_once = max(1, CELLS_AT_ONCE // (DRAWS * inputs.shape[1]))
        for some in np.split(rows, range(at_once, len(rows), at_once)):
            completed = self.imputer.complete(inputs[some], wanted[some])
            allowances = stacked(Allowance(is_far[some].repeat(DRAWS)))
            blocks = prepared.predict(completed.reshape(-1, inputs.shape[1]), allowances)
            found = [(block.centre, block.spread) for block in blocks]
            means, deviations = np.hstack(found).reshape(2, -1, DRAWS)
            variances = gain**2 * means.var(1) + (deviations**2).mean(1)
            moments[:, some] = means.mean(1), np.sqrt(variances)
        return moments
