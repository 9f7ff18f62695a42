"""The few lines that end a run."""

from uci_dropout.distributions.metrics import METRICS
from uci_dropout.errors import counted
from uci_dropout.report import published
from uci_dropout.report.result import Result


def summarise(result: Result) -> str:
    count = len(result.records)
    splits = (
        counted(count, "split") if result.complete else f"{count} of {result.total_splits} splits"
    )
    fits = counted(result.fits, "fit") if result.fits else "an unknown number of fits"
    lines = [f"{result.dataset} ({result.name}): {splits}, {fits} per split"]
    # Where a prediction has no mean or no density, the next best scores stand in.
    metrics = [
        name for name in (*published.METRICS, "crps", "coverage90", "width90") if result.has(name)
    ]
    lines += [_metric_line(result, metric) for metric in metrics[:2]]
    if result.runs[1:]:
        spreads = (f"{METRICS[name].label} {result.seed_spread(name):.2g}" for name in metrics[:2])
        lines.append(f"Deviation between {len(result.runs)} seeds: {', '.join(spreads)}.")
        if not any(result.seed_spread(name) for name in metrics):
            lines.append("The seed changed nothing: the model draws nothing, or fixes its own.")
    return "\n  ".join(lines + _remarks(result))


def _metric_line(result: Result, metric: str) -> str:
    line = f"{METRICS[metric].label:<15}{result.estimate(metric)!s:<22}"
    if not (result.has_random_splits or result.diverged):
        line += f"median {result.median(metric):.4g}, worst split {result.worst(metric):.4g}"
    if theirs := result.published(metric):
        title = published.TITLES[result.published_column or ""]
        line += f"{title} {theirs!s:<22}{result.verdict(metric) or ''}"
    if (p := result.paired_p(metric)) is not None:
        failure = "" if p > published.PAIRED_LEVEL else ": fails the paired test"
        line += f" (paired p = {p:.2g}{failure})"
    return line.rstrip()


def _remarks(result: Result) -> list[str]:
    lines = [f"This search {result.note}."] if result.note else []
    if diverged := ", ".join(map(str, result.diverged)):
        lines.append(f"Diverged on split {diverged}, so there is no mean.")
    if lacking := [METRICS[name].label for name in published.METRICS if not result.has(name)]:
        lines.append(f"These predictions give no {' and no '.join(lacking)}.")
    if chains := result.chains:
        verdict = "The chains disagree" if result.chains_disagree else "The chains agree"
        lines.append(
            f"{verdict}: R-hat {chains['rhat']:.2f}, {chains['ess']:.0f} effective samples."
        )
    if result.edges:
        lines.append(f"On the edge of the search: {edge_counts(result)} splits.")
    if any(map(result.published, published.METRICS)) and (reason := why_no_verdict(result)):
        lines.append(f"No verdict: {reason}.")
    return lines


def edge_counts(result: Result, least: float = 0) -> str:
    """The edges that more than the share `least` of the splits chose."""
    splits = len(result.records)
    return ", ".join(
        f"{edge} in {count}/{splits}"
        for edge, count in result.edges.most_common()
        if count > least * splits
    )


def why_no_verdict(result: Result) -> str | None:
    others = [name for name in result.departures if name not in ("optimizer_code", "method")]
    reasons = ["its recipe is not the published one"] * ("method" in result.departures)
    if "epochs" in others and (known := published.EPOCHX.get(result.published_column or "")):
        others.remove("epochs")
        reasons.append(f"the published {known}, and this is --epochx {result.epochx}")
    if others:
        reasons.append(f"the published protocol has other settings for {', '.join(others)}")
    if not result.complete:
        reasons.append("the published figures cover all splits")
    if result.total_splits == 1:
        reasons.append("one split has no standard error")
    return "; ".join(reasons) or None
