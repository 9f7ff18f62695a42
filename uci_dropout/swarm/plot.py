"""A cloud's recorded path, drawn over its function."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from uci_dropout.errors import InputError
from uci_dropout.swarm.objective import Objective

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_path(
    fun: Callable[..., Any],
    result: Any,
    ax: "Axes | None" = None,
    *,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
) -> "Axes":
    """Draw a two-dimensional `minimize(..., record=True)` over the function's contours.

    Parameters
    ----------
    fun, args, vectorized : as they were given to `minimize`.
    result : what it returned.
    ax : where to draw. By default, a new figure.
    """
    if "path" not in result or result.path.shape[2] != 2:
        raise InputError("plot_path needs a result in two dimensions, made with record=True")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    low, high = result.path.min((0, 1)), result.path.max((0, 1))
    margin = 0.1 * np.where(high > low, high - low, 1)
    xs, ys = np.meshgrid(*np.linspace(low - margin, high + margin, 150).T)
    objective = Objective(fun, None, args, vectorized, result.x)
    values = objective.evaluate(np.c_[xs.ravel(), ys.ravel()])[0].reshape(xs.shape)
    # Equal areas between levels, so that steep walls do not hide the valley.
    levels = np.unique(np.quantile(values[np.isfinite(values)], np.linspace(0, 1, 20) ** 2))
    ax.contour(xs, ys, values, levels, colors="0.75", linewidths=0.6, linestyles="solid")
    ax.plot(*result.path.transpose(2, 0, 1), color="C0", linewidth=0.8, alpha=0.7)
    ax.scatter(result.path[0, :, 0], result.path[0, :, 1], color="C0", s=14, label="start")
    x, y = result.x
    ax.scatter(x, y, color="C3", marker="*", s=130, zorder=3, label="best point")
    ax.legend()
    return ax
