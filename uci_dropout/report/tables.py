"""Results side by side: a column for each experiment, beside the published ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from uci_dropout.metrics import LABELS
from uci_dropout.report import published
from uci_dropout.report.formats import RENDERERS, Row, Table, as_csv
from uci_dropout.report.protocol_text import describe_protocol
from uci_dropout.report.result import Result
from uci_dropout.report.summary import edge_counts, why_no_verdict
from uci_dropout.store import Record, to_json

Experiments = dict[str, dict[str, Result]]  # by name, then by dataset


def render_results(
    results: Sequence[Result], metrics: Sequence[str], format_: str, with_published: bool = False
) -> str:
    if format_ == "json":
        return to_json([result.to_json() for result in results], indent=1)
    if format_ == "csv":
        return as_csv([_summary_row(result, metric) for result in results for metric in metrics])
    return RENDERERS[format_](results_table(results, metrics, with_published))


def by_experiment(results: Sequence[Result]) -> Experiments:
    experiments: Experiments = defaultdict(dict)
    for result in results:
        experiments[result.name][result.dataset] = result
    return dict(experiments)


def results_table(
    results: Sequence[Result], metrics: Sequence[str], with_published: bool = False
) -> Table:
    """A published column is there if asked for, or if some result followed its protocol."""
    experiments = by_experiment(results)
    datasets = list(dict.fromkeys(result.dataset for result in results))
    shown = [
        result
        for result in results
        if result.published_column and (with_published or not result.departures)
    ]
    columns = list(dict.fromkeys(result.published_column or "" for result in shown))
    known = {result.dataset for result in results if result.published_column}

    def row(dataset: str, metric: str) -> Row:
        ours = [_cell(experiment.get(dataset), metric) for experiment in experiments.values()]
        theirs = [published.figures().get((dataset, column, metric)) for column in columns]
        return [
            dataset,
            *ours,
            *(str(figure) if figure and dataset in known else "" for figure in theirs),
        ]

    def fits(label: str, dataset: str) -> Row:
        counts = [
            str(each[dataset].fits) if dataset in each else "" for each in experiments.values()
        ]
        return [label, *counts, *[""] * len(columns)]

    panels = {LABELS[metric]: [row(dataset, metric) for dataset in datasets] for metric in metrics}
    if len({tuple(fits("", dataset)) for dataset in datasets}) == 1:
        panels["budget"] = [fits("fits per split", datasets[0])]
    else:
        panels["fits per split"] = [fits(dataset, dataset) for dataset in datasets]
    header = ["dataset", *experiments, *(published.TITLES[column] for column in columns)]
    caption = f"Test scores, as mean ± standard error across splits. {describe_protocol(results)}"
    return Table(header, panels, caption, _notes(experiments, metrics, shown))


def _cell(result: Result | None, metric: str) -> str:
    if result is None:
        return ""
    mark = "" if result.complete else f"(incomplete: {len(result.records)}/{result.total_splits})"
    return f"{result.estimate(metric)} {result.verdict(metric) or mark}".rstrip()


def _notes(
    experiments: Experiments, metrics: Sequence[str], beside_published: Sequence[Result]
) -> list[str]:
    notes = []
    if any(result.verdict(metric) for result in beside_published for metric in metrics):
        notes.append(
            "A score agrees if it is within two standard errors of the difference, plus "
            "rounding, of the published one."
        )
    notes += _different_data_notes(
        [each for found in experiments.values() for each in found.values()]
    )
    for name, experiment in experiments.items():
        results = list(experiment.values())
        notes += dict.fromkeys(f"{name} {result.note}." for result in results if result.note)
        notes += [
            f"{name} diverged on {result.dataset}, split {', '.join(map(str, result.diverged))}."
            for result in results
            if result.diverged
        ]
        reasons = [why_no_verdict(result) for result in results if result in beside_published]
        notes += dict.fromkeys(f"No verdict for {name}: {reason}." for reason in reasons if reason)
        notes += _paired_note(name, results, metrics)
        edges = [
            f"{result.dataset} ({text})"
            for result in results
            if (text := edge_counts(result, least=0.5))
        ]
        if edges:
            notes.append(f"{name} mostly chose on the edge of its search for {'; '.join(edges)}.")
    return notes


def _different_data_notes(results: Sequence[Result]) -> list[str]:
    versions = {
        (each.dataset, *map(each.run.key["dataset"].get, ("data_digest", "split_digest")))
        for each in results
    }
    counts = Counter(dataset for dataset, *_ in sorted(versions))
    return [
        f"The columns ran on different data or splits for {name}, and cannot be compared."
        for name, count in counts.items()
        if count > 1
    ]


def _paired_note(name: str, results: Sequence[Result], metrics: Sequence[str]) -> list[str]:
    tests = {
        f"{result.dataset} {LABELS[metric]}": result.paired_p(metric)
        for result in results
        for metric in metrics
    }
    done = {cell: p for cell, p in tests.items() if p is not None}
    if not done:
        return []
    failed = [f"{cell} (p = {p:.1g})" for cell, p in done.items() if p <= published.PAIRED_LEVEL]
    outcome = (
        f"it fails on {', '.join(failed)}"
        if failed
        else f"the smallest p is {min(done.values()):.2g}"
    )
    return [
        f"{name} passes {len(done) - len(failed)} of {len(done)} paired t-tests against the "
        f"reference's per-split results (p > {published.PAIRED_LEVEL}); {outcome}."
    ]


def _summary_row(result: Result, metric: str) -> Record:
    return {
        "experiment": result.name,
        "dataset": result.dataset,
        "metric": metric,
        **result.metric_json(metric),
        "splits": len(result.records),
        "complete": result.complete,
        "diverged_splits": len(result.diverged),
        "fits_per_split": result.fits,
        "note": result.note,
    }


def listing(results: Sequence[Result], format_: str) -> str:
    """The stored experiments."""
    rows = [
        {
            "experiment": result.name,
            "dataset": result.dataset,
            "splits": f"{len(result.records)} of {result.total_splits}"
            + ("" if result.complete else " (incomplete)"),
            "epochs": result.settings.get("epochs", ""),
            "engine": f"{result.run.key['engine']} on {result.run.key['device']}",
            "folder": result.run.folder.name,
        }
        for result in results
    ]
    if format_ in ("csv", "json"):
        return as_csv(rows) if format_ == "csv" else to_json(rows, indent=1)
    cells = [[str(value) for value in row.values()] for row in rows]
    return RENDERERS[format_](
        Table(list(rows[0]), {"": cells}, "Stored experiments. Name some to see their scores.")
    )
