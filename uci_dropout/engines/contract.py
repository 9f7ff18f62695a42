"""What an engine is given, and what it gives back."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import pairwise, starmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from uci_dropout._base.arrays import Array
from uci_dropout._base.seeds import Seed
from uci_dropout.engines.likelihoods import Likelihood, SquaredError
from uci_dropout.engines.network import Network
from uci_dropout.rules import RULES, Rule
from uci_dropout.rules.schedules import Schedule

SWARM = "swarm"
Tick = Callable[[float], None]  # told of training steps done; raises to stop the training
Sampler = Callable[[np.ndarray], Iterator[Array]]
MixtureSampler = Callable[[Sequence[np.ndarray]], Iterator[Array]]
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
    def modules(self) -> tuple[str, ...]:
        """The code that drives it, beyond an engine's own."""
        return () if self.is_rule else (f"engines.stepwise.{SWARM if self.is_swarm else 'plugin'}",)

    @property
    def rule(self) -> Rule:
        assert isinstance(self.algorithm, Rule)
        return self.algorithm

    def layer_rates(self, layers: Sequence[int]) -> np.ndarray:
        """A rule's learning rate for tensors of these layers, before the schedule."""
        lr, scales = self.options.get("lr", self.rule.defaults["lr"]), self.layer_lr_scale
        return np.array([scales[layer] * lr if scales else lr for layer in layers], float)


@dataclass(frozen=True, eq=False)
class Training:
    """The steps of one fit, whatever is being fitted."""

    x: np.ndarray  # rows x features, float32
    y: np.ndarray  # rows x targets, float32
    _: KW_ONLY
    epochs: int
    batch_size: int
    seed: Seed
    optimizer: Optimizer = field(default_factory=Optimizer)
    snapshots: tuple[int, ...] = ()  # the weights are kept after these numbers of steps, ascending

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

    def segments(self, length: int) -> Iterator[tuple[range, np.ndarray]]:
        """All steps, at most `length` at a time, each with its multiplier from the schedule."""
        cuts = sorted({*range(0, self.steps, length), *self.snapshots, self.steps})
        for steps in starmap(range, pairwise(cuts)):
            yield steps, self.optimizer.schedule.factors(steps, self.steps)


@dataclass(frozen=True, eq=False)
class FitSpec(Training):
    """One network to train. Its loss is a mean over rows, plus `penalty` x sum(weights^2)."""

    network: Network
    penalty: float
    likelihood: Likelihood = field(default_factory=SquaredError)
    initial_weights: np.ndarray | None = None  # None: drawn from the seed

    def briefly(self) -> "FitSpec":
        """One step on two rows: enough to compile, or to try a user's optimizer."""
        return replace(self, x=self.x[:2], y=self.y[:2], epochs=1, snapshots=())

    def starting_weights(self) -> np.ndarray:
        if self.initial_weights is None:
            return self.network.initial_weights(self.seed)
        return np.array(self.initial_weights, np.float32)

    @property
    def work(self) -> int:
        """About how many multiply-adds the whole fit takes."""
        return 3 * self.epochs * len(self.x) * self.network.size

    def tensor_rates(self) -> np.ndarray:
        """A rule's learning rate for each tensor, before the schedule."""
        return self.optimizer.layer_rates(self.network.layers)


class Snapshot(NamedTuple):
    steps: int
    seconds: float  # since training began
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainedWeights:
    weights: np.ndarray  # one vector, or a row for each particle of a swarm
    losses: np.ndarray  # each epoch's mean over rows, penalty included; NaN once training stopped
    snapshots: Sequence[Snapshot] = ()  # those that were reached
    state: Sequence[np.ndarray] = ()  # a rule's at the end: each slot is laid out like the weights

    @property
    def diverged(self) -> bool:
        return not (np.isfinite(self.weights).all() and np.isfinite(self.losses).all())


class History:
    """Gathers the losses of steps, in order, into the loss of each epoch, and keeps snapshots."""

    def __init__(self, fit: Training) -> None:
        self._shares = fit.batch_sizes / len(fit.x)
        self._totals = np.zeros(fit.epochs)
        self._steps = 0
        self._snapshot_steps = set(fit.snapshots)
        self._snapshots: list[Snapshot] = []
        self._began = time.perf_counter()

    def record(self, steps: range, losses: np.ndarray, weights: Callable[[], np.ndarray]) -> None:
        batches = len(self._shares)
        epoch, earlier = divmod(steps.start, batches)
        by_epoch = np.zeros((math.ceil((earlier + len(steps)) / batches), batches))
        by_epoch.reshape(-1)[earlier:][: len(steps)] = losses
        self._totals[epoch : epoch + len(by_epoch)] += np.einsum("eb,b->e", by_epoch, self._shares)
        self._steps = steps.stop
        if steps.stop in self._snapshot_steps:
            self._snapshots.append(
                Snapshot(steps.stop, time.perf_counter() - self._began, weights())
            )

    def result(self, weights: np.ndarray, state: Sequence[np.ndarray] = ()) -> TrainedWeights:
        finished = np.arange(len(self._totals)) < self._steps // len(self._shares)
        losses = np.where(finished, self._totals, np.nan)
        return TrainedWeights(weights, losses, self._snapshots, state)


class MixtureMember(NamedTuple):
    """A mixture-density network in an equal mixture of several."""

    network: Network
    weights: np.ndarray
    passes: int
    seed: Seed
    noise: float  # multiplies its scales
    view: int  # which of the sampler's views it sees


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

    def objective(self, fit: FitSpec) -> Objective:
        """The fit's loss and gradient, for an algorithm that takes its own steps."""

    def forward(self, network: Network, weights: np.ndarray, x: np.ndarray) -> Array:
        """Without dropout, under each row of `weights`: outputs x rows x weight vectors."""

    def sampler(self, network: Network, weights: np.ndarray, passes: int, seed: Seed) -> Sampler:
        """From rows to their dropout passes, in blocks: outputs x rows x passes, on the device.

        One mask serves all rows of a pass, in every call. The passes come in no particular order.
        """

    def mixture_sampler(self, members: Sequence[MixtureMember], floor: float) -> MixtureSampler:
        """From each view of some rows to blocks of 3 x rows x components, on the device.

        Those are means, scales and weights. Each pass of each member adds its components, and all
        members have the same number of outputs.
        """
