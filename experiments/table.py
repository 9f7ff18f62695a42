"""The full table, and two questions about it: does Bayesian optimisation beat the grid, and why
do the two published columns differ? About 25 minutes on two cores; it resumes from runs/.
"""

from functools import partial

from common import RESULTS, command, markdown, origin, stored, write

from uci_dropout import benchmark
from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.distributions.metrics import METRICS
from uci_dropout.report.published import METRICS as PUBLISHED

SEARCHES = ("grid", "paper", "bayesopt")
FREED = "paper-with-dropout-searched"


def main() -> None:
    command("table", "--device", "cpu")
    # The recorded tau and length-scale, with only the dropout rate searched.
    for entry in CATALOGUE.values():
        _, lengthscale, tau = entry.recorded
        benchmark(entry.name, tau=tau, lengthscale=lengthscale, name=FREED, device="cpu")
    report()


def dropout_share() -> str:
    paper, freed, grid = stored("paper"), stored(FREED), stored("grid")
    rows = []
    for metric in PUBLISHED:
        for name in CATALOGUE:
            start, middle, end = (each[name].estimate(metric) for each in (paper, freed, grid))
            gap = end.mean - start.mean
            is_gap = abs(gap) > 2 * (start.se**2 + end.se**2) ** 0.5
            share = f"{(middle.mean - start.mean) / gap:.0%}" if is_gap else "no gap"
            recorded = CATALOGUE[name].recorded.dropout
            rows.append([METRICS[metric].label, name, recorded, start, middle, end, share])
    header = ["metric", "dataset", "recorded dropout", "paper", FREED, "grid"]
    return markdown([*header, "share of the gap closed"], rows)


def report() -> None:
    made, table = origin(*SEARCHES), partial(command, "report", *SEARCHES, "--format", "markdown")
    figure = "![Ours against published](published.png)"
    others = table("--metrics", "mae,crps,coverage95,calibration")
    write("table.md", "# The table", made, table(), figure, "## Other metrics", others)
    write("table.tex", f"% {made}", command("report", *SEARCHES, "--format", "latex"))
    write("splits.csv", command("report", *SEARCHES, "--per-split"))
    command("plot", *SEARCHES, "--kind", "published", "--output", RESULTS)
    share = dropout_share()
    write(
        "searches.md",
        "# The searches compared",
        origin(*SEARCHES, FREED),
        "## Bayesian optimisation against the grid, at 13 fits per split",
        command("compare", "grid", "bayesopt", "--format", "markdown", "--metrics", "rmse,ll,crps"),
        "## How much of the gap between the published columns is the dropout rate",
        "The middle column keeps the tau and length-scale recorded in 2016, and searches the "
        "grid's four dropout rates inside each split. A gap counts beyond two standard errors.",
        share,
    )


if __name__ == "__main__":
    main()
