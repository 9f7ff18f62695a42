"""The loss of each row, from a network's outputs."""

import math

from torch import Tensor

from uci_dropout.engines.likelihoods import mixture_parts


def squared_error(outputs: Tensor, y: Tensor) -> Tensor:
    return (outputs - y).square().mean(-1)


def mixture_loss(outputs: Tensor, y: Tensor, floor: Tensor, weighted: bool) -> Tensor:
    """The negative log density, perhaps weighted by the row's mean scale.

    Unweighted, rows that are fitted well drown out the rest, and the mean is learnt badly there.
    The cap keeps a stray wide component from feeding on its own weight.
    """
    means, scales, weights = mixture_parts(outputs, floor)
    logs = (weights / scales).log() - 0.5 * ((y - means) / scales).square()
    row_weight = (weights * scales).sum(-1).detach().clamp(max=1) if weighted else 1
    return row_weight * (0.5 * math.log(2 * math.pi) - logs.logsumexp(-1))
