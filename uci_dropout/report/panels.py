"""What is drawn on one pair of axes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from uci_dropout.distributions import metrics
from uci_dropout.report.curves import curve_of
from uci_dropout.report.result import Result

Colours = Mapping[str, str]  # by experiment
CHANGES = {"rmse": "% above published (left is better)", "ll": "ours - published (right is better)"}


def has_scale(result: Result, metric: str) -> bool:
    """Whether there is a published figure to measure it by. An RMSE printed as 0.00 is none."""
    theirs = result.published(metric)
    return bool(theirs and (theirs.mean or metric != "rmse"))


def published(results: Sequence[Result], metric: str, colours: Colours, axes: Axes) -> None:
    datasets = list(dict.fromkeys(result.dataset for result in results))
    for result in results:
        ours, theirs = result.estimate(metric), result.published(metric)
        assert theirs is not None
        unit = theirs.mean / 100 if metric == "rmse" else 1
        shift = 0.6 * (list(colours).index(result.name) + 0.5) / len(colours) - 0.3
        axes.errorbar(
            (ours.mean - theirs.mean) / unit,
            datasets.index(result.dataset) + shift,
            xerr=2 * math.hypot(np.nan_to_num(ours.se), theirs.se) / unit,
            fmt="o" if result.complete else "x",
            markersize=4,
            color=colours[result.name],
        )
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(datasets)), datasets)
    axes.set_ylim(len(datasets) - 0.5, -0.5)
    crosses = "" if all(result.complete for result in results) else "; x: incomplete"
    axes.set_xlabel(f"{CHANGES[metric]}\nbars: two standard errors{crosses}")


def cost(results: Sequence[Result], colours: Colours, axes: Axes) -> None:
    """By the median, which one ruinous split does not sweep off the panel."""
    for result in results:
        axes.plot(result.seconds or 0, result.median("ll"), "o", color=colours[result.name])
    axes.set(xscale="log", xlabel="seconds per split, on one core", ylabel="median log-likelihood")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def calibration(results: Sequence[Result], colours: Colours, axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color="black", linewidth=0.8)
    for result in results:
        nominal, observed = metrics.calibration_curve(np.concatenate([*result.arrays("cdf")]))
        axes.plot(nominal, observed, color=colours[result.name])
    axes.set(xlabel="predicted quantile", ylabel="share of test rows below it")
    axes.set(xlim=(0, 1), ylim=(0, 1))


def curves(results: Sequence[Result], colours: Colours, axes: Axes) -> None:
    """The median and the quartiles across splits, of the final fit."""
    scale = "log"
    for result in results:
        every_epochs, every_loss = list(result.arrays("epoch")), result.arrays("loss")
        epochs = max(every_epochs, key=lambda each: each[-1])
        losses = [np.interp(epochs, *curve) for curve in zip(every_epochs, every_loss, strict=True)]
        low, median, high = np.percentile(losses, [25, 50, 75], axis=0)
        axes.plot(epochs, median, color=colours[result.name])
        axes.fill_between(epochs, low, high, color=colours[result.name], alpha=0.2, linewidth=0)
        scale = "linear" if (low <= 0).any() else scale
    axes.set(xscale="log", yscale=scale, xlabel="epoch", ylabel="training loss")


def track(results: Sequence[Result], metric: str, colours: Colours, axes: Axes) -> None:
    """Early scores would flatten the rest, so they run off the panel."""
    late = []
    for result in results:
        curve = curve_of(result, metric)
        assert curve is not None
        axes.plot(curve.steps, curve.test, color=colours[result.name])
        axes.plot(curve.steps, curve.validation, ":", color=colours[result.name])
        late += [*curve.test[len(curve.test) // 4 :], *curve.validation[len(curve.test) // 4 :]]
    low, high = np.nanmin(late), np.nanmax(late)
    if low < high:
        axes.set_ylim(low - (high - low) / 5, high + (high - low) / 5)
    axes.set(xscale="log", xlabel="steps", ylabel="test (solid), validation (dotted)")


def predictions(result: Result, split: int, axes: Axes) -> None:
    rows = result.run.arrays(split)
    order = np.argsort(rows["mean"])
    lower, upper = rows["quantiles"][order][:, metrics.INTERVALS[90]].T
    rank, size = np.arange(len(order)), min(10, 1500 / len(order) + 0.5)
    axes.fill_between(rank, lower, upper, alpha=0.3, linewidth=0, label="90% interval")
    axes.plot(rank, rows["mean"][order], label="mean")
    axes.scatter(rank, rows["target"][order], size, "black", linewidths=0, label="target")
    axes.set(xlabel="test rows, by predicted mean", ylabel="target")
