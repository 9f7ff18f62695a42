"""What a reader of a table of results must know beside its figures."""

from collections import Counter
from collections.abc import Iterator, Sequence

from uci_dropout.distributions.metrics import METRICS
from uci_dropout.report.protocol_text import describe_protocol
from uci_dropout.report.published import PAIRED_LEVEL
from uci_dropout.report.result import WORST_RHAT, Result, by_experiment
from uci_dropout.report.summary import edge_counts, why_no_verdict

AGREEMENT = (
    "A score agrees if it is within two standard errors of the difference, plus rounding, "
    "of the published one."
)


def table_notes(
    results: Sequence[Result], metrics: Sequence[str], beside_published: Sequence[Result]
) -> list[str]:
    judged = any(result.verdict(metric) for result in beside_published for metric in metrics)
    notes = [AGREEMENT] if judged else []
    notes += _different_data(results)
    for name, experiment in by_experiment(results).items():
        own = list(experiment.values())
        notes += _caveats(name, own, beside_published)
        if apart := [result.dataset for result in own if result.chains_disagree]:
            notes.append(f"{name}'s chains disagree (R-hat > {WORST_RHAT}) on {', '.join(apart)}.")
    return list(dict.fromkeys(notes))


def table_details(results: Sequence[Result], metrics: Sequence[str]) -> list[str]:
    """What a paper would say in its text."""
    details = [describe_protocol(results)]
    for name, experiment in by_experiment(results).items():
        own = list(experiment.values())
        details += [*_paired_tests(name, own, metrics), *_edges(name, own), *_chains(name, own)]
    return details


def _chains(name: str, results: Sequence[Result]) -> Iterator[str]:
    if figures := [
        f"{result.dataset} {chains['rhat']:.2f} and {chains['ess']:.0f}"
        for result in results
        if (chains := result.chains)
    ]:
        yield f"{name}'s R-hat and effective samples: {'; '.join(figures)}."


def _different_data(results: Sequence[Result]) -> Iterator[str]:
    versions = {(result.dataset, *result.digests.values()) for result in results}
    for name, count in Counter(dataset for dataset, *_ in sorted(versions)).items():
        if count > 1:
            yield f"The experiments ran on different data or splits for {name}, so do not compare."


def _caveats(name: str, results: Sequence[Result], judged: Sequence[Result]) -> Iterator[str]:
    for result in results:
        if result.note:
            yield f"{name} {result.note}."
        if splits := ", ".join(map(str, result.diverged)):
            yield f"{name} diverged on {result.dataset}, split {splits}."
        if result in judged and (reason := why_no_verdict(result)):
            yield f"No verdict for {name}: {reason}."


def _paired_tests(name: str, results: Sequence[Result], metrics: Sequence[str]) -> Iterator[str]:
    ps = {
        f"{result.dataset} {METRICS[metric].label}": p
        for result in results
        for metric in metrics
        if (p := result.paired_p(metric)) is not None
    }
    if ps:
        failed = [f"{cell} (p = {p:.1g})" for cell, p in ps.items() if p <= PAIRED_LEVEL]
        smallest = f"the smallest p is {min(ps.values()):.2g}"
        outcome = f"it fails on {', '.join(failed)}" if failed else smallest
        yield (
            f"{name} passes {len(ps) - len(failed)} of {len(ps)} paired t-tests against the "
            f"reference's per-split results (p > {PAIRED_LEVEL}); {outcome}."
        )


def _edges(name: str, results: Sequence[Result]) -> Iterator[str]:
    counts = {result.dataset: edge_counts(result, least=0.5) for result in results}
    if edges := "; ".join(f"{dataset} ({text})" for dataset, text in counts.items() if text):
        yield f"{name} mostly chose on the edge of its search for {edges}."
