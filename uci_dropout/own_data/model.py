"""A model of a user's table: networks, and all that keeps their intervals honest on new rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from uci_dropout.distributions.adjusted import UNBOUNDED, Adjusted, Bounds
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine
from uci_dropout.models.gaussian import GaussianModel
from uci_dropout.models.model import Model, Sampling
from uci_dropout.own_data.imputation import DRAWS, Imputer
from uci_dropout.own_data.inputs import NO_ROWS, Inputs, Novelty

CELLS_AT_ONCE = 2**19  # of completed rows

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


class _Allowances(NamedTuple):
    """What is done for some rows that are unlike the training rows."""

    is_far: np.ndarray  # beyond their range
    factor: np.ndarray  # on the stretch
    trend: np.ndarray  # how far the target's linear trend moves beyond that range
    mean: np.ndarray  # over what the unknown cells could be, or NaN if there are none
    deviation: np.ndarray  # likewise

    def adjustments(self, predicted: Mixture, stretch: float) -> tuple[np.ndarray, np.ndarray]:
        """Their shifts and stretches."""
        mean, deviation = predicted.mean(), predicted.std()
        is_known = np.isnan(self.mean)
        stretches = stretch * self.factor * np.where(is_known, 1, self.deviation / deviation)
        # Beyond the training range, the trend may go on or level off.
        return np.where(is_known, 0, self.mean - mean), np.hypot(stretches, self.trend / deviation)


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
        samplings = _SAMPLINGS.setdefault(self.networks, {})
        if engine not in samplings:
            samplings[engine] = self.networks.sampling(engine)
        sampling, inputs = samplings[engine], self.inputs.apply(x)
        novel = self.inputs.novel_rows(x)
        allowances = self._allowances(x[novel], inputs[novel], sampling) if len(novel) else None
        first = 0
        for block in sampling(inputs):
            stop = first + len(block)
            shift, stretch = np.zeros(len(block)), np.full(len(block), self.stretch)
            if allowances is None:
                block = self._tamed(block, NO_ROWS)
            else:
                own = slice(*novel.searchsorted([first, stop]))
                rows, allowed = novel[own] - first, _Allowances(*(each[own] for each in allowances))
                block = self._tamed(block, rows[allowed.is_far])
                shift[rows], stretch[rows] = allowed.adjustments(block.take(rows), self.stretch)
            yield self._levelled(Adjusted(block, shift, stretch, self.bounds))
            first = stop

    def _levelled(self, block: Adjusted) -> Adjusted:
        """At its plateaus. The networks may yet be right, so a row widens as far as it moves."""
        if self.plateaus == UNBOUNDED:
            return block
        mean = block.centre + block.shift
        excess = mean - mean.clip(*self.plateaus)
        stretch = np.hypot(block.stretch, excess / block.base.std())
        return replace(block, shift=block.shift - excess, stretch=stretch)

    def _allowances(self, x: np.ndarray, inputs: np.ndarray, sampling: Sampling) -> _Allowances:
        novelty = self.inputs.novelty(x)
        is_far = (novelty.outside | novelty.later).any(1)
        slopes = 0.0 if self.slopes is None else self.slopes
        trend = (self.inputs.excess(x) * slopes).sum(1)
        moments = self._averaged(inputs, novelty.unseen, is_far, sampling)
        return _Allowances(is_far, self._stretch(novelty), trend, *moments)

    def _tamed(self, block: Mixture, far_rows: np.ndarray) -> Mixture:
        """One member of an ensemble can go wild on an unusual mix of ordinary values.

        So no component is wider than a third of the targets' range, and for a row within the
        training rows' range, none lies further than half of it beyond them.
        """
        low, high = self.target_range
        if block.weights is None or not 0 < high - low < math.inf:
            return block
        narrowest = self.networks.scale_floor / min(self.stretch, 1)  # no spikes once stretched
        middle, extent = ((low + high) / 2 - block.offset) / block.unit, (high - low) / block.unit
        means = block.means.clip(middle - extent, middle + extent)
        if len(far_rows):
            means[far_rows] = block.means[far_rows]
        scales = block.scales.clip(narrowest, max(extent / 3, narrowest))
        return Mixture(means, scales, block.weights, block.offset, block.unit)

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
            are_far, found = is_far[some].repeat(DRAWS), []
            for block in sampling(completed.reshape(-1, inputs.shape[1])):
                own, are_far = np.split(are_far, [len(block)])
                tamed = self._tamed(block, np.flatnonzero(own))
                found.append((tamed.mean(), tamed.std()))
            means, deviations = np.hstack(found).reshape(2, -1, DRAWS)
            variances = gain**2 * means.var(1) + (deviations**2).mean(1)
            moments[:, some] = means.mean(1), np.sqrt(variances)
        return moments
