"""Tracked scores during training, and how soon each experiment reaches a score."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uci_dropout.distributions.metrics import METRICS, TRACKED
from uci_dropout.formats.table import Row
from uci_dropout.report.result import Result, by_experiment


class Curve(NamedTuple):
    """Means over the splits, at each tracked point."""

    steps: np.ndarray
    seconds: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def curve_of(result: Result, metric: str) -> Curve | None:
    """None unless every split was tracked, and has this score."""
    tracks = [record.get("track") for records in result.by_seed for record in records.values()]
    if not all(track and metric in track[-1]["test"] for track in tracks):
        return None
    columns = [
        np.array(
            [
                (
                    each["steps"],
                    each["seconds"],
                    *(each[part].get(metric, np.nan) for part in Curve._fields[2:]),
                )
                for each in track or ()
            ]
        ).T
        for track in tracks
    ]
    steps = max((own[0] for own in columns), key=max)  # splits may have chosen other lengths
    aligned = [[np.interp(steps, own[0], values) for values in own[1:]] for own in columns]
    return Curve(steps, *np.mean(aligned, axis=0))


def reach_panels(
    results: Sequence[Result], metrics: Sequence[str], targets: Mapping[str, float]
) -> dict[str, list[Row]]:
    """Without a target it is the worst of the experiments' best scores, which all of them reach."""
    experiments = by_experiment(results)
    panels: dict[str, list[Row]] = {}
    for metric in [name for name in TRACKED if name in metrics or name in targets]:
        rows: list[Row] = []
        cost = METRICS[metric].cost
        for dataset in dict.fromkeys(result.dataset for result in results):
            found = (own.get(dataset) for own in experiments.values())
            curves = [each and curve_of(each, metric) for each in found]
            if bests := [each.test[np.nanargmin(cost(each.test))] for each in curves if each]:
                target = targets.get(metric, max(bests, key=cost))
                cells = [_time_to_reach(each, metric, target) if each else "" for each in curves]
                rows.append([f"{dataset}, {target:.4g}", *cells])
        if rows:
            panels[f"steps and seconds to reach a test {METRICS[metric].label}"] = rows
    return panels


def _time_to_reach(curve: Curve, metric: str, target: float) -> str:
    cost = METRICS[metric].cost
    if not (reached := cost(curve.test) <= cost(np.array(target))).any():
        return "never"
    return f"{curve.steps[reached.argmax()]:,.0f} steps, {curve.seconds[reached.argmax()]:.2g} s"
