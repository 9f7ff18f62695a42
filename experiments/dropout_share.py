"""Why do the two published columns differ? Run table.py first; then four minutes on two cores."""

from common import markdown, origin, stored, write

from uci_dropout import benchmark
from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.distributions.metrics import METRICS
from uci_dropout.report.published import METRICS as PUBLISHED

FREED = "paper-with-dropout-searched"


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


def main() -> None:
    for entry in CATALOGUE.values():
        _, lengthscale, tau = entry.recorded
        benchmark(entry.name, tau=tau, lengthscale=lengthscale, name=FREED, device="cpu")
    write(
        "dropout_share.md",
        "# How much of the gap between the published columns is the dropout rate",
        origin("paper", FREED, "grid"),
        "The middle column keeps the tau and length-scale recorded in 2016, and searches the "
        "grid's four dropout rates inside each split. A gap counts beyond two standard errors.",
        dropout_share(),
    )


if __name__ == "__main__":
    main()
