"""Who leads on each dataset, and how experiments rank over all datasets (Demsar 2006)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uci_dropout.report.compare import Comparison, compare_pair, costs
from uci_dropout.report.result import Result, by_dataset

LEVEL, MANY_SPLITS = 0.05, 10


def contenders(results: Sequence[Result], metric: str) -> list[Result]:
    """Of one dataset's results, those on the very splits of the one that has finished most."""
    scored = [result for result in results if result.has(metric)]
    fullest = max(scored, key=lambda result: len(result.records), default=None)
    return [
        result
        for result in scored
        if fullest and (result.digests, *result.records) == (fullest.digests, *fullest.records)
    ]


def _mean_cost(result: Result, metric: str) -> float:
    return float(costs(np.array(result.estimate(metric).mean), metric))


def leaders(results: Sequence[Result], metric: str) -> set[Result]:
    """On each dataset the best, and any that the paired test of `compare` cannot tell from it."""
    found = set()
    for own in by_dataset(results).values():
        rivals = contenders(own, metric)
        lowest = min((_mean_cost(each, metric) for each in rivals), default=math.inf)
        if rivals[1:] and lowest < math.inf:
            best, *_ = equals = [each for each in rivals if _mean_cost(each, metric) == lowest]
            close = (each for each in rivals if _is_close(compare_pair(best, each, metric)))
            found |= {*equals, *close}
    return found


def _is_close(comparison: Comparison) -> bool:
    """One ruinous split blinds a t-test, so losing on all of many splits settles it too."""
    always_loses = comparison.losses == len(comparison.differences) >= MANY_SPLITS
    return comparison.p >= LEVEL and not always_loses


class Ranking(NamedTuple):
    names: list[str]
    ranks: np.ndarray  # datasets x experiments; 1 is best

    @property
    def means(self) -> dict[str, float]:
        return dict(zip(self.names, self.ranks.mean(0).tolist(), strict=True))

    @property
    def friedman_p(self) -> float:
        """That ranks would differ this much if all were equally good. It needs three of them."""
        from scipy.stats import friedmanchisquare

        if np.ptp(self.ranks) == 0:
            return 1.0
        return float(friedmanchisquare(*self.ranks.T).pvalue)

    @property
    def critical_difference(self) -> float:
        """Nemenyi's test tells two mean ranks apart if they differ by this much."""
        from scipy.stats import studentized_range

        datasets, count = self.ranks.shape
        quantile = studentized_range.ppf(1 - LEVEL, count, math.inf)
        return float(quantile * math.sqrt(count * (count + 1) / (12 * datasets)))


def ranking(results: Sequence[Result], metric: str) -> Ranking | None:
    """Over the datasets that all experiments share, if there are several. Diverging is worst."""
    names = list(dict.fromkeys(result.name for result in results if result.has(metric)))
    fields = (contenders(own, metric) for own in by_dataset(results).values())
    rows = [{each.name: _mean_cost(each, metric) for each in field} for field in fields]
    shared = [[row[name] for name in names] for row in rows if len(row) == len(names)]
    if not (names[1:] and shared[1:]):
        return None
    from scipy.stats import rankdata  # slow to import, and most reports rank nothing

    return Ranking(names, rankdata(shared, axis=1))
