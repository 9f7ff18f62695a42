"""The validation log-likelihood over whatever a run searched, drawn on one pair of axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from uci_dropout.formats.escaping import plot_text
from uci_dropout.report.result import Result
from uci_dropout.store import Record

LABEL = "validation log-likelihood"


def has_trials(result: Result) -> bool:
    scored = any("ll" in trial for record in result.records.values() for trial in record["trials"])
    return scored and bool(result.description["searched"])


def draw(result: Result, axes: Axes) -> None:
    """Means over the splits if they all tried one grid, and otherwise each trial as a dot.

    Beyond two axes, each cell shows its best over the others.
    """
    names = result.description["searched"][:2]
    splits = [record["trials"] for record in result.records.values()]
    trials = [trial for own in splits for trial in own]
    ticks = [_distinct([trial["choice"][name] for trial in trials]) for name in names]
    cells = [{_cell(trial, names, ticks) for trial in own} for own in splits]
    if all(len(own) == np.prod(list(map(len, ticks))) for own in cells):
        best = np.full((len(splits), *map(len, ticks)), np.nan)
        for split, own in enumerate(splits):
            for trial in own:
                place = split, *_cell(trial, names, ticks)
                best[place] = np.fmax(best[place], trial.get("ll", np.nan))
        (_profile if len(names) == 1 else _heat_map)(best.mean(0), ticks, axes)
    else:
        _scatter([trial for trial in trials if "ll" in trial], names, axes)
    axes.set(xlabel=plot_text(names[-1]), ylabel=plot_text(names[0]) if names[1:] else LABEL)


def _distinct(values: Sequence[Any]) -> list[Any]:
    distinct = list({repr(value): value for value in values}.values())
    return sorted(distinct) if _are_numbers(distinct) else distinct


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _cell(trial: Record, names: Sequence[str], ticks: Sequence[list[Any]]) -> tuple[int, ...]:
    pairs = zip(names, ticks, strict=True)
    return tuple(values.index(trial["choice"][name]) for name, values in pairs)


def _labels(values: Sequence[Any]) -> list[str]:
    return [plot_text(f"{each:.3g}" if isinstance(each, float) else str(each)) for each in values]


def _profile(means: np.ndarray, ticks: Sequence[list[Any]], axes: Axes) -> None:
    axes.plot(means, "o-" if _are_numbers(ticks[0]) else "o")
    axes.set_xticks(range(len(means)), _labels(ticks[0]), rotation=30, ha="right")


def _heat_map(means: np.ndarray, ticks: Sequence[list[Any]], axes: Axes) -> None:
    middle = (np.fmin.reduce(means, None) + np.fmax.reduce(means, None)) / 2
    for (i, j), value in np.ndenumerate(means):
        text = "diverged" if np.isnan(value) else f"{value:.3f}"
        axes.text(j, i, text, ha="center", va="center", c="white" if value < middle else "black")
    axes.set_xticks(range(means.shape[1]), _labels(ticks[1]))
    axes.set_yticks(range(means.shape[0]), _labels(ticks[0]))
    axes.figure.colorbar(axes.imshow(means, origin="lower", aspect="auto"), ax=axes, label=LABEL)


def _scatter(trials: Sequence[Record], names: Sequence[str], axes: Axes) -> None:
    lls, places = [trial["ll"] for trial in trials], []
    for name, set_scale in zip(names[::-1], (axes.set_xscale, axes.set_yscale), strict=False):
        values = [trial["choice"][name] for trial in trials]
        places.append(values if _are_numbers(values) else _labels(values))
        if _are_numbers(values) and min(values) > 0:
            set_scale("log")
    if len(places) == 1:
        axes.scatter(places[0], lls, s=14)
    else:
        dots = axes.scatter(places[0], places[1], c=lls, s=14, vmin=np.percentile(lls, 30))
        axes.figure.colorbar(dots, ax=axes, label=LABEL)
