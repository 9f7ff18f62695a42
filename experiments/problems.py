"""The first eleven test functions that mlswarm recorded, with its clouds and tolerances.

Schaffer and Levi are in the forms that mlswarm ran, which differ a little from the usual ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin, sqrt


class Problem(NamedTuple):
    formula: Callable[..., float]
    span: tuple[float, float, int]  # each axis of the starting grid: from, to, points
    tol: float
    optimum: float
    points: tuple[float, ...] = ()  # in place of an even grid

    def __call__(self, point: np.ndarray) -> float:
        with np.errstate(all="ignore"):
            return self.formula(*point)

    @property
    def cloud(self) -> np.ndarray:
        axes = [self.points or np.linspace(*self.span)] * self.formula.__code__.co_argcount
        return np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes))


def beale(x: float, y: float) -> float:
    return (1.5 - x + x * y) ** 2 + (2.25 - x + x * y**2) ** 2 + (2.625 - x + x * y**3) ** 2


def ackley(x: float, y: float) -> float:
    return (
        20
        + np.e
        - 20 * exp(-0.2 * sqrt((x * x + y * y) / 2))
        - exp((cos(2 * pi * x) + cos(2 * pi * y)) / 2)
    )


def schaffer(x: float, y: float) -> float:
    return 0.5 + (sin(x * x - y * y) ** 2 - 0.5) / (1 + 0.01 * (x * x + y * y) ** 2)


def levi(x: float, y: float) -> float:
    return (
        sin(3 * pi * x) ** 2
        + (x - 1) ** 2 * (1 + sin(3 * pi * y))
        + (y - 1) ** 2 * (1 + sin(2 * pi * y) ** 2)
    )


def cross_in_tray(x: float, y: float) -> float:
    return -1e-4 * (abs(sin(x) * sin(y) * exp(abs(100 - np.hypot(x, y) / pi))) + 1) ** 0.1


def keane(x: float, y: float) -> float:
    return -(sin(x - y) ** 2) * sin(x + y) ** 2 / np.hypot(x, y)


def easom(x: float, y: float) -> float:
    return -cos(x) * cos(y) * exp(-((x - pi) ** 2) - (y - pi) ** 2)


PROBLEMS = {
    "square": Problem(lambda x: x * x, (-1, 2, 4), 1e-4, 0, points=(-1, -0.5, 0.2, 2)),
    "rippled square": Problem(lambda x: x * x + 1 - cos(4 * pi * x), (-2, 1, 5), 1e-4, 0),
    "rippled quartic": Problem(
        lambda x: x**4 - x * x + 2 - 2 * cos(2 * pi * x), (-2, 1.5, 5), 1e-4, -0.022563
    ),
    "Gramacy-Lee": Problem(
        lambda x: sin(10 * pi * x) / (2 * x) + (x - 1) ** 4, (-1, 1, 6), 1e-2, -2.8739
    ),
    "Beale": Problem(beale, (-1, 2, 5), 1e-2, 0),
    "Ackley": Problem(ackley, (-1, 2, 3), 1e-6, 0),
    "Schaffer 2": Problem(schaffer, (-1, 2, 3), 1e-4, 0),
    "Levi 13": Problem(levi, (-1, 2, 3), 1e-5, 0),
    "cross-in-tray": Problem(cross_in_tray, (-1, 2, 3), 0.1, -2.06261),
    "Keane": Problem(keane, (-1, 2, 3), 1e-2, -0.67367),
    "Easom": Problem(easom, (-2, 6, 3), 1e-2, -1),
}
