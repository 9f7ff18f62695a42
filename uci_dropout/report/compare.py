"""Two experiments, paired split by split.

The splits share most of their training rows, so their scores are not independent. Nadeau and
Bengio's correction (2003) widens the variance of a mean difference from 1/n to 1/n + test/train.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import stdtrit

from uci_dropout.distributions.metrics import METRICS
from uci_dropout.errors import InputError
from uci_dropout.formats import RENDERERS
from uci_dropout.formats.table import Row, Table, as_csv
from uci_dropout.report.estimate import rounded, two_sided_p
from uci_dropout.report.protocol_text import describe_protocol
from uci_dropout.report.result import Result
from uci_dropout.store import to_json


@dataclass(frozen=True)
class Comparison:
    dataset: str
    metric: str
    a: str
    b: str
    a_mean: float
    b_mean: float
    difference: float  # b - a
    low: float  # of the 95% interval
    high: float
    wins: int  # for b
    losses: int
    ties: int
    p: float
    holm_p: float
    a_fits: int | None
    b_fits: int | None
    complete: bool
    note: str | None
    differences: dict[int, float]  # by split


def pair_up(a: Sequence[Result], b: Sequence[Result]) -> list[tuple[Result, Result]]:
    """The datasets and the splits that both have finished."""
    pairs = []
    for first, second in ((x, y) for x in a for y in b if x.dataset == y.dataset):
        for what, digest in first.digests.items():
            if digest != second.digests[what]:
                both = f"{first.name} and {second.name}"
                raise InputError(f"{both} ran {first.dataset} on different {what}")
        if shared := [split for split in first.records if split in second.records]:
            pairs.append((first.only(shared), second.only(shared)))
    if not pairs:
        raise InputError(f"{a[0].name} and {b[0].name} have no split of any dataset in common")
    return pairs


def compare(pairs: Sequence[tuple[Result, Result]], metric: str) -> list[Comparison]:
    found = [compare_pair(a, b, metric) for a, b in pairs if a.has(metric) and b.has(metric)]
    adjusted = holm([each.p for each in found])
    return [replace(each, holm_p=p) for each, p in zip(found, adjusted, strict=True)]


def compare_pair(a: Result, b: Result, metric: str) -> Comparison:
    first, second = a.values(metric), b.values(metric)
    differences, count = second - first, len(first)
    mean, half_width, p = float(differences.mean()), math.nan, math.nan
    if a.has_random_splits and count > 1 and math.isfinite(mean):
        overlap = np.mean([each["test_rows"] / each["train_rows"] for each in a.records.values()])
        error = math.sqrt(differences.var(ddof=1) * (1 / count + overlap))
        half_width = float(stdtrit(count - 1, 0.975)) * error
        p = two_sided_p(mean, error, count - 1)
    cost_a, cost_b = costs(first, metric), costs(second, metric)
    return Comparison(
        *(a.dataset, metric, a.name, b.name),
        a_mean=float(first.mean()),
        b_mean=float(second.mean()),
        difference=mean,
        low=mean - half_width,
        high=mean + half_width,
        wins=int((cost_b < cost_a).sum()),
        losses=int((cost_b > cost_a).sum()),
        ties=int((cost_b == cost_a).sum()),
        p=p,
        holm_p=math.nan,
        a_fits=a.fits,
        b_fits=b.fits,
        complete=a.complete,
        note=" ".join(f"{each.name} {each.note}." for each in (a, b) if each.note) or None,
        differences=dict(zip(a.records, differences.tolist(), strict=True)),
    )


def costs(values: np.ndarray, metric: str) -> np.ndarray:
    """Lower is better, and a diverged split is worst."""
    return np.where(np.isnan(values), np.inf, METRICS[metric].cost(values))


def holm(ps: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, over the tests that could be made."""
    order = sorted((i for i, p in enumerate(ps) if not math.isnan(p)), key=ps.__getitem__)
    adjusted, highest = list(ps), 0.0
    for rank, i in enumerate(order):
        adjusted[i] = highest = max(highest, min(1.0, (len(order) - rank) * ps[i]))
    return adjusted


def render_comparison(
    a: Sequence[Result], b: Sequence[Result], metrics: Sequence[str], format_: str
) -> str:
    pairs = pair_up(a, b)
    panels = {metric: compare(pairs, metric) for metric in metrics}
    rows = [asdict(each) for panel in panels.values() for each in panel]
    if format_ == "json":
        return to_json(rows, indent=1)
    if format_ == "csv":
        return as_csv([{name: row[name] for name in row if name != "differences"} for row in rows])
    first, second = a[0].name, b[0].name
    caption = (
        f"Differences are {second} minus {first}, and wins and losses are {second}'s, by split. "
    )
    if a[0].has_random_splits:
        caption += (
            "Intervals and p are from the Nadeau-Bengio corrected t-test; "
            "Holm's p is adjusted across datasets."
        )
    else:
        caption += "Gap splits are not exchangeable, so there is no test."
    protocol = describe_protocol([result for pair in pairs for result in pair])
    notes = list(dict.fromkeys(row["note"] for row in rows if row["note"]))
    datasets = {result.dataset for result in (*a, *b)}
    if unpaired := ", ".join(sorted(datasets - {result.dataset for result, _ in pairs})):
        notes.append(f"Not compared, for lack of splits that both have finished: {unpaired}.")
    if blank := [METRICS[name].label for name, panel in panels.items() if len(panel) < len(pairs)]:
        notes.append(
            f"Not compared where a model's predictions cannot give it: {', '.join(blank)}."
        )
    header = ["dataset", first, second, "difference", "95% interval"]
    header += ["wins", "losses", "p", "Holm p", "fits"]
    body = {METRICS[metric].label: list(map(_row, panel)) for metric, panel in panels.items()}
    table = Table(header, body, caption, notes, [protocol], label=f"{first}-{second}")
    return RENDERERS[format_](table.without_empty_columns())


def _row(each: Comparison) -> Row:
    tested = not math.isnan(each.p)
    means = each.a_mean, each.b_mean, each.difference, each.low, each.high
    a, b, difference, low, high = (
        "diverged" if math.isnan(x) else rounded(x, each.high - each.difference) for x in means
    )
    return [
        each.dataset + ("" if each.complete else f" (incomplete: {len(each.differences)} splits)"),
        *(a, b, difference, f"{low} to {high}" if tested else "", str(each.wins), str(each.losses)),
        *(f"{p:.2g}" if tested else "" for p in (each.p, each.holm_p)),
        ", ".join(str(fits or "unknown") for fits in (each.a_fits, each.b_fits)),
    ]
