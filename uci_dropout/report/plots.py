"""Figures of stored results. Each kind draws one panel for a dataset, or for a metric."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from uci_dropout import metrics
from uci_dropout.errors import InputError
from uci_dropout.report import published
from uci_dropout.report.result import Result

Panel = Callable[[Axes], None]


class NothingToPlot(InputError):
    pass


def draw(kind: str, results: Sequence[Result], split: int | None = None) -> Figure:
    """`split` picks the split whose predictions are shown; by default the first."""
    colours = {
        name: f"C{i}" for i, name in enumerate(dict.fromkeys(result.name for result in results))
    }
    panels = _panels(kind, results, colours, split)
    if not panels:
        raise NothingToPlot(f"these experiments have nothing to show in a {kind} plot")
    columns = min(3, len(panels))
    rows = math.ceil(len(panels) / columns)
    size = (10, 4.6) if kind == "published" else (4.2 * columns, 3.2 * rows + 0.4)
    figure = Figure(size, dpi=130, layout="constrained")
    for place, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(_plain(title))
        panel(axes)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if kind in ("published", "calibration", "curves"):
        handles = [Line2D([], [], color=colour, marker="o") for colour in colours.values()]
        labels = list(map(_plain, colours))
    if handles:
        figure.legend(
            handles,
            labels,
            loc="outside upper center",
            ncols=min(len(handles), 2 * columns),
            frameon=False,
        )
    if notes := dict.fromkeys(f"{result.name} {result.note}." for result in results if result.note):
        figure.supxlabel(_plain(textwrap.fill(" ".join(notes), int(14 * size[0]))), fontsize=8)
    return figure


def _panels(
    kind: str, results: Sequence[Result], colours: dict[str, str], split: int | None
) -> dict[str, Panel]:
    if kind == "published":
        known = [result for result in results if result.published_column and not result.diverged]
        return {
            metrics.LABELS[metric]: partial(_published, known, metric, colours)
            for metric in published.METRICS
            if known
        }
    if kind == "grid":
        return {
            _title([result], True): partial(_grid, result) for result in results if _trials(result)
        }
    if kind == "predictions":
        shown = [
            (result, next(iter(result.records)) if split is None else split) for result in results
        ]
        return {
            f"{result.dataset} ({result.name}), split {number}": partial(
                _predictions, result.run.arrays(number)
            )
            for result, number in shown
            if number in result.records and number not in result.diverged
        }
    usable = [
        result
        for result in results
        if len(_stacked(result, "cdf" if kind == "calibration" else "loss"))
    ]
    groups = [
        [each for each in usable if each.dataset == name]
        for name in dict.fromkeys(each.dataset for each in usable)
    ]
    return {
        _title(group): partial(_calibration if kind == "calibration" else _curves, group, colours)
        for group in groups
    }


def _title(results: Sequence[Result], with_name: bool = False) -> str:
    marks = [results[0].name] * with_name + ["incomplete"] * any(
        not result.complete for result in results
    )
    return results[0].dataset + (f" ({', '.join(marks)})" if marks else "")


def _plain(text: str) -> str:
    """Dollar signs would start matplotlib's maths."""
    return text.replace("$", r"\$")


def _stacked(result: Result, name: str) -> list[np.ndarray]:
    arrays = (result.run.arrays(split).get(name, np.empty(0)) for split in result.records)
    return [array for array in arrays if len(array)]


def _published(results: Sequence[Result], metric: str, colours: dict[str, str], axes: Axes) -> None:
    datasets = list(dict.fromkeys(result.dataset for result in results))
    for result in results:
        ours, theirs = result.estimate(metric), result.published(metric)
        assert theirs is not None
        unit = theirs.mean / 100 if metric == "rmse" else 1
        shift = 0.6 * (list(colours).index(result.name) + 0.5) / len(colours) - 0.3
        axes.errorbar(
            (ours.mean - theirs.mean) / unit,
            datasets.index(result.dataset) + shift,
            xerr=2 * math.hypot(ours.se, theirs.se) / unit,
            fmt="o" if result.complete else "x",
            markersize=4,
            color=colours[result.name],
        )
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(datasets)), datasets)
    axes.set_ylim(len(datasets) - 0.5, -0.5)
    change = (
        "% above published (left is better)"
        if metric == "rmse"
        else "ours - published (right is better)"
    )
    axes.set_xlabel(
        f"{change}\nbars: two standard "
        f"errors{'' if all(each.complete for each in results) else '; x: incomplete'}"
    )


