"""Figures of stored results. Each kind draws one panel for a dataset, or for a metric."""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from uci_dropout.distributions import metrics
from uci_dropout.errors import InputError
from uci_dropout.formats.escaping import plot_text
from uci_dropout.report import panels, published, search_panel
from uci_dropout.report.curves import curve_of
from uci_dropout.report.result import Result, by_experiment

Panel = Callable[[Axes], None]


class NothingToPlot(InputError):
    pass


def draw(kind: str, results: Sequence[Result], split: int | None = None) -> Figure:
    """`split` picks the split whose predictions are shown; by default the first."""
    colours = {name: f"C{i}" for i, name in enumerate(by_experiment(results))}
    titled = _panels(kind, results, colours, split)
    if not titled:
        raise NothingToPlot(f"these experiments have nothing to show in a {kind} plot")
    columns = min(3, len(titled))
    rows = math.ceil(len(titled) / columns)
    size = (10, 4.6) if kind == "published" else (4.2 * columns, 3.2 * rows + 0.4)
    figure = Figure(size, dpi=130, layout="constrained")
    for place, (title, panel) in enumerate(titled.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(plot_text(title))
        panel(axes)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if kind in ("published", "calibration", "curves", "track"):
        handles = [Line2D([], [], color=colour, marker="o") for colour in colours.values()]
        labels = list(map(plot_text, colours))
    if handles:
        across = min(len(handles), 2 * columns)
        figure.legend(handles, labels, loc="outside upper center", ncols=across, frameon=False)
    if notes := dict.fromkeys(f"{result.name} {result.note}." for result in results if result.note):
        figure.supxlabel(plot_text(textwrap.fill(" ".join(notes), int(14 * size[0]))), fontsize=8)
    return figure


def _panels(
    kind: str, results: Sequence[Result], colours: panels.Colours, split: int | None
) -> dict[str, Panel]:
    """By title."""
    found: dict[str, Panel] = {}
    if kind == "published":
        known = [result for result in results if result.published_column and not result.diverged]
        for metric in published.METRICS:
            if own := [result for result in known if result.has(metric)]:
                found[metrics.METRICS[metric].label] = partial(
                    panels.published, own, metric, colours
                )
    elif kind == "grid":
        for result in filter(search_panel.has_trials, results):
            found[_title([result], result.name)] = partial(search_panel.draw, result)
    elif kind == "track":
        for metric, dataset in product(metrics.TRACKED, dict.fromkeys(r.dataset for r in results)):
            if group := [
                each for each in results if each.dataset == dataset and curve_of(each, metric)
            ]:
                title = _title(group, metrics.METRICS[metric].label)
                found[title] = partial(panels.track, group, metric, colours)
    elif kind == "predictions":
        for result in results:
            number = next(iter(result.records)) if split is None else split
            if (
                number in result.records
                and len(result.run.arrays(number, "mean", "quantiles")) == 2
            ):
                title = f"{result.dataset} ({result.name}), split {number}"
                found[title] = partial(panels.predictions, result, number)
    else:
        panel, needed = (panels.curves, "loss") if kind == "curves" else (panels.calibration, "cdf")
        usable = [result for result in results if next(result.arrays(needed), None) is not None]
        for dataset in dict.fromkeys(result.dataset for result in usable):
            group = [result for result in usable if result.dataset == dataset]
            found[_title(group)] = partial(panel, group, colours)
    return found


def _title(results: Sequence[Result], *marks: str) -> str:
    if not all(result.complete for result in results):
        marks += ("incomplete",)
    return results[0].dataset + (f" ({', '.join(marks)})" if marks else "")
