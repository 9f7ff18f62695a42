"""Every method's 90% intervals on a one-dimensional problem with a gap. Under a minute."""

import tempfile

import numpy as np
from common import RESULTS
from matplotlib.figure import Figure

from uci_dropout import Dataset, benchmark
from uci_dropout.distributions.metrics import INTERVALS
from uci_dropout.methods.registry import METHODS
from uci_dropout.store import Run

ROWS, NOISE = 200, 0.1


def truth(x: np.ndarray) -> np.ndarray:
    return np.cos(4 * x + 0.8)


def main() -> None:
    random, line = np.random.default_rng(0), np.linspace(-1.6, 1.6, 300)
    x = random.uniform(0.5, 1, ROWS) * random.choice([-1, 1], ROWS)
    y = truth(x) + NOISE * random.normal(size=ROWS)
    split = np.arange(ROWS), ROWS + np.arange(len(line))
    dataset = Dataset("gap", np.r_[x, line][:, None], np.r_[y, truth(line)], [split])
    figure = Figure((11, 6), dpi=110, layout="constrained")
    *panels, spare = figure.subplots(3, 4, sharex=True, sharey=True).flat
    for method, axes in zip(METHODS, panels, strict=True):
        with tempfile.TemporaryDirectory() as out:
            frame = benchmark(dataset, method=method, out=out, device="cpu", verbose=False)
            rows = Run.open(frame.attrs["summary"]["gap"]["folder"]).arrays(0)
        lower, upper = rows["quantiles"][:, INTERVALS[90]].T
        axes.fill_between(line, lower, upper, alpha=0.3, linewidth=0, label="90% interval")
        axes.plot(line, rows["mean"], label="mean")
        axes.plot(line, truth(line), ":", color="black", linewidth=1, label="truth")
        axes.scatter(x, y, 3, "black", linewidths=0, label="training rows", zorder=3)
        axes.set(title=method, xlim=line[[0, -1]], ylim=(-3, 3))
    spare.axis("off")
    spare.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.savefig(RESULTS / "gap.png")


if __name__ == "__main__":
    main()
