"""Which trial should a Bayesian search keep? Judged on small data outside the benchmark.

Each split is searched once. Every trial is then refitted and scored, so that each rule can be
replayed on the same trials. About five minutes on two cores.
"""

import numpy as np
import pandas as pd
from common import markdown, origin, write
from outside import SOURCES

from uci_dropout import Dataset
from uci_dropout.engines.contract import ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.execution.jobs import describe
from uci_dropout.execution.workers import Workers, cores
from uci_dropout.methods.registry import configure
from uci_dropout.protocol.evaluation import training_set
from uci_dropout.search.bayesopt import widest_among_equals
from uci_dropout.search.selection import Winner, refit, search

NAMES = ("auto", "meats", "sacramento", "quakes", "computers", "chicago", "diamonds", "noiseless")
MOST_ROWS, SPLITS = 400, 12  # luck matters where the validation rows are few
TOLERANCES = (0, 0.5, 1, 1.5, 2)
WORKERS = Workers((FusedEngine(),), cores())


def replay(name: str) -> list[list[float]]:
    """For each split, the test log-likelihood under each tolerance."""
    x, y = SOURCES[name]()
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    dataset = Dataset(name, x[rows, :20], y[rows], SPLITS)
    method = configure("dropout", None, {"search": "bayesopt"}).for_dataset(dataset)
    sets = [training_set(dataset, 0, split) for split in range(SPLITS)]
    lines = []
    for training, (_, test), result in zip(
        sets, dataset.splits, search(method, sets, WORKERS), strict=True
    ):
        usable = [trial for trial in result.trials if trial.scores]
        kept, lls = [widest_among_equals(usable, each) for each in TOLERANCES], {}
        for trial in set(kept):
            (model,) = refit(method, [training], [Winner(trial.choice)], WORKERS)
            parts, engine = [(model, dataset.x[test])], WORKERS.engines[0]
            scored = describe(parts, dataset.y[test], training.seed, engine, ignore, brief=True)
            lls[trial] = scored["log_density"].mean()
        lines.append([lls[trial] for trial in kept])
    return lines


def main() -> None:
    lls = pd.concat({name: pd.DataFrame(replay(name), columns=TOLERANCES) for name in NAMES})
    gains, regrets = lls.sub(lls[0], axis=0), lls.rsub(lls.max(axis=1), axis=0)
    rows = [
        [
            each,
            f"{gains[each].mean():+.3f}",
            f"{gains[each].median():+.3f}",
            (regrets[each] > 1).sum(),
        ]
        + [f"{gain:+.2f}" for gain in gains[each].groupby(level=0, sort=False).mean()]
        for each in TOLERANCES
    ]
    write(
        "bayesopt_rule.md",
        "# Which trial the Bayesian search keeps",
        origin(),
        f"The change in test log-likelihood over {len(lls)} splits, from keeping the best trial to "
        "keeping the one with the most noise among those within so many standard errors of it. A "
        "split is ruined if another row of the table scores over 1 higher on it.",
        markdown(["standard errors", "mean", "median", "ruined splits", *NAMES], rows),
    )


if __name__ == "__main__":
    main()
