"""Results side by side: a column for each experiment, beside the published ones."""

from collections.abc import Mapping, Sequence

from uci_dropout.distributions.metrics import METRICS
from uci_dropout.errors import InputError
from uci_dropout.formats.table import RENDERERS, Row, Table, as_csv
from uci_dropout.report import published
from uci_dropout.report.curves import reach_panels
from uci_dropout.report.notes import table_notes
from uci_dropout.report.protocol_text import describe_protocol
from uci_dropout.report.result import Result, by_experiment
from uci_dropout.store import Record, to_json


def render_results(
    results: Sequence[Result],
    metrics: Sequence[str],
    format_: str,
    with_published: bool = False,
    reach: Mapping[str, float] | None = None,
) -> str:
    """`reach` has the scores whose cost in steps and seconds is wanted."""
    if reach and not (format_ in RENDERERS and reach_panels(results, (), reach)):
        raise InputError("--reach needs runs made with --track, and text, markdown or latex")
    if format_ == "json":
        return to_json([result.to_json() for result in results], indent=1)
    if format_ == "csv":
        return as_csv([_summary_row(result, metric) for result in results for metric in metrics])
    return RENDERERS[format_](results_table(results, metrics, with_published, reach or {}))


def results_table(
    results: Sequence[Result],
    metrics: Sequence[str],
    with_published: bool,
    reach: Mapping[str, float],
) -> Table:
    """A published column is there if asked for, or if some result followed its protocol."""
    experiments = by_experiment(results)
    datasets = list(dict.fromkeys(result.dataset for result in results))
    of_the_nine = [result for result in results if result.published_column]
    shown = [result for result in of_the_nine if with_published or not result.departures]
    columns = list(dict.fromkeys(result.published_column or "" for result in shown))
    known = {result.dataset for result in of_the_nine}

    def row(dataset: str, metric: str) -> Row:
        ours = [_cell(experiment.get(dataset), metric) for experiment in experiments.values()]
        theirs = [published.figures().get((dataset, column, metric)) for column in columns]
        return [dataset, *ours, *(str(each or "") if dataset in known else "" for each in theirs)]

    def fits(label: str, dataset: str) -> Row:
        found = [experiment.get(dataset) for experiment in experiments.values()]
        return [label, *(each.budget if each else "" for each in found), *[""] * len(columns)]

    panels = {
        METRICS[metric].label: [row(dataset, metric) for dataset in datasets] for metric in metrics
    }
    if len({tuple(fits("", dataset)) for dataset in datasets}) == 1:
        panels["budget"] = [fits("fits per split", datasets[0])]
    else:
        panels["fits per split"] = [fits(dataset, dataset) for dataset in datasets]
    blanks = [""] * len(columns)
    extras = _seed_panels(results, metrics) | reach_panels(results, metrics, reach)
    panels |= {title: [[*cells, *blanks] for cells in rows] for title, rows in extras.items()}
    header = ["dataset", *experiments, *(published.TITLES[column] for column in columns)]
    caption = f"Test scores, as mean ± standard error across splits. {describe_protocol(results)}"
    return Table(header, panels, caption, table_notes(results, metrics, shown))


def _seed_panels(results: Sequence[Result], metrics: Sequence[str]) -> dict[str, list[Row]]:
    experiments = by_experiment(results).values()
    pooled = list(dict.fromkeys(result.dataset for result in results if result.runs[1:]))

    def cell(result: Result | None, metric: str) -> str:
        spread = result.seed_spread(metric) if result and result.has(metric) else None
        return "" if spread is None else f"{spread:.2g}"

    return {
        f"{METRICS[metric].label}: deviation between seeds": [
            [dataset, *(cell(own.get(dataset), metric) for own in experiments)]
            for dataset in pooled
        ]
        for metric in (metrics if pooled else ())
    }


def _cell(result: Result | None, metric: str) -> str:
    if result is None or not result.has(metric):
        return ""
    mark = "" if result.complete else f"(incomplete: {len(result.records)}/{result.total_splits})"
    return f"{result.estimate(metric)} {result.verdict(metric) or mark}".rstrip()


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
    caption = "Stored experiments. Name some to see their scores."
    return RENDERERS[format_](Table(list(rows[0]), {"": cells}, caption))
