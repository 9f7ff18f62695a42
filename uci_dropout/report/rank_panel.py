"""A critical-difference diagram: mean ranks, with a bar over each set that cannot be told apart."""

from matplotlib.axes import Axes

from uci_dropout.formats.escaping import plot_text
from uci_dropout.report.standings import LEVEL, Ranking


def draw(ranking: Ranking, axes: Axes) -> None:
    names, ranks = zip(*sorted(ranking.means.items(), key=lambda pair: pair[1]), strict=True)
    p, critical, count = ranking.friedman_p, ranking.critical_difference, len(names)
    bars = cliques(ranks, critical) if p < LEVEL else [(0, count - 1)]
    for level, (first, last) in enumerate(bars, 1):
        ends = ranks[first] - 0.06, ranks[last] + 0.06
        axes.plot(ends, [0.4 * level] * 2, color="black", linewidth=3, solid_capstyle="butt")
    top, half = 0.4 * len(bars) + 0.8, (count + 1) // 2
    for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        is_left = place < half
        depth, edge = (top + place, 0.7) if is_left else (top + count - 1 - place, count + 0.3)
        axes.plot([rank, rank, edge], [0, depth, depth], color="grey", linewidth=0.8, zorder=1)
        label = plot_text(f" {name} ({rank:.1f}) ")
        axes.text(edge, depth, label, ha="right" if is_left else "left", va="center")
    axes.set(xlim=(0.7, count + 0.3), ylim=(top + half - 0.4, 0), yticks=[])
    axes.set_xticks(range(1, count + 1))
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.set_xlabel(
        f"Mean rank on {len(ranking.ranks)} datasets. Friedman's p = {p:.1g}. "
        f"Nemenyi's critical difference: {critical:.1f}."
    )


def cliques(ranks: tuple[float, ...], critical: float) -> list[tuple[int, int]]:
    """The first and last places of each longest run of ascending ranks within `critical`."""
    runs: dict[int, int] = {}
    for first, rank in enumerate(ranks):
        last = max(i for i, other in enumerate(ranks) if other - rank < critical)
        if last > first:
            runs.setdefault(last, first)
    return [(first, last) for last, first in runs.items()]
