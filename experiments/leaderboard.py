"""Every method on both families of splits. It shows the runs that these commands store:

python -m uci_dropout leaderboard --device cpu
python -m uci_dropout leaderboard --device cpu --split-family gap
"""

from dataclasses import replace

from common import RESULTS, RUNS, origin, write

from uci_dropout.formats import RENDERERS
from uci_dropout.methods.registry import METHODS
from uci_dropout.report.leaderboard import leaderboard_table
from uci_dropout.report.plots import save_plots
from uci_dropout.report.result import Result, load_results

EXPERIMENTS = {name: name for name in METHODS} | {"dropout": "grid"}


def results_of(suffix: str) -> list[Result]:
    return [
        replace(result, name=method)
        for method, name in EXPERIMENTS.items()
        for result in load_results(RUNS, [name + suffix])
    ]


def main() -> None:
    made, parts, latex = origin(*EXPERIMENTS.values()), [], []
    for title, suffix in (("Standard splits", ""), ("Gap splits", "-gap")):
        results = results_of(suffix)
        table = leaderboard_table(results, ["ll", "rmse"], with_published=True)
        figures = save_plots(("ranks", "cost"), results, RESULTS, ["png"], is_asked=True)
        parts += [f"## {title}", RENDERERS["markdown"](table)]
        parts += [f"![{file.stem}]({file.name})" for file in figures]
        latex.append(RENDERERS["latex"](leaderboard_table(results, ["ll", "rmse"], False)))
    gap = "![Each method's intervals across a gap](gap.png)", "Made by `python experiments/gap.py`."
    write("leaderboard.md", "# The leaderboard", made, *parts, "## One dimension", *gap)
    write("leaderboard.tex", f"% {made}", *latex)


if __name__ == "__main__":
    main()
