"""A direction, a scheme and their coefficients, checked; and when a cloud has stopped working."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from uci_dropout.errors import InputError, require_choice, require_not_negative, require_positive
from uci_dropout.swarm.directions import DIRECTIONS, FORCES, Cloud, Forces
from uci_dropout.swarm.schemes import SCHEMES, Euler, Survey

DIVERGED_VARIANCE = 1e4  # times the starting one


@dataclass(frozen=True)
class Motion:
    method: str
    scheme: str
    step: float
    coefficients: Mapping[str, float]  # of `Forces`, and the growth of attraction

    def __post_init__(self) -> None:
        require_choice("swarm method", self.method, DIRECTIONS)
        require_choice("swarm scheme", self.scheme, SCHEMES)
        require_positive("the swarm's step", self.step)
        for name, value in self.coefficients.items():
            require_choice("swarm option", name, FORCES["gradient"])
            if require_not_negative(name, value) and name not in FORCES[self.method]:
                raise InputError(f"the {self.method} method has no {name}")

    @property
    def needs_gradients(self) -> bool:
        return self.method != "gradient_free"

    @property
    def interacts(self) -> bool:
        return self.method != "gradient_descent"

    def new_scheme(self) -> Euler:
        return SCHEMES[self.scheme](self.step)

    def survey(self, cloud: Cloud, time: int) -> Survey:
        """Attraction grows with `time`: iterations for a function, epochs for a network."""
        forces = dict(self.coefficients)
        growth = forces.pop("attraction_growth", 0)
        forces["attraction"] = forces.get("attraction", 0) + growth * time
        return Survey(cloud.values, DIRECTIONS[self.method](cloud, Forces(**forces)))

    def has_collapsed(self, x: np.ndarray) -> bool:
        """Whether a variance that the direction divides by is nothing but rounding."""
        divides = self.method == "gradient_free" or self.coefficients.get("shaping", 0) > 0
        return divides and bool((np.ptp(x, axis=0) <= 4 * np.spacing(np.abs(x).max(0))).any())


def variance(x: np.ndarray) -> float:
    return float(x.var(0).mean())


def has_diverged(x: np.ndarray, starting_variance: float) -> bool:
    return not np.isfinite(x).all() or 0 < DIVERGED_VARIANCE * starting_variance < variance(x)
