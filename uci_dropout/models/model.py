"""A trained model: one or more networks, with the scaling of their data and their noise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self

import numpy as np

from uci_dropout._base.arrays import Array, namespace_of
from uci_dropout._base.seeds import Seed
from uci_dropout.distributions.contract import Distribution
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine, MixtureMember, Sampler
from uci_dropout.engines.likelihoods import Likelihood, MixtureDensity
from uci_dropout.engines.network import Network
from uci_dropout.models.features import Lens, Scaling

ROWS_AT_ONCE, SAMPLES_AT_ONCE = 2**14, 2**19
SMALLEST_SCALE = 1e-5  # of the target's deviation: near where float32 ends
Sampling = Callable[[np.ndarray], Iterator[Mixture]]
# From each view of some rows to blocks of a `Mixture`'s means, scales and weights.
_PartsSampler = Callable[[Sequence[np.ndarray]], Iterator[Sequence[Array]]]


class Predictor(Protocol):
    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Distribution]:
        """The predictive distribution of the rows of `x`, block by block."""


@dataclass(frozen=True, eq=False)
class Member:
    inputs: Lens
    network: Network
    weights: np.ndarray
    seed: Seed
    noise: float  # its deviation, standardised; or a multiplier of the scales the network predicts


@dataclass(frozen=True, eq=False)
class Model:
    """An equal mixture of its members, each an equal mixture of its dropout passes."""

    members: tuple[Member, ...]
    y_scaling: Scaling
    passes: int  # of each member
    likelihood: Likelihood
    pass_noises: np.ndarray | None = None  # a factor on each pass's noise, for heavy tails
    chains: int = 0  # if the members are the draws of that many Markov chains, in turn

    @property
    def scale_floor(self) -> float:
        likelihood = self.likelihood
        return likelihood.floor if isinstance(likelihood, MixtureDensity) else SMALLEST_SCALE

    def with_noise(self, factor: float) -> Self:
        members = (replace(member, noise=member.noise * factor) for member in self.members)
        return replace(self, members=tuple(members))

    def joined(self, others: Sequence[Self]) -> Self:
        members = (member for model in (self, *others) for member in model.members)
        return replace(self, members=tuple(members), chains=self.chains * (1 + len(others)))

    def sampling(self, engine: Engine) -> Sampling:
        """With its masks drawn on an engine, to predict any number of times."""
        is_mixture = isinstance(self.likelihood, MixtureDensity)
        views, sample = (_mixture_sampler if is_mixture else _pass_sampler)(self, engine)
        units = float(self.y_scaling.centre), float(self.y_scaling.spread)

        def predict(x: np.ndarray) -> Iterator[Mixture]:
            for first in range(0, len(x), ROWS_AT_ONCE):
                seen = [view.apply(x[first : first + ROWS_AT_ONCE]) for view in views]
                for means, scales, weights in sample(seen):
                    yield Mixture(means, scales, weights, *units)

        return predict

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        return self.sampling(engine)(x)


def _distinct_views(members: Sequence[Member]) -> tuple[list[Lens], list[int]]:
    """And each member's place among them."""
    views = list(dict.fromkeys(member.inputs for member in members))
    return views, [views.index(member.inputs) for member in members]


def _mixture_sampler(model: Model, engine: Engine) -> tuple[list[Lens], _PartsSampler]:
    views, places = _distinct_views(model.members)
    members = []
    for each, place in zip(model.members, places, strict=True):
        passes = model.passes if any(each.network.dropouts) else 1  # more would only repeat it
        members.append(
            MixtureMember(each.network, each.weights, passes, each.seed, each.noise, place)
        )
    return views, engine.mixture_sampler(members, model.scale_floor)


def _pass_sampler(model: Model, engine: Engine) -> tuple[list[Lens], _PartsSampler]:
    """Each pass of each member is one Gaussian, and all weigh the same."""
    members = model.members
    samplers: list[Sampler]
    if _differ_only_in_weights(model):
        weights = np.array([member.weights for member in members])
        samplers = [partial(_under_each, engine, members[0].network, weights)]
        views, places = [members[0].inputs], [0]
    else:
        samplers = [
            engine.sampler(each.network, each.weights, model.passes, each.seed) for each in members
        ]
        views, places = _distinct_views(members)
    noises = np.repeat([member.noise for member in members], model.passes)
    if model.pass_noises is not None:
        noises = noises * np.tile(model.pass_noises, len(members))
    elif not np.ptp(noises):  # one scale is far cheaper to score
        noises = noises[:1]
    scales = noises[None].astype(np.float32)

    def sample(seen: Sequence[np.ndarray]) -> Iterator[Sequence[Array]]:
        streams = [sampler(seen[place]) for sampler, place in zip(samplers, places, strict=True)]
        for blocks in zip(*streams, strict=True):
            xp = namespace_of(blocks[0])
            means = (xp.concat(blocks, axis=2) if len(blocks) > 1 else blocks[0])[0]
            yield means, xp.asarray(scales, device=means.device), None

    return views, sample


def _differ_only_in_weights(model: Model) -> bool:
    first, *others = model.members
    is_plain = model.passes == 1 and not any(first.network.dropouts)
    alike = (each.network == first.network and _same(each.inputs, first.inputs) for each in others)
    return bool(others) and is_plain and all(alike)


def _under_each(
    engine: Engine, network: Network, weights: np.ndarray, x: np.ndarray
) -> Iterator[Array]:
    rows = max(1, SAMPLES_AT_ONCE // len(weights))
    for first in range(0, len(x), rows):
        yield engine.forward(network, weights, x[first : first + rows])


def _same(a: Lens, b: Lens) -> bool:
    """Members that come back from other processes have equal copies."""
    if a is b or not (isinstance(a, Scaling) and isinstance(b, Scaling)):
        return a is b
    return np.array_equal(a.centre, b.centre) and np.array_equal(a.spread, b.spread)
