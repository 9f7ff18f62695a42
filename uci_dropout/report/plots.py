"""Figures of stored results. Each kind draws one panel for a dataset, or for a metric."""

import logging
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, product
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from uci_dropout.datasets.splits import STANDARD
from uci_dropout.distributions import metrics
from uci_dropout.errors import InputError
from uci_dropout.formats.escaping import plot_text
from uci_dropout.report import panels, published, rank_panel, search_panel
from uci_dropout.report.curves import curve_of
from uci_dropout.report.result import Result, by_dataset, by_experiment, by_family
from uci_dropout.report.standings import ranking

log = logging.getLogger(__name__)

Panel = Callable[[Axes], None]
PALETTE = [*(f"C{i}" for i in range(10)), "black", "gold", "navy", "lime"]


class NothingToPlot(InputError):
    pass


def save_plots(
    kinds: Sequence[str],
    results: Sequence[Result],
    folder: Path,
    formats: Sequence[str],
    split: int | None = None,
    *,
    is_asked: bool,
) -> Iterator[Path]:
    """A kind with nothing to show is an error if it `is_asked` for. Each family has its files."""
    for kind, own in product(kinds, by_family(results)):
        try:
            figure, family = draw(kind, own, split), own[0].run.split_family
        except NothingToPlot as error:
            if is_asked:
                raise
            log.info("Skipped: %s", error)
            continue
        folder.mkdir(parents=True, exist_ok=True)
        for format_ in formats:
            file = folder / f"{kind}{f'-{family}' * (family != STANDARD)}.{format_}"
            with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3
                figure.savefig(file)
            yield file


def draw(kind: str, results: Sequence[Result], split: int | None = None) -> Figure:
    """`split` picks the split whose predictions are shown; by default the first."""
    colours = dict(zip(by_experiment(results), cycle(PALETTE)))
    titled = _panels(kind, results, colours, split)
    if not titled:
        raise NothingToPlot(f"these experiments have nothing to show in a {kind} plot")
    columns = 1 if kind == "ranks" else min(3, len(titled))
    rows = math.ceil(len(titled) / columns)
    sizes = {"published": (10, 4.6), "ranks": (9, (1.6 + 0.14 * len(colours)) * rows)}
    size = sizes.get(kind, (4.2 * columns, 3.2 * rows + 0.4))
    figure = Figure(size, dpi=130, layout="constrained")
    for place, (title, panel) in enumerate(titled.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(plot_text(title))
        panel(axes)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if kind in ("published", "calibration", "curves", "track", "cost"):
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
        known = [result for result in results if not result.diverged]
        for metric in published.METRICS:
            if own := [
                each for each in known if each.has(metric) and panels.has_scale(each, metric)
            ]:
                found[metrics.METRICS[metric].label] = partial(
                    panels.published, own, metric, colours
                )
    elif kind == "ranks":
        for metric in ("ll", "rmse"):
            if (ranks := ranking(results, metric)) and len(ranks.names) > 2:
                found[metrics.METRICS[metric].label] = partial(rank_panel.draw, ranks)
    elif kind == "cost":
        timed = [each for each in results if each.seconds and each.has("ll") and not each.diverged]
        for group in by_dataset(timed).values():
            if group[1:]:
                found[_title(group)] = partial(panels.cost, group, colours)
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
        for group in by_dataset(usable).values():
            found[_title(group)] = partial(panel, group, colours)
    return found


def _title(results: Sequence[Result], *marks: str) -> str:
    if not all(result.complete for result in results):
        marks += ("incomplete",)
    return results[0].dataset + (f" ({', '.join(marks)})" if marks else "")
