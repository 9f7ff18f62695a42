"""What a network's outputs say about a target, and so which loss trains it."""

from dataclasses import dataclass

from uci_dropout._base.arrays import Array, namespace_of

LOG_LIMIT = 15.0  # outputs that are logarithms are clipped to this, either way


@dataclass(frozen=True)
class SquaredError:
    """Each output is the mean of a target whose noise is the same in every row."""


@dataclass(frozen=True)
class MixtureDensity:
    """The outputs describe a mixture of Gaussians, and the loss is its negative log density."""

    floor: float  # of each scale
    weigh_by_scale: bool = True  # each row's loss


Likelihood = SquaredError | MixtureDensity


def mixture_parts(outputs: Array, floor: Array | float) -> tuple[Array, Array, Array]:
    """The means, scales and weights of a mixture of Gaussians, from thirds of the last axis."""
    count = outputs.shape[-1] // 3
    positive = namespace_of(outputs).exp(outputs[..., count:].clip(-LOG_LIMIT, LOG_LIMIT))
    scales, weights = floor + positive[..., :count], positive[..., count:]
    return outputs[..., :count], scales, weights / weights.sum(-1)[..., None]
