"""Functions on tiles, to float32's precision. LLVM would call libm once for each lane."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.tile_type import floor_log2, power_of_two

LOG_2 = math.log(2)
LOG_2_HEAD = 0.693359375  # few enough bits that its multiples are exact
ROUNDER = 1.5 * 2**23  # a float32 this large has no fraction
EXP2_SERIES = tuple(
    Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=Polynomial).coef.astype(float)
)


@inline
def exp(x: Any) -> Any:
    """Holds at exp(±80) beyond that, so the result is never infinite or denormal."""
    x = min(max(x, -80.0), 80.0)
    twos = x * (1 / LOG_2) + ROUNDER - ROUNDER
    r = x - twos * LOG_2_HEAD - twos * (LOG_2 - LOG_2_HEAD)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * power_of_two(twos)


@inline
def log(x: Any) -> Any:
    """For positive, normal x."""
    twos = floor_log2(x * math.sqrt(2))
    near_one = x * power_of_two(-twos)
    s = (near_one - 1) / (near_one + 1)
    return twos * LOG_2 + 2 * s * (1 + s * s * (1 / 3 + s * s * (1 / 5 + s * s * (1 / 7))))


@inline
def sigmoid(z: Any) -> Any:
    """A SiLU's main cost, hence a shorter `exp`, which is less precise only far from 0."""
    power = min(max(z * (-1 / LOG_2), -43.0), 43.0)  # keeps later products from going denormal
    twos = power + ROUNDER - ROUNDER
    r = power - twos
    c0, c1, c2, c3, c4, c5 = EXP2_SERIES
    series = c0 + r * (c1 + r * (c2 + r * (c3 + r * (c4 + r * c5))))
    return 1 / (1 + series * power_of_two(twos))
