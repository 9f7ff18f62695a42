"""The full table, and whether Bayesian optimisation beats the grid.

About half an hour on two cores; it resumes from runs/.
"""

from functools import partial

from common import RESULTS, command, origin, write

SEARCHES = ("grid", "paper", "bayesopt")


def report() -> None:
    made, table = origin(*SEARCHES), partial(command, "report", *SEARCHES, "--format", "markdown")
    figure = "![Ours against published](published.png)"
    others = table("--metrics", "mae,crps,coverage95,calibration")
    write("table.md", "# The table", made, table(), figure, "## Other metrics", others)
    write("table.tex", f"% {made}", command("report", *SEARCHES, "--format", "latex"))
    write("splits.csv", command("report", *SEARCHES, "--per-split"))
    command("plot", *SEARCHES, "--kind", "published", "--output", RESULTS)
    write(
        "searches.md",
        "# Bayesian optimisation against the grid, at 13 fits per split",
        made,
        command("compare", "grid", "bayesopt", "--format", "markdown", "--metrics", "rmse,ll,crps"),
    )


if __name__ == "__main__":
    command("table", "--device", "cpu")
    report()
