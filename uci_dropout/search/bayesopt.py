"""Bayesian optimisation of log dropout and log tau, within each training set."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from uci_dropout._base.seeds import Stream, words
from uci_dropout.methods.dropout import Evaluate
from uci_dropout.methods.method import Choice, TrainingSet, Trial
from uci_dropout.models.features import Scaling
from uci_dropout.search.grid import listed_edges
from uci_dropout.search.optimizers import OptimizerSpace

DROPOUT_RANGE = (0.001, 0.3)
TAU_TIMES_VARIANCE = (0.5, 1e5)  # noise from 1.4 to 0.003 of the target's deviation
RANDOM_TRIALS = 4  # before the Gaussian process takes over
WORST_GAIN = -1e6  # what a diverged fit counts as
EDGE = 0.02  # of a range's logarithmic width

Bounds = tuple[float, float]


@dataclass(frozen=True)
class BayesOpt:
    dropouts: Bounds
    taus: Bounds | None  # None: from the variance of each set's target
    optimizers: OptimizerSpace
    trials: int

    def describe(self) -> dict[str, Any]:
        ranges = {"dropout": self.dropouts, "tau": self.taus}
        return {"search": "bayesopt", **ranges, "trials": self.trials}

    def rounds(self) -> list[int]:
        return [1] * self.trials

    def first_choice(self) -> Choice:
        return {"dropout": self.dropouts[0], "tau": 1.0, **self.optimizers.combinations()[0]}

    def run(self, sets: Sequence[TrainingSet], evaluate: Evaluate) -> list[list[Trial]]:
        studies = list(map(_new_study, sets))
        history: list[list[Trial]] = [[] for _ in sets]
        for number in range(self.trials):
            with _optuna():
                choices = list(map(self._propose, studies, sets))
            results = evaluate([[(number, choice)] for choice in choices])
            with _optuna():
                for i, (trial,) in enumerate(results):
                    studies[i].tell(number, _objective(trial.ll, sets[i]))
                    history[i].append(trial)
        return history

    def _propose(self, study: Any, training: TrainingSet) -> Choice:
        proposal = study.ask()
        choice = {
            name: low if low == high else proposal.suggest_float(name, low, high, log=True)
            for name, (low, high) in self._bounds(training).items()
        }
        for name, values in self.optimizers.axes.items():
            choice[name] = values[proposal.suggest_categorical(name, range(len(values)))]
        return choice

    def _bounds(self, training: TrainingSet) -> dict[str, Bounds]:
        variance = float(Scaling.of(training.y).spread) ** 2
        low, high = TAU_TIMES_VARIANCE
        return {"dropout": self.dropouts, "tau": self.taus or (low / variance, high / variance)}

    def edges(self, training: TrainingSet, trials: Sequence[Trial], chosen: Choice) -> list[str]:
        edges = []
        for name, (low, high) in self._bounds(training).items():
            if low < high:
                place = math.log(chosen[name] / low) / math.log(high / low)
                if not EDGE <= place <= 1 - EDGE:
                    edges.append(f"{'smallest' if place < EDGE else 'largest'} {name}")
        return edges + listed_edges(self.optimizers.axes, chosen)


def _new_study(training: TrainingSet) -> Any:
    seed = int(words(training.seed, Stream.PROPOSALS, 1)[0]) >> 32
    with _optuna() as optuna:
        sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        return optuna.create_study(direction="maximize", sampler=sampler)


def _objective(ll: float, training: TrainingSet) -> float:
    """The gain over one Gaussian for all rows, with losses on a log scale.

    Too high a tau scores in the minus thousands, which would flatten everything else that the
    Gaussian process sees. The order of trials is unchanged.
    """
    constant_ll = -math.log(float(Scaling.of(training.y).spread) * math.sqrt(2 * math.pi * math.e))
    gain = max(ll - constant_ll, WORST_GAIN)
    return gain if gain > 0 else -math.log1p(-gain)


@contextmanager
def _optuna() -> Iterator[Any]:
    """Optuna, quiet and on one core, so that its proposals do not depend on the machine."""
    import optuna

    from uci_dropout._base.threads import single_threaded

    with single_threaded(), warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            yield optuna
        finally:
            optuna.logging.set_verbosity(verbosity)
