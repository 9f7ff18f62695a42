"""Minimising a function, with SciPy's conventions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from uci_dropout._usercode.loading import named_arguments
from uci_dropout.errors import InputError, require_not_negative, require_whole
from uci_dropout.swarm.directions import Cloud
from uci_dropout.swarm.motion import Motion, has_diverged, variance
from uci_dropout.swarm.objective import Objective

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

RESTART_GAP, RESTART_SHRINK = 1e-3, 3


class Status(IntEnum):
    """Why `minimize` stopped."""

    CONVERGED = 0
    ITERATION_LIMIT = 1
    DIVERGED = 2
    NOT_FINITE = 3
    COLLAPSED = 4
    STOPPED = 99  # SciPy's number


MESSAGES = {
    Status.CONVERGED: "The cloud has converged.",
    Status.ITERATION_LIMIT: "The iteration limit was reached.",
    Status.DIVERGED: "The cloud has diverged; try a smaller step.",
    Status.NOT_FINITE: "The function or its gradient gave a value that is NaN or infinite.",
    Status.COLLAPSED: "The cloud has collapsed: the particles must differ in every coordinate.",
    Status.STOPPED: "The callback raised StopIteration.",
}


def minimize(
    fun: Callable[..., Any],
    cloud: Any,
    method: str = "gradient_free",
    scheme: str = "euler_adaptive",
    *,
    args: tuple[Any, ...] = (),
    jac: Callable[..., Any] | bool | None = None,
    vectorized: bool = False,
    step: float = 0.01,
    tol: float = 1e-4,
    ftol: float = 0.0,
    maxiter: int = 10_000,
    restart: bool = False,
    record: bool = False,
    callback: Callable[..., object] | None = None,
    **coefficients: float,
) -> "OptimizeResult":
    """Move a cloud of particles towards a minimum of a function.

    Parameters
    ----------
    fun, args : `fun(x, *args)` takes one point.
    cloud : particles x dimensions.
    method : gradient_free, gradient or gradient_descent.
    scheme : euler, euler_adaptive, nesterov or nesterov_adaptive.
    jac : the gradient, or True if `fun` returns both. By default, central differences.
    vectorized : whether `fun` takes the whole cloud.
    step : its size, or its first size if the scheme adapts.
    tol : it stops when the cloud's mean variance is below this; gradient_descent, every gradient.
    ftol : or when the value at the cloud's mean changes by less than this.
    maxiter : or after this many iterations.
    restart : a cloud that ends away from the best point starts again there, a third the size.
    record : whether to keep the path.
    callback : gets the best point so far or, if its one argument is called `intermediate_result`,
        the whole result. It may raise StopIteration.
    coefficients : `attraction` (0), `attraction_growth` (1 an iteration), `repulsion` (0),
        `shaping` (0) and `locality` (1).

    In the result, `x` and `fun` are the best point seen, `nfev` counts every point evaluated, and
    `cloud` is the last cloud. With `record`, `path` is iterations x particles x dimensions.
    """
    x = np.array(cloud, float)
    if x.ndim != 2 or not x.size or not np.isfinite(x).all():
        raise InputError(f"cloud must be finite, particles x dimensions; its shape is {x.shape}")
    if jac not in (None, True, False) and not callable(jac):
        raise InputError(f"jac must be a function, True or None, not {jac!r}")
    growth = {} if method == "gradient_descent" else {"attraction_growth": 1.0}
    flight = _Flight(
        Objective(fun, jac, args if isinstance(args, tuple) else (args,), vectorized, x[0]),
        Motion(method, scheme, step, growth | coefficients),
        require_not_negative("tol", tol),
        require_not_negative("ftol", ftol),
        require_whole("maxiter", maxiter, 0, 10**9),
        callback,
        [] if record else None,
    )
    while True:
        status, end, value = flight.fly(x)
        x = flight.objective.best + (x - x.mean(0)) / RESTART_SHRINK
        missed = value - flight.objective.best_value > RESTART_GAP
        if not (restart and status == Status.CONVERGED and missed and variance(x) > tol):
            break
    result = flight.result(end)
    result.update(success=status == Status.CONVERGED, status=status, message=MESSAGES[status])
    if flight.path is not None:
        result.path = np.array(flight.path)
    return result


@dataclass
class _Flight:
    objective: Objective
    motion: Motion
    tol: float
    ftol: float
    maxiter: int
    callback: Callable[..., object] | None
    path: list[np.ndarray] | None
    iterations: int = field(default=0, init=False)

    def fly(self, x: np.ndarray) -> tuple[Status, np.ndarray, float]:
        """How it ended, the last cloud, and the value at that cloud's mean."""
        status, x = self._iterate(x)
        if status in (Status.DIVERGED, Status.NOT_FINITE):
            return status, x, np.nan
        value = self._value_at_mean(x)
        is_hole = status == Status.CONVERGED and self.motion.interacts and not np.isfinite(value)
        return Status.NOT_FINITE if is_hole else status, x, value

    def _iterate(self, x: np.ndarray) -> tuple[Status, np.ndarray]:
        motion, scheme, start = self.motion, self.motion.new_scheme(), variance(x)
        before, last_value = None, np.inf
        self._note(x)
        if motion.interacts and start <= self.tol:  # it would "converge" without having moved
            return Status.COLLAPSED, x
        for time in range(self.maxiter - self.iterations):
            if motion.has_collapsed(x):
                return Status.COLLAPSED, x
            values, gradients = self.objective.evaluate(x, motion.needs_gradients)
            if not all(each is None or np.isfinite(each).all() for each in (values, gradients)):
                return Status.NOT_FINITE, x
            with np.errstate(all="ignore"):
                now = motion.survey(Cloud(x, values, gradients, self.objective.best), time)
                if not motion.interacts and np.abs(now.uphill).max() < self.tol:
                    return Status.CONVERGED, x
                moved = scheme.move(x, now, before)
                if has_diverged(moved, start if motion.interacts else 0):
                    return Status.DIVERGED, x
            x, before = moved, partial(lambda survey: survey, now)
            self.iterations += 1
            self._note(x)
            if self._is_stopped(x):
                return Status.STOPPED, x
            value = self._value_at_mean(x) if self.ftol else np.nan
            is_level = time > 2 and abs(value - last_value) < self.ftol
            if is_level or (motion.interacts and variance(x) < self.tol):
                return Status.CONVERGED, x
            last_value = value
        return Status.ITERATION_LIMIT, x

    def _value_at_mean(self, x: np.ndarray) -> float:
        return float(self.objective.evaluate(x.mean(0, keepdims=True))[0][0])

    def _note(self, x: np.ndarray) -> None:
        if self.path is not None:
            self.path.append(x)

    def _is_stopped(self, x: np.ndarray) -> bool:
        try:
            if self.callback and named_arguments(self.callback) == ["intermediate_result"]:
                self.callback(intermediate_result=self.result(x))
            elif self.callback:
                self.callback(self.objective.best.copy())
        except StopIteration:
            return True
        return False

    def result(self, x: np.ndarray) -> "OptimizeResult":
        from scipy.optimize import OptimizeResult

        objective = self.objective
        counts = {"nit": self.iterations, "nfev": objective.nfev, "njev": objective.njev}
        best = {"x": objective.best.copy(), "fun": objective.best_value}
        return OptimizeResult(**best, cloud=x.copy(), **counts)