def _calibration(results: Sequence[Result], colours: dict[str, str], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color="black", linewidth=0.8)
    for result in results:
        axes.plot(
            *metrics.calibration_curve(np.concatenate(_stacked(result, "cdf"))),
            color=colours[result.name],
        )
    axes.set(
        xlabel="predicted quantile", ylabel="share of test rows below it", xlim=(0, 1), ylim=(0, 1)
    )


def _curves(results: Sequence[Result], colours: dict[str, str], axes: Axes) -> None:
    """The median and the quartiles across splits, of the final fit."""
    for result in results:
        curves = zip(_stacked(result, "epoch"), _stacked(result, "loss"), strict=True)
        epochs = max(_stacked(result, "epoch"), key=lambda each: each[-1])
        losses = [np.interp(epochs, *curve) for curve in curves]
        low, median, high = np.percentile(losses, [25, 50, 75], axis=0)
        axes.plot(epochs, median, color=colours[result.name])
        axes.fill_between(epochs, low, high, color=colours[result.name], alpha=0.2, linewidth=0)
    positive = all(
        (np.nan_to_num(loss, nan=1) > 0).all()
        for result in results
        for loss in _stacked(result, "loss")
    )
    axes.set(
        xscale="log", yscale="log" if positive else "linear", xlabel="epoch", ylabel="training loss"
    )


def _predictions(rows: dict[str, np.ndarray], axes: Axes) -> None:
    order = np.argsort(rows["mean"])
    lower, upper = rows["quantiles"][order][:, metrics.INTERVALS[90]].T
    rank = np.arange(len(order))
    axes.fill_between(rank, lower, upper, alpha=0.3, linewidth=0, label="90% interval")
    axes.plot(rank, rows["mean"][order], label="mean")
    axes.scatter(
        rank,
        rows["target"][order],
        s=min(10, 1500 / len(rank) + 0.5),
        color="black",
        linewidths=0,
        label="target",
    )
    axes.set(xlabel="test rows, by predicted mean", ylabel="target")


def _trials(result: Result) -> list[tuple[int, float, float, float]]:
    """Split, dropout, tau and validation log-likelihood."""
    return [
        (split, trial["choice"]["dropout"], trial["choice"]["tau"], trial["ll"])
        for split, record in result.records.items()
        for trial in record["trials"]
        if not trial["diverged"] and {"dropout", "tau"} <= trial["choice"].keys()
    ]


def _grid(result: Result, axes: Axes) -> None:
    """A heat map of a fixed grid; a scatter of trials where each split tried its own values."""
    splits, dropouts, taus, lls = np.array(_trials(result)).T
    if result.search == "bayesopt" or result.settings["tau"] is None:
        image = axes.scatter(taus, dropouts, c=lls, s=14, vmin=np.percentile(lls, 30))
        axes.set(xscale="log", yscale="log" if dropouts.all() else "linear")
    else:
        (_, layer), (ys, row), (xs, column) = (
            np.unique(each, return_inverse=True) for each in (splits, dropouts, taus)
        )
        best = np.full((layer.max() + 1, len(ys), len(xs)), np.nan)
        np.fmax.at(best, (layer, row, column), lls)  # over the optimizer's options
        means = best.mean(0)
        image = axes.imshow(means, origin="lower", aspect="auto")  # type: ignore[assignment]
        for (i, j), value in np.ndenumerate(means):
            colour = "white" if value < (np.nanmin(means) + np.nanmax(means)) / 2 else "black"
            axes.text(
                j,
                i,
                "diverged" if np.isnan(value) else f"{value:.3f}",
                ha="center",
                va="center",
                color=colour,
            )
        axes.set_xticks(range(len(xs)), [f"{x:g}" for x in xs])
        axes.set_yticks(range(len(ys)), [f"{y:g}" for y in ys])
    axes.set(xlabel="tau", ylabel="dropout")
    axes.figure.colorbar(image, ax=axes, label="validation log-likelihood")
