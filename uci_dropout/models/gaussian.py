"""A model that works out one Gaussian for each row, and samples nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine
from uci_dropout.engines.network import Network
from uci_dropout.models.features import Lens, Scaling
from uci_dropout.models.model import ROWS_AT_ONCE, SMALLEST_SCALE, Sampling


@dataclass(frozen=True, eq=False)
class Gaussian(Mixture):
    """One component, whose variance is the noise's and the model's together."""

    noise: float = 0.0

    def model_std(self) -> np.ndarray:
        return self.unit * np.sqrt((self.scales[:, 0] ** 2 - self.noise**2).clip(min=0))

    def noise_std(self) -> np.ndarray:
        return np.full(len(self), self.unit * self.noise)


@dataclass(frozen=True, eq=False)
class GaussianModel:
    inputs: Lens
    y_scaling: Scaling
    network: Network
    weights: np.ndarray
    noise: float  # its deviation, standardised
    scale_floor = SMALLEST_SCALE

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of the network's output, for standardised rows."""
        raise NotImplementedError

    def check_sizes(self, row: np.ndarray) -> None:
        sizes, shapes = self.network.sizes, (self.inputs.apply(row).shape, self.weights.shape)
        if shapes != ((1, sizes[0]), (self.network.size,)) or sizes[-1] != 1 or min(sizes) < 1:
            raise ValueError("the sizes disagree")

    def with_noise(self, factor: float) -> Self:
        return replace(self, noise=self.noise * factor)

    def sampling(self, engine: Engine) -> Sampling:
        return partial(self.predict, engine=engine)

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        units = float(self.y_scaling.centre), float(self.y_scaling.spread)
        for first in range(0, len(x), ROWS_AT_ONCE):
            means, variances = self.moments(self.inputs.apply(x[first : first + ROWS_AT_ONCE]))
            scales = np.sqrt(variances + self.noise**2)
            yield Gaussian(means[:, None], scales[:, None], None, *units, self.noise)
