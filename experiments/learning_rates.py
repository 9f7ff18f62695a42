"""What a learning rate too large, too small and decayed does to concrete. Half a minute."""

from common import RESULTS, RUNS, command, origin, write

from uci_dropout import benchmark
from uci_dropout.report.plots import draw
from uci_dropout.report.result import load_results

SHARED = {"epochx": 10, "dropout": 0.005, "tau": 0.05, "device": "cpu"}
RATES = {
    "0.0001": {"lr": 1e-4},
    "0.001": {"lr": 1e-3},
    "0.3": {"lr": 0.3},
    "0.03": {"lr": 0.03},
    "0.03, cosine": {"lr": 0.03, "schedule": "cosine"},
}


def main() -> None:
    names = [f"lr {name}" for name in RATES]
    for name, options in zip(names, RATES.values(), strict=True):
        benchmark("concrete", name=name, **SHARED, **options)
    figure = draw("curves", load_results(RUNS, names))
    figure.set_size_inches(7, 4.5)
    figure.savefig(RESULTS / "learning_rates.png")
    table = command("report", *names, "--format", "markdown")
    picture = "![Training curves](learning_rates.png)"
    write("learning_rates.md", "# Learning rates", origin(*names), picture, table)


if __name__ == "__main__":
    main()
