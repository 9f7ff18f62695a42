"""A trained model: one or more networks, with the scaling of their data and their noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from array_api_compat import array_namespace

from uci_dropout.engines.fit import Engine, Fit
from uci_dropout.features import Scaling, View
from uci_dropout.network import Array, Network, mixture_parts
from uci_dropout.predictive import Mixture
from uci_dropout.seeds import Seed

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
    scale_floor: float | None = None  # as in `Fit`

    def predict(self, x: np.ndarray, engine: Engine) -> Iterator[Mixture]:
        for first in range(0, len(x), ROWS_AT_ONCE):
            views = {member.inputs for member in self.members}
            inputs = {view: view.apply(x[first : first + ROWS_AT_ONCE]) for view in views}
            streams = [
                engine.sample(
                    member.network, member.weights, inputs[member.inputs], self.passes, member.seed
                )
                for member in self.members
            ]
            yield from map(self._mixture, zip(*streams, strict=True))

    def _mixture(self, samples: Sequence[Array]) -> Mixture:
        xp = array_namespace(samples[0])
        offset, unit = float(self.y_scaling.centre), float(self.y_scaling.spread)
        if self.scale_floor is None:
            means = (
                samples[0][0]
                if len(samples) == 1
                else xp.concat([each[0] for each in samples], axis=1)
            )
            return Mixture(
                means, xp.full_like(means[:1, :1], self.members[0].noise), None, offset, unit
            )
        parts = [
            self._components(*pair, self.scale_floor)
            for pair in zip(self.members, samples, strict=True)
        ]
        means, scales, weights = (xp.concat(each, axis=1) for each in zip(*parts, strict=True))
        return Mixture(means, scales, weights / len(parts), offset, unit)

    def _components(self, member: Member, samples: Array, floor: float) -> list[Array]:
        passes = self.passes if any(member.network.dropouts) else 1  # or they would all be equal
        outputs = array_namespace(samples).moveaxis(samples[..., :passes], 0, -1)
        means, scales, weights = mixture_parts(outputs, floor)
        parts = means, (member.noise * scales).clip(min=floor), weights / passes
        return [part.reshape(len(outputs), -1) for part in parts]


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What a fit's weights need to become a model."""

    inputs: Scaling | View
    y_scaling: Scaling
    noise: float
    passes: int

    def build(self, fit: Fit, weights: np.ndarray) -> Model:
        """A swarm's particles each become a member, and share the passes."""
        cloud = np.atleast_2d(weights)
        seeds = [(*fit.seed, i) for i in range(len(cloud))] if len(cloud) > 1 else [fit.seed]
        members = (
            Member(self.inputs, fit.network, *pair, self.noise)
            for pair in zip(cloud, seeds, strict=True)
        )
        return Model(
            tuple(members), self.y_scaling, math.ceil(self.passes / len(cloud)), fit.scale_floor
        )
