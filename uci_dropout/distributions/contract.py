"""What a prediction is: a distribution over the target for each of some rows.

Everything that goes in or comes out is NumPy float64, in the target's own units.
"""

from collections.abc import Sequence

import numpy as np


class Unavailable(NotImplementedError):
    """A distribution cannot give this. A score that needs it is left blank, never guessed."""


class Distribution:
    """Each method gives a value for each row. A subclass defines those that it can."""

    def __len__(self) -> int:
        raise NotImplementedError

    def mean(self) -> np.ndarray:
        raise Unavailable("a mean")

    def std(self) -> np.ndarray:
        raise Unavailable("a standard deviation")

    def model_std(self) -> np.ndarray:
        """The part of the deviation that more data would shrink."""
        raise Unavailable("the model's part of the variance")

    def noise_std(self) -> np.ndarray:
        raise Unavailable("the noise's part of the variance")

    def log_density(self, y: np.ndarray) -> np.ndarray:
        raise Unavailable("a density")

    def cdf(self, y: np.ndarray) -> np.ndarray:
        raise Unavailable("a CDF")

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """Rows x levels."""
        raise Unavailable("quantiles")

    def crps(self, y: np.ndarray) -> np.ndarray:
        """The continuous ranked probability score."""
        raise Unavailable("a CRPS")

    def pinball(self, y: np.ndarray) -> np.ndarray:
        """The mean pinball loss over its own levels, if it is only some quantiles."""
        raise Unavailable("levels of its own")

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Rows x count draws of the target."""
        raise Unavailable("draws")

    def one_pass(self, random: np.random.Generator) -> np.ndarray:
        """The mean of one random pass."""
        raise Unavailable("single passes")
