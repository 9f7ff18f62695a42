"""How a table of results words its scores, its ranks and its budget."""

from collections.abc import Sequence

from uci_dropout.distributions.metrics import METRICS
from uci_dropout.formats.table import Bold
from uci_dropout.report.estimate import rounded
from uci_dropout.report.result import Result
from uci_dropout.report.standings import LEVEL, leaders, ranking


def heading(metric: str) -> str:
    return f"{METRICS[metric].label} {METRICS[metric].arrow}"


def score_cells(
    results: Sequence[Result], metric: str, verdicts: bool
) -> dict[tuple[str, str], str]:
    """By experiment and dataset."""
    best, cells = leaders(results, metric), {}
    for result in results:
        if result.has(metric):
            text = f"{_score(result, metric)} {_mark(result, metric, verdicts)}".rstrip()
            cells[result.name, result.dataset] = Bold(text) if result in best else text
    return cells


def _score(result: Result, metric: str) -> str:
    estimate = result.estimate(metric)
    if result.has_random_splits or result.diverged:
        return str(estimate)
    figures = estimate.mean, result.median(metric), result.worst(metric)
    return "{} ({}, {})".format(*(rounded(each, abs(each) / 10) for each in figures))


def _mark(result: Result, metric: str, verdicts: bool) -> str:
    if not result.complete:
        return f"(incomplete: {len(result.records)}/{result.total_splits})"
    return (result.verdict(metric) or "") if verdicts else ""


def rank_cells(results: Sequence[Result], metric: str) -> dict[str, str]:
    """By experiment."""
    ranks = ranking(results, metric)
    return {name: f"{rank:.1f}" for name, rank in ranks.means.items()} if ranks else {}


def seconds_cell(results: Sequence[Result]) -> str:
    """Over all their splits and workers."""
    known = [each.seconds * len(each.records) for each in results if each.seconds is not None]
    return rounded(sum(known), min(sum(known), 10)) if len(known) == len(results) else "unknown"


def caption(results: Sequence[Result], metrics: Sequence[str]) -> str:
    """Of results that share their family of splits."""
    is_random = results[0].has_random_splits
    if not is_random:
        text = "Test scores on gap splits, as mean (median, worst split)."
    elif any(len(result.records) > 1 for result in results):
        text = "Test scores, as mean ± standard error across splits."
    else:
        text = "Test scores on one split."
    if any(leaders(results, metric) for metric in metrics):
        ties = f", and any that a corrected paired t-test cannot tell from it (p ≥ {LEVEL})"
        text += f" Bold: the best{ties * is_random}."
    return text
