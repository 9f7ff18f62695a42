"""What an engine is given, and what it gives back."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from uci_dropout._base.seeds import Seed
from uci_dropout.engines.network import Array, Network
from uci_dropout.rules import RULES, Rule
from uci_dropout.rules.schedules import Schedule

SWARM = "swarm"
Tick = Callable[[float], None]  # told of training steps done; raises to stop the training
Sampler = Callable[[np.ndarray], Iterator[Array]]
Evaluation = tuple[np.ndarray, np.ndarray | None]  # losses, and perhaps their gradients


def ignore(steps: float) -> None:
    """The tick for when nobody is watching."""


@dataclass(frozen=True)
class Optimizer:
    # A rule, SWARM, or a torch class or factory.
    algorithm: Rule | str | Callable[..., Any] = RULES["adam"]
    options: Mapping[str, Any] = field(default_factory=dict)
    schedule: Schedule = field(default_factory=Schedule)
    layer_lr_scale: tuple[float, ...] | None = None

    @property
    def is_rule(self) -> bool:
        return isinstance(self.algorithm, Rule)

    @property
    def is_swarm(self) -> bool:
        return bool(self.algorithm == SWARM)

    @property
    def rule(self) -> Rule:
        assert isinstance(self.algorithm, Rule)
        return self.algorithm


@dataclass(frozen=True, eq=False)
class FitSpec:
    """One network to train. Its loss is a mean over rows, plus `penalty` x sum(weights^2)."""

    x: np.ndarray  # rows x features, float32
    y: np.ndarray  # rows x targets, float32
    network: Network
    penalty: float
    epochs: int
    batch_size: int
    seed: Seed
    optimizer: Optimizer = field(default_factory=Optimizer)
    # None for squared error. Otherwise the outputs describe a mixture with scales above this.
    scale_floor: float | None = None
    weigh_by_scale: bool = True  # each row's loss, for a mixture

    @property
    def batch_sizes(self) -> np.ndarray:
        """The rows in each batch of an epoch. The last batch may be short."""
        rows = len(self.x)
        return np.minimum(self.batch_size, rows - np.arange(0, rows, self.batch_size))

    @property
    def batches(self) -> int:
        return math.ceil(len(self.x) / self.batch_size)

    @property
    def steps(self) -> int:
        return self.epochs * self.batches

    @property
    def work(self) -> int:
        """About how many multiply-adds the whole fit takes."""
        return 3 * self.epochs * len(self.x) * self.network.size

    def segments(self, length: int) -> Iterator[tuple[range, np.ndarray]]:
        """All steps, `length` at a time, each with its multiplier from the schedule."""
        for first in range(0, self.steps, length):
            steps = range(first, min(first + length, self.steps))
            yield steps, self.optimizer.schedule.factors(steps, self.steps)

    def tensor_rates(self) -> np.ndarray:
        """A rule's learning rate for each tensor, before the schedule."""
        optimizer = self.optimizer
        lr = optimizer.options.get("lr", optimizer.rule.defaults["lr"])
        scales = optimizer.layer_lr_scale or [1.0] * len(self.network.dropouts)
        return np.repeat(np.array(scales, float) * lr, 2)


@dataclass(frozen=True, eq=False)
class TrainedWeights:
    weights: np.ndarray  # one vector, or a row for each particle of a swarm
    losses: np.ndarray  # each epoch's mean over rows, penalty included; NaN once training stopped

    @property
    def diverged(self) -> bool:
        return not (np.isfinite(self.weights).all() and np.isfinite(self.losses).all())


class History:
    """Gathers the losses of steps, in order, into the loss of each epoch."""

    def __init__(self, fit: FitSpec) -> None:
        self._shares = fit.batch_sizes / len(fit.x)
        self._totals = np.zeros(fit.epochs)
        self._steps = 0

    def record(self, steps: range, losses: np.ndarray) -> None:
        epochs, batches = np.divmod(np.arange(steps.start, steps.stop), len(self._shares))
        sums = np.bincount(epochs - epochs[0], losses * self._shares[batches])
        self._totals[epochs[0] : epochs[-1] + 1] += sums
        self._steps = steps.stop

    @property
    def losses(self) -> np.ndarray:
        finished = np.arange(len(self._totals)) < self._steps // len(self._shares)
        return np.where(finished, self._totals, np.nan)


class Objective(Protocol):
    """One fit's loss, step by step."""

    def start_step(self, step: int) -> None:
        """Fix the batch and the masks. Call it for each step in turn."""

    def evaluate(self, cloud: np.ndarray, with_gradients: bool) -> Evaluation:
        """The loss, and perhaps its gradient, at each row of `cloud`."""


class Engine(Protocol):
    """Trains and samples networks on one device. It knows nothing of splits, grids or files."""

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> str: ...

    def prepare(self, fit: FitSpec) -> None:
        """Train a tiny fit, so that what must be compiled is before the workers start."""

    def train(self, fits: Sequence[FitSpec], tick: Tick) -> list[TrainedWeights]: ...

    def sampler(self, network: Network, weights: np.ndarray, passes: int, seed: Seed) -> Sampler:
        """From rows to their dropout passes, in blocks: outputs x rows x passes, on the device.

        One mask serves all rows of a pass, in every call. The passes come in no particular order.
        """
