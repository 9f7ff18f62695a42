"""A trained model: a network's weights, the scaling of its data, and its noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from array_api_compat import array_namespace

from uci_dropout.engines.fit import Engine
from uci_dropout.network import Network
from uci_dropout.predictive import Mixture
from uci_dropout.seeds import Seed


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray) -> "Scaling":
        # Found by its range: rounding can give a constant column a tiny deviation.
        constant = np.ptp(columns, axis=0) == 0
        return cls(
            np.where(constant, columns[0], columns.mean(0)), np.where(constant, 1, columns.std(0))
        )

    def apply(self, columns: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((columns - self.centre) / self.spread, np.float32)


@dataclass(frozen=True, eq=False)
class Standardised:
    """Rows as an engine trains on them, with the way back."""

    x: np.ndarray
    y: np.ndarray
    x_scaling: Scaling
    y_scaling: Scaling

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Standardised":
        x_scaling, y_scaling = Scaling.of(x), Scaling.of(y)
        return cls(x_scaling.apply(x), y_scaling.apply(y)[:, None], x_scaling, y_scaling)


class Predictor(Protocol):
    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        """The predictive distribution of the rows of `x`, block by block."""


@dataclass(frozen=True, eq=False)
class DropoutModel:
    network: Network
    x_scaling: Scaling
    y_scaling: Scaling
    tau: float  # the noise's precision, in the target's own units
    passes: int
    seed: Seed
    weights: np.ndarray

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        offset, unit = float(self.y_scaling.centre), float(self.y_scaling.spread)
        for (means,) in engine.sample(
            self.network, self.weights, self.x_scaling.apply(x), self.passes, self.seed
        ):
            scale = array_namespace(means).full_like(means[:1, :1], self.tau**-0.5 / unit)
            yield Mixture(means, scale, offset=offset, unit=unit)
