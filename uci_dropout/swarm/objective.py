"""A user's function as the swarm calls it: on whole clouds, with every evaluation counted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uci_dropout.errors import InputError

DIFFERENCE_STEP = np.finfo(float).eps ** (1 / 3)  # balances a central difference's two errors


@dataclass
class Objective:
    fun: Callable[..., Any]
    jac: Callable[..., Any] | bool | None
    args: tuple[Any, ...]
    vectorized: bool
    best: np.ndarray
    best_value: float = field(default=np.nan, init=False)
    nfev: int = field(default=0, init=False)
    njev: int = field(default=0, init=False)

    def evaluate(
        self, x: np.ndarray, with_gradients: bool = False
    ) -> tuple[np.ndarray, np.ndarray | None]:
        values, gradients = self._values(x)
        usable = np.where(np.isfinite(values), values, np.inf)
        if usable.min() < np.nan_to_num(self.best_value, nan=np.inf):
            self.best, self.best_value = x[usable.argmin()].copy(), float(usable.min())
        if not with_gradients:
            return values, None
        self.njev += len(x)
        if gradients is None:
            gradients = self._call(self.jac, x) if callable(self.jac) else self._differences(x)
        return values, _shaped("jac", gradients, x.shape)

    def _values(self, x: np.ndarray) -> tuple[np.ndarray, Any]:
        self.nfev += len(x)
        values, gradients = self._call(self.fun, x), None
        if self.jac is True:
            values, gradients = values if self.vectorized else zip(*values, strict=True)
        return _shaped("fun", values, (len(x),)), gradients

    def _call(self, function: Callable[..., Any], x: np.ndarray) -> Any:
        x = x.copy()  # the function may write to its argument
        if self.vectorized:
            return function(x, *self.args)
        return [function(point, *self.args) for point in x]

    def _differences(self, x: np.ndarray) -> np.ndarray:
        gradients = np.empty_like(x)
        for k in range(x.shape[1]):
            above, below = x.copy(), x.copy()
            step = DIFFERENCE_STEP * np.maximum(1, np.abs(x[:, k]))
            above[:, k] += step
            below[:, k] -= step
            gradients[:, k] = (self._values(above)[0] - self._values(below)[0]) / (2 * step)
        return gradients


def _shaped(name: str, result: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(result, float)
    if array.squeeze().shape != tuple(size for size in shape if size != 1):
        raise InputError(f"{name} gave shape {array.shape} for {shape[0]} particles, not {shape}")
    return array.reshape(shape)
