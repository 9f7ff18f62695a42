"""A trained model: one or more networks, with the scaling of their data and their noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, Self

import numpy as np
from array_api_compat import array_namespace

from uci_dropout._base.arrays import Array
from uci_dropout._base.seeds import Seed
from uci_dropout.distributions.contract import Distribution
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine, Sampler
from uci_dropout.engines.likelihoods import Likelihood, MixtureDensity, mixture_parts
from uci_dropout.engines.network import Network
from uci_dropout.models.features import Lens, Scaling

ROWS_AT_ONCE, SAMPLES_AT_ONCE = 2**14, 2**19
SMALLEST_SCALE = 1e-5  # of the target's deviation: near where float32 ends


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

    def sampling(self, engine: Engine) -> "Sampling":
        return Sampling(self, engine)

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        return Sampling(self, engine)(x)


class Sampling:
    """A model with its masks drawn on an engine, to predict any number of times."""

    def __init__(self, model: Model, engine: Engine) -> None:
        members, self._likelihood = model.members, model.likelihood
        self._units = float(model.y_scaling.centre), float(model.y_scaling.spread)
        # A member without dropout would only repeat its mixture's components.
        is_mixture = isinstance(model.likelihood, MixtureDensity)
        counts = [
            1 if is_mixture and not any(member.network.dropouts) else model.passes
            for member in members
        ]
        self._members = len(members)
        self._samplers: list[Sampler]
        if _differ_only_in_weights(model):
            weights = np.array([member.weights for member in members])
            self._samplers = [partial(_under_each, engine, members[0].network, weights)]
            self._inputs, self._counts = [members[0].inputs], [len(members)]
        else:
            self._samplers = [
                engine.sampler(member.network, member.weights, model.passes, member.seed)
                for member in members
            ]
            self._inputs, self._counts = [member.inputs for member in members], counts
        # For each pass of all members: its member's noise, and how many passes that member has.
        noises = [member.noise for member in members]
        self._noises, self._siblings = np.repeat([noises, counts], counts, axis=1)
        if model.pass_noises is not None:
            self._noises = self._noises * np.tile(model.pass_noises, len(members))
        elif not is_mixture and len(set(noises)) == 1:  # one scale is far cheaper to score
            self._noises = self._noises[:1]

    def __call__(self, x: np.ndarray) -> Iterator[Mixture]:
        for first in range(0, len(x), ROWS_AT_ONCE):
            seen = {view: view.apply(x[first : first + ROWS_AT_ONCE]) for view in {*self._inputs}}
            pairs = zip(self._samplers, self._inputs, strict=True)
            streams = [sampler(seen[view]) for sampler, view in pairs]
            yield from map(self._mixture, zip(*streams, strict=True))

    def _mixture(self, blocks: Sequence[Array]) -> Mixture:
        xp = array_namespace(blocks[0])
        blocks = [block[..., :count] for block, count in zip(blocks, self._counts, strict=True)]
        samples = xp.concat(blocks, axis=2) if len(blocks) > 1 else blocks[0]
        like = {"dtype": xp.float32, "device": samples.device}
        noises = xp.asarray(self._noises[:, None], **like)
        if not isinstance(self._likelihood, MixtureDensity):
            return Mixture(samples[0], noises.T, None, *self._units)
        floor, siblings = self._likelihood.floor, xp.asarray(self._siblings[:, None], **like)
        means, scales, weights = mixture_parts(xp.moveaxis(samples, 0, -1), floor)
        parts = means, (noises * scales).clip(min=floor), weights / siblings / self._members
        means, scales, weights = (part.reshape(len(part), -1) for part in parts)
        return Mixture(means, scales, weights, *self._units)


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
