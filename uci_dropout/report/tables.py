"""Results side by side: a column for each experiment, beside the published ones."""

from collections.abc import Callable, Mapping, Sequence

from uci_dropout.distributions.metrics import METRICS
from uci_dropout.formats import RENDERERS
from uci_dropout.formats.table import Row, Table, as_csv
from uci_dropout.report import published
from uci_dropout.report.cells import caption, heading, rank_cells, score_cells, seconds_cell
from uci_dropout.report.curves import reach_panels
from uci_dropout.report.notes import table_details, table_notes
from uci_dropout.report.result import Result, by_dataset, by_experiment, by_family
from uci_dropout.store import Record, to_json


def render_results(
    results: Sequence[Result],
    metrics: Sequence[str],
    format_: str,
    tabulate: Callable[[Sequence[Result]], Table],
    is_timed: bool = False,
) -> str:
    """Each family of splits gets a table. Unless timed, equal runs give equal JSON and CSV."""

    def timing(result: Result) -> Record:
        return {"seconds_per_split": result.seconds} if is_timed else {}

    if format_ == "json":
        return to_json([result.to_json() | timing(result) for result in results], indent=1)
    if format_ == "csv":
        return as_csv(
            [_summary_row(each, metric) | timing(each) for each in results for metric in metrics]
        )
    tables = (tabulate(family).without_empty_columns() for family in by_family(results))
    return "\n\n".join(map(RENDERERS[format_], tables))


def results_table(
    results: Sequence[Result],
    metrics: Sequence[str],
    with_published: bool | None = None,
    reach: Mapping[str, float] | None = None,
) -> Table:
    """By default a published column is there if some result followed its protocol.

    `reach` has the scores whose cost in steps and seconds is wanted.
    """
    experiments, datasets = by_experiment(results), list(by_dataset(results))
    of_the_nine = [
        each for each in results if each.published_column and with_published is not False
    ]
    shown = [each for each in of_the_nine if with_published or not each.departures]
    columns = list(dict.fromkeys(result.published_column or "" for result in shown))
    known, blanks = {result.dataset for result in of_the_nine}, [""] * len(columns)

    panels: dict[str, list[Row]] = {}
    for metric in metrics:
        cells, rows = score_cells(results, metric, verdicts=bool(shown)), []
        for dataset in datasets:
            ours = [cells.get((name, dataset), "") for name in experiments]
            theirs = [published.figures().get((dataset, column, metric)) for column in columns]
            rows.append(
                [dataset, *ours, *(str(each or "") * (dataset in known) for each in theirs)]
            )
        if ranks := rank_cells(results, metric):
            rows.append(["mean rank", *(ranks.get(name, "") for name in experiments), *blanks])
        panels[heading(metric)] = list(rows)
    extras = _budget_panels(results) | _seed_panels(results, metrics)
    extras |= reach_panels(results, metrics, reach or {})
    panels |= {title: [[*cells, *blanks] for cells in rows] for title, rows in extras.items()}
    return Table(
        ["dataset", *experiments, *(published.TITLES[column] for column in columns)],
        panels,
        caption(results, metrics),
        table_notes(results, metrics, shown),
        table_details(results, metrics),
        label="-".join(experiments),
    )


def _budget_panels(results: Sequence[Result]) -> dict[str, list[Row]]:
    experiments = by_experiment(results).values()
    fits = {
        dataset: tuple(own[dataset].budget if dataset in own else "" for own in experiments)
        for dataset in by_dataset(results)
    }
    seconds = ["seconds in all", *(seconds_cell(list(own.values())) for own in experiments)]
    first, *others = dict.fromkeys(fits.values())
    if not others:
        return {"budget": [["fits per split", *first], seconds]}
    return {"fits per split": [[name, *row] for name, row in fits.items()], "budget": [seconds]}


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
        **(result.chains or {}),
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
