"""The frozen ensemble recipe on the nine datasets, against the published records.

Every scoring of a new recipe on these test rows must be counted in docs/ensemble.md. It needs the
grid's run for the paired comparison, and trains that too unless it is in runs/.
"""

from common import command, markdown, origin, stored, write

from uci_dropout.report.published import figures

# The best test log-likelihood and RMSE that a search of papers and public result files found on
# the same splits, and TabPFN's log-likelihood. docs/ensemble.md names the sources.
RECORDS = {
    "boston": (-2.32, 2.61, None),
    "concrete": (-2.83, 4.15, -2.21),
    "energy": (-0.53, 0.42, -0.15),
    "kin8nm": (1.31, 0.064, 1.27),
    "naval": (6.51, 0.0002, 7.33),
    "power": (-2.60, 3.44, -2.28),
    "protein": (-1.95, 3.26, -1.73),
    "wine": (-0.87, 0.61, None),
    "yacht": (-0.16, 0.48, 0.73),
}


def against(ours: float, theirs: float | None, higher_wins: bool) -> str:
    if theirs is None:
        return ""
    return f"{theirs:g} {'beaten' if (ours > theirs) == higher_wins else 'not beaten'}"


def main() -> None:
    command("run", "--dir", "all", "--method", "ensemble", "--device", "cpu")
    command("run", "--dir", "all", "--device", "cpu")
    report()


def report() -> None:
    rows = []
    for name, result in stored("ensemble").items():
        ll, rmse = result.estimate("ll"), result.estimate("rmse")
        best_ll, best_rmse, tabpfn = RECORDS[name]
        lls = figures()[name, "grid", "ll"].mean, best_ll, tabpfn
        rmses = figures()[name, "grid", "rmse"].mean, best_rmse
        rows.append(
            [
                name,
                *(ll, *(against(ll.mean, each, higher_wins=True) for each in lls)),
                *(rmse, *(against(rmse.mean, each, higher_wins=False) for each in rmses)),
                result.estimate("crps"),
                f"{result.estimate('coverage95').mean:.1%}",
            ]
        )
    header = ["dataset", "log-likelihood", "dropout 2018", "best paper", "TabPFN"]
    header += ["RMSE", "dropout 2018", "best paper", "CRPS", "95% coverage"]
    write(
        "ensemble.md",
        "# The ensemble on the nine datasets",
        origin("ensemble", "grid"),
        "## Against the published figures",
        markdown(header, rows),
        '"Beaten" compares means and takes no account of the standard errors.',
        "## Paired with the dropout method",
        command("compare", "grid", "ensemble", "--format", "markdown", "--metrics", "ll,rmse,crps"),
    )
    write("ensemble_splits.csv", command("report", "ensemble", "--per-split"))


if __name__ == "__main__":
    main()
