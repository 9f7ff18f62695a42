"""Many experiments on many datasets: a row for each experiment, the best first."""

from collections.abc import Sequence

from uci_dropout.formats.table import Row, Table
from uci_dropout.report import published
from uci_dropout.report.cells import caption, heading, rank_cells, score_cells, seconds_cell
from uci_dropout.report.notes import table_details, table_notes
from uci_dropout.report.result import Result, by_dataset, by_experiment
from uci_dropout.report.standings import ranking


def leaderboard_table(
    results: Sequence[Result], metrics: Sequence[str], with_published: bool
) -> Table:
    """Of results that share their family of splits."""
    datasets, experiments = list(by_dataset(results)), by_experiment(results)
    judged = [result for result in results if with_published and result.published_column]
    panels: dict[str, list[Row]] = {}
    for metric in metrics:
        cells, ranks = score_cells(results, metric, with_published), rank_cells(results, metric)
        rows = panels[heading(metric)] = []
        for name in _best_first(results, metric):
            own = list(experiments[name].values())
            scores = [cells.get((name, dataset), "") for dataset in datasets]
            rows.append([name, *scores, ranks.get(name, ""), *_budget(own)])
            rows += _published_rows([each for each in own if each in judged], datasets, metric)
    family = results[0].run.split_family
    return Table(
        ["method", *datasets, "mean rank", "fits", "seconds"],
        panels,
        f"{caption(results, metrics)} Fits are per split; seconds are over all splits and cores.",
        table_notes(results, metrics, judged),
        table_details(results, metrics),
        label=f"leaderboard-{family}",
    )


def _best_first(results: Sequence[Result], metric: str) -> list[str]:
    ranks = ranking(results, metric)
    means = ranks.means if ranks else {}
    return sorted(by_experiment(results), key=lambda name: means.get(name, len(results) + 1))


def _budget(own: Sequence[Result]) -> list[str]:
    fits = sorted({result.fits or 0 for result in own})
    spread = "-".join(map(str, dict.fromkeys([fits[0], fits[-1]])))
    return [spread if all(fits) else "unknown", seconds_cell(own)]


def _published_rows(own: Sequence[Result], datasets: Sequence[str], metric: str) -> list[Row]:
    rows: list[Row] = []
    for column in dict.fromkeys(result.published_column or "" for result in own):
        figures = {
            each.dataset: each.published(metric) for each in own if each.published_column == column
        }
        if any(figures.values()):
            cells = [str(figures.get(dataset) or "") for dataset in datasets]
            rows.append([published.TITLES[column], *cells, "", "", ""])
    return rows
