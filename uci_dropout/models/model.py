"""A trained model: one or more networks, with the scaling of their data and their noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from array_api_compat import array_namespace

from uci_dropout._base.seeds import Seed
from uci_dropout.distributions.mixture import Mixture
from uci_dropout.engines.contract import Engine, FitSpec
from uci_dropout.engines.network import Array, Network, mixture_parts
from uci_dropout.models.features import Scaling, View

ROWS_AT_ONCE = 2**14


class Predictor(Protocol):
    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        """The predictive distribution of the rows of `x`, block by block."""


@dataclass(frozen=True, eq=False)
class Member:
    inputs: Scaling | View
    network: Network
    weights: np.ndarray
    seed: Seed
    noise: float  # its deviation, standardised; or a multiplier of the scales the network predicts


@dataclass(frozen=True, eq=False)
class Model:
    """An equal mixture of every dropout pass of every member."""

    members: tuple[Member, ...]
    y_scaling: Scaling
    passes: int  # of each member
    scale_floor: float | None = None  # as in `FitSpec`

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        return Sampling(self, engine)(x)


class Sampling:
    """A model with its masks drawn on an engine, to predict any number of times."""

    def __init__(self, model: Model, engine: Engine) -> None:
        members, self._floor = model.members, model.scale_floor
        self._units = float(model.y_scaling.centre), float(model.y_scaling.spread)
        self._inputs = [member.inputs for member in members]
        # A member without dropout would only repeat its mixture's components.
        self._counts = counts = [
            model.passes if self._floor is None or any(member.network.dropouts) else 1
            for member in members
        ]
        self._samplers = [
            engine.sampler(member.network, member.weights, model.passes, member.seed)
            for member in members
        ]
        # For each pass of all members: its member's noise, and how many passes that member has.
        self._passes = np.repeat([[member.noise for member in members], counts], counts, axis=1)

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
        if self._floor is None:
            noise = xp.full_like(samples[0, :1, :1], self._passes[0, 0])
            return Mixture(samples[0], noise, None, *self._units)
        noise, count = xp.asarray(self._passes[..., None], dtype=xp.float32, device=samples.device)
        means, scales, weights = mixture_parts(xp.moveaxis(samples, 0, -1), self._floor)
        parts = means, (noise * scales).clip(min=self._floor), weights / count / len(blocks)
        means, scales, weights = (part.reshape(len(part), -1) for part in parts)
        return Mixture(means, scales, weights, *self._units)


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a fit's weights need to become a model."""

    inputs: Scaling | View
    y_scaling: Scaling
    noise: float
    passes: int

    def build(self, fit: FitSpec, weights: np.ndarray) -> Model:
        """A swarm's particles each become a member, and share the passes."""
        cloud = np.atleast_2d(weights)
        seeds = [(*fit.seed, i) for i in range(len(cloud))] if len(cloud) > 1 else [fit.seed]
        members = tuple(
            Member(self.inputs, fit.network, particle, seed, self.noise)
            for particle, seed in zip(cloud, seeds, strict=True)
        )
        return Model(members, self.y_scaling, math.ceil(self.passes / len(cloud)), fit.scale_floor)
