"""Bayesian optimisation within each training set, with continuous axes on a log scale."""

import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np

from uci_dropout._base.seeds import Stream, words
from uci_dropout.errors import InputError
from uci_dropout.search.rows import TrainingSet
from uci_dropout.search.space import Candidate, Choice, Evaluate, Space, Trial, listed_edges

RANDOM_TRIALS = 4  # before the Gaussian process takes over
WORST_GAIN = -1e6  # what a diverged fit counts as
STANDARD_ERRORS = 1.0  # within which two trials are equal; set on data outside the benchmark
EDGE = 0.02  # of a range's logarithmic width

_ONE_AT_A_TIME = threading.Lock()  # `_optuna` changes settings of the whole process


@dataclass(frozen=True)
class BayesOpt:
    trials: int

    @property
    def text(self) -> str:
        return f"{self.trials} trials of Bayesian optimisation"

    def preview(self, space: Space) -> list[list[Choice]]:
        _ranges(space)
        return [[candidate.choice] for candidate in islice(cycle(space.grid()), self.trials)]

    def run(
        self, spaces: Sequence[Space], sets: Sequence[TrainingSet], evaluate: Evaluate
    ) -> list[list[Trial]]:
        studies = list(map(_new_study, sets))
        history: list[list[Trial]] = [[] for _ in sets]
        for number in range(self.trials):
            with _optuna():
                choices = list(map(_propose, studies, spaces))
            results = evaluate([[Candidate(number, choice)] for choice in choices])
            with _optuna():
                for i, (trial,) in enumerate(results):
                    studies[i].tell(number, _objective(trial.merit, sets[i]))
                    history[i].append(trial)
        return history

    def best(self, trials: Sequence[Trial]) -> Trial:
        return widest_among_equals(trials, STANDARD_ERRORS)

    def edges(self, space: Space, trials: Sequence[Trial], chosen: Choice) -> list[str]:
        edges, ranges = [], _ranges(space)
        for name, (low, high) in ranges.items():
            if low < high:
                place = math.log(chosen[name] / low) / math.log(high / low)
                if not EDGE <= place <= 1 - EDGE:
                    edges.append(f"{'smallest' if place < EDGE else 'largest'} {name}")
        listed = {name: values for name, values in space.every_axis.items() if name not in ranges}
        return edges + listed_edges(listed, chosen)


def widest_among_equals(trials: Sequence[Trial], standard_errors: float) -> Trial:
    """The most noise among the trials that the validation rows cannot tell from the best.

    A trial with next to no noise wins if those rows happen to hold no outlier, and then one test
    row ruins it. Too much noise costs little.
    """
    best = max(trials, key=lambda trial: trial.merit)
    if not {"log_density", "noise_std"} <= best.rows.keys() or math.isinf(best.merit):
        return best

    def is_as_good(trial: Trial) -> Any:
        gaps = best.rows["log_density"] - trial.rows["log_density"]
        return (
            np.isfinite(gaps).all()
            and gaps.mean() <= standard_errors * gaps.std() / len(gaps) ** 0.5
        )

    equals = filter(is_as_good, trials)
    return max(equals, key=lambda trial: (trial.rows["noise_std"].mean(), trial.merit))


def _ranges(space: Space) -> dict[str, tuple[float, float]]:
    ranges = {name: (min(space.axes[name]), max(space.axes[name])) for name in space.continuous}
    for name, (low, high) in ranges.items():
        if low == 0 < high:
            raise InputError(f"bayesopt searches log {name}, so its range cannot start at 0")
    return ranges


def _propose(study: Any, space: Space) -> Choice:
    proposal, ranges, choice = study.ask(), _ranges(space), {}
    for name, values in space.every_axis.items():
        if name in ranges:
            low, high = ranges[name]
            choice[name] = low if low == high else proposal.suggest_float(name, low, high, log=True)
        else:
            choice[name] = values[proposal.suggest_categorical(name, range(len(values)))]
    return choice


def _new_study(training: TrainingSet) -> Any:
    seed = int(words(training.seed, Stream.PROPOSALS, 1)[0]) >> 32
    with _optuna() as optuna:
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        return optuna.create_study(direction="maximize", sampler=sampler)


def _objective(ll: float, training: TrainingSet) -> float:
    """The gain over one Gaussian for all rows, with losses on a log scale.

    Too little noise scores in the minus thousands, which would flatten everything else that the
    Gaussian process sees. The order of trials is unchanged.
    """
    constant_ll = -math.log(float(training.y_scaling.spread) * math.sqrt(2 * math.pi * math.e))
    gain = max(ll - constant_ll, WORST_GAIN)
    return gain if gain > 0 else -math.log1p(-gain)


@contextmanager
def _optuna() -> Iterator[Any]:
    """Optuna, quiet and on one core, so that its proposals do not depend on the machine."""
    import optuna

    from uci_dropout._base.torch_settings import single_threaded

    with _ONE_AT_A_TIME, single_threaded(), warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            yield optuna
        finally:
            optuna.logging.set_verbosity(verbosity)
