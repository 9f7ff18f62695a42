"""From whatever a user's model predicts to blocks of our own distributions, checked."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uci_dropout.distributions.contract import Distribution
from uci_dropout.distributions.empirical import Draws, Quantiles
from uci_dropout.distributions.mixture import Mixture, from_samples
from uci_dropout.distributions.parametric import FromScipy, FromTorch, Pooled
from uci_dropout.errors import InputError, require_level


def as_blocks(call: str, answer: Any, rows: int) -> Iterator[Distribution]:
    """`call` names what gave the answer, for messages."""
    if is_torch_distribution(answer):
        return from_torch(call, [answer], rows)
    if isinstance(answer, Mixture):
        blocks = gaussians(call, rows, answer.means, answer.scales, answer.weights)
        return (replace(block, offset=answer.offset, unit=answer.unit) for block in blocks)
    if isinstance(answer, Draws):
        values = _matrix(call, "draws", answer.values, rows)
        return iter([Draws(values, _weights(call, answer.weights, values.shape))])
    if isinstance(answer, Quantiles):
        return iter([_quantiles(call, answer, rows)])
    if isinstance(answer, Distribution):
        _require_shape(call, "a distribution", (len(answer),), (rows,))
        return iter([answer])
    if not (hasattr(answer, "cdf") and (hasattr(answer, "ppf") or hasattr(answer, "icdf"))):
        kinds = "a torch or SciPy distribution, or one from uci_dropout.distributions"
        raise InputError(f"{call} must return {kinds}, not a {type(answer).__name__}")
    if shape := np.shape(answer.cdf(0.0)):
        _require_shape(call, "a distribution", shape, (rows,))
    return iter([FromScipy(answer, rows)])


def gaussians(
    call: str, rows: int, means: Any, scales: Any, weights: Any = None
) -> Iterator[Mixture]:
    """`means` is rows x components. `scales` is one number, one for each row, or like `means`."""
    means, scales = _matrix(call, "predictions", means, rows), as_array(scales)
    if scales.shape == means.shape[1:] != (rows,):
        scales = scales[None]
    if (shape := scales.shape) not in (
        (),
        (rows,),
        (rows, 1),
        (1, means.shape[1]),
        (1, 1),
        means.shape,
    ):
        raise InputError(f"{call} returned scales of shape {shape}, not one number or ({rows},)")
    if (least := np.fmin.reduce(scales, None)) <= 0:
        raise InputError(f"{call} returned a scale of {least:g}; scales must be above 0")
    scales = scales[:, None] if scales.ndim == 1 else np.atleast_2d(scales)
    scales = np.broadcast_to(scales, (rows, scales.shape[1]))
    return from_samples(means, scales, _weights(call, weights, means.shape))


def is_torch_distribution(thing: Any) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(thing, torch.distributions.Distribution))


def from_torch(
    call: str, passes: Sequence[Any], rows: int, offset: float = 0.0, unit: float = 1.0
) -> Iterator[Distribution]:
    """The equal mixture of the passes' distributions, of `offset + unit * draw`."""
    from scipy import stats
    from torch.distributions import MixtureSameFamily, Normal, StudentT

    passes = list(map(_marginals, passes))
    first, shape = passes[0], (*passes[0].batch_shape, *passes[0].event_shape)
    _require_shape(call, "a distribution", shape[:1] if shape[1:] == (1,) else shape, (rows,))

    def joined(parts: Iterator[Any]) -> np.ndarray:
        return np.hstack([as_array(part).reshape(rows, -1) for part in parts])

    is_mixture = isinstance(first, MixtureSameFamily)
    normals = [_marginals(each.component_distribution) if is_mixture else each for each in passes]
    if isinstance(normals[0], Normal):
        weights = (each.mixture_distribution.probs for each in passes)
        means, scales = joined(each.loc for each in normals), joined(each.scale for each in normals)
        scales = scales[:, :1] if (scales == scales[:, :1]).all() else scales  # far cheaper
        blocks = gaussians(
            call,
            rows,
            means,
            scales,
            np.hstack([_for_rows(each, rows) for each in weights]) if is_mixture else None,
        )
        return (replace(block, offset=offset, unit=unit) for block in blocks)

    def adapted(each: Any) -> Distribution:
        if not isinstance(each, StudentT):
            return FromTorch(each, offset, unit)
        df, loc, scale = (as_array(part).ravel() for part in (each.df, each.loc, each.scale))
        return FromScipy(_StudentT(stats.t, df, offset + unit * loc, unit * scale), rows)

    return iter([Pooled(list(map(adapted, passes))) if passes[1:] else adapted(first)])


def _for_rows(weights: Any, rows: int) -> np.ndarray:
    weights = as_array(weights)
    return np.broadcast_to(weights.reshape(-1, weights.shape[-1]), (rows, weights.shape[-1]))


def _marginals(joint: Any) -> Any:
    """Each row is scored on its own."""
    from torch import distributions as kinds

    if isinstance(joint, kinds.MultivariateNormal | kinds.LowRankMultivariateNormal):
        return kinds.Normal(joint.mean, joint.stddev, validate_args=False)
    return joint.base_dist if isinstance(joint, kinds.Independent) else joint


class _StudentT:
    """torch's has no CDF, and freezing one of SciPy's for each pass would take a millisecond."""

    def __init__(self, family: Any, *parameters: np.ndarray) -> None:
        self._family, self._parameters = family, parameters

    def __getattr__(self, name: str) -> Any:
        if name not in ("mean", "logpdf", "cdf", "ppf"):
            raise AttributeError(name)
        return lambda *points: getattr(self._family, name)(*points, *self._parameters)


def _quantiles(call: str, answer: Quantiles, rows: int) -> Quantiles:
    levels = [require_level(f"each level of {call}", level) for level in np.ravel(answer.levels)]
    values, means = as_array(answer.values), answer.means
    _require_shape(call, "quantiles", values.shape, (rows, len(levels)))
    if means is not None:
        _require_shape(call, "means", (means := as_array(means).ravel()).shape, (rows,))
    # Quantiles that were fitted one by one can cross. In order they are no worse.
    return Quantiles(sorted(levels), np.sort(values), means)


def as_array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, float)


def _matrix(call: str, what: str, values: Any, rows: int) -> np.ndarray:
    values = as_array(values)
    if values.ndim != 2 or len(values) != rows or not values.size:
        raise InputError(f"{call} returned {what} of shape {values.shape}, not ({rows}, samples)")
    return values


def _weights(call: str, weights: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    """Summing to 1 along each row."""
    if weights is None:
        return None
    weights = as_array(weights)
    if weights.shape not in (shape[1:], (1, shape[1])):
        _require_shape(call, "weights", weights.shape, shape)
    if (weights < 0).any() or (weights.sum(-1) == 0).any():
        raise InputError(f"{call} returned weights that are negative, or all 0 in some row")
    return np.broadcast_to(weights / weights.sum(-1, keepdims=True), shape)


def _require_shape(call: str, what: str, found: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if tuple(found) != wanted:
        raise InputError(f"{call} returned {what} of shape {tuple(found)}, not {wanted}")
