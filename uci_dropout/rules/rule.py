"""What an update rule is: two pure, branch-free, portable functions.

    memory, coefficients = rule.coefficients(memory, options, lr, loss, noise)
    theta, state = rule.update(theta, gradient, state, coefficients)

`coefficients` does a step's scalar work in float64, and `update` applies it to each parameter.
Both run once for each tensor, with a fresh standard normal `noise`; `memory` belongs to the whole
network, so it must not depend on `noise` or `lr`. `memory` and `state` are tuples that start at 0.
If a rule `is_noisy`, `update` gets one more coefficient: a standard normal for each parameter.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from uci_dropout.errors import InputError, require_choice, require_fraction
from uci_dropout.portable import Function, Value

Values = tuple[Value, ...]
Scalars = tuple[Values, Values]  # the memory and the coefficients
Updated = tuple[Value, Values]  # theta and its state


@dataclass(frozen=True, eq=False)
class Rule:
    """An elementwise optimizer, which every engine compiles into its own loop.

    Parameters
    ----------
    coefficients : a step's scalar work.
    update : its work on each parameter.
    defaults : lr, then the options in the order that `coefficients` unpacks.
    memory : how many scalars are kept for each network.
    state : how many values are kept for each parameter.
    fractions : the options that must stay below 1.
    is_noisy : whether `update` gets a standard normal as its last coefficient.
    """

    coefficients: Function
    update: Function
    defaults: Mapping[str, Any]
    memory: int = 1
    state: int = 1
    fractions: tuple[str, ...] = ()
    is_noisy: bool = False

    def check(self, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            default = self.defaults[require_choice("optimizer option", name, self.defaults)]
            numbers = list(value) if isinstance(value, list | tuple) else [value]
            is_flag = isinstance(default, bool)
            if (
                isinstance(value, list | tuple) != isinstance(default, tuple)
                or len(numbers) != np.size(default)
                or not all(isinstance(x, Real) and 0 <= float(x) < math.inf for x in numbers)
                or (is_flag and value not in (0, 1))
            ):
                kind = "true or false" if is_flag else f"finite, not negative and like {default}"
                raise InputError(f"optimizer option {name} must be {kind}, not {value!r}")
            if name in self.fractions:
                for number in numbers:
                    require_fraction(name, number)

    def reads_noise(self, options: Mapping[str, Any]) -> bool:
        """Whether `coefficients` does. It has no branches, so any use of None fails or shows."""
        try:
            _, scalars = self.coefficients(
                (0.5,) * self.memory, self.flatten(options), 1.0, 1.0, None
            )
        except Exception:  # any other fault is reported where the rule is compiled
            return True
        return any(each is None for each in scalars)

    def flatten(self, options: Mapping[str, Any]) -> tuple[float, ...]:
        """The `options` argument of `coefficients`: everything but lr, with pairs spread out."""
        values = [options.get(name, value) for name, value in self.defaults.items() if name != "lr"]
        return tuple(float(number) for value in values for number in np.ravel(value))
