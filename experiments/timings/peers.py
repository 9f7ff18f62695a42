"""What a user would write instead of this package: a plain torch loop, and compiled JAX.

Each function returns something to time. JAX is the fastest peer found, when it is tuned. Its masks
come from a counter hash and not from `jax.random`, batches are given for free, the whole run is one
compiled scan, and passes share each mask among all rows. Peers always train on a squared error,
which costs less than the ensemble's mixture.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from types import ModuleType
from typing import Any

import jax
import numpy as np
import optax
import torch
from jax.flatten_util import ravel_pytree
from torch import nn

from timings.clock import Action
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.network import Network

JAX_ROOM = 2**19  # hidden values that are computed at once
OPTAX = {name: getattr(optax, name) for name in ("adam", "adamw", "sgd", "rmsprop", "adagrad")}


def torch_model(network: Network) -> nn.Module:
    layers, activation = [], nn.SiLU if network.activation == "silu" else nn.ReLU
    for rate, (inputs, outputs) in zip(network.dropouts, pairwise(network.sizes), strict=True):
        layers += [nn.Dropout(rate)] * bool(rate) + [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def torch_training(fit: FitSpec, kind: type[torch.optim.Optimizer] | None = None) -> Action:
    x, y, model = torch.from_numpy(fit.x), torch.from_numpy(fit.y), torch_model(fit.network)
    parameters = model.parameters()
    optimizer = kind(parameters) if kind else torch.optim.Adam(parameters, fused=True)

    def train() -> None:
        for _ in range(fit.epochs):
            for rows in torch.randperm(len(x)).split(fit.batch_size):
                optimizer.zero_grad()
                loss = nn.functional.mse_loss(model(x[rows]), y[rows])
                loss.backward()
                optimizer.step(loss.detach)

    return train


def _inputs(networks: Sequence[Network], rows: int) -> dict[int, np.ndarray]:
    """Ready for the networks, by their number of inputs."""
    normal = np.random.default_rng(0).standard_normal
    return {each.sizes[0]: normal((rows, each.sizes[0]), np.float32) for each in networks}


def _summary(xp: ModuleType, outputs: Any) -> tuple[Any, ...]:
    """Of passes x rows, which also get a log-likelihood, or passes x rows x a mixture's outputs."""
    if outputs.ndim == 2:
        return outputs.mean(0), outputs.std(0), xp.log(xp.exp(-0.5 * outputs**2).mean(0))
    third = outputs.shape[2] // 3
    means, positive = outputs[..., :third], xp.exp(outputs[..., third:])
    scales, weights = positive[..., :third], positive[..., third:]
    weights = weights / weights.sum(2)[..., None]
    mean = (weights * means).sum(2).mean(0)
    return mean, (weights * ((means - mean[:, None]) ** 2 + scales**2)).sum(2).mean(0) ** 0.5


def torch_passes(networks: Sequence[Network], rows: int, passes: int) -> Action:
    """Each row's mean and deviation over the networks' passes."""
    inputs = _inputs(networks, rows)
    calls = []
    for network in networks:
        call = partial(torch_model(network), torch.from_numpy(inputs[network.sizes[0]]))
        calls += [call] * (passes if any(network.dropouts) else 1)

    @torch.no_grad()
    def predict() -> object:
        return _summary(torch, torch.stack([call() for call in calls]).squeeze(2))

    return predict


def _jax_layers(network: Network, key: jax.Array) -> list:
    return [
        (jax.random.normal(key, shape) / np.sqrt(sum(shape)), jax.numpy.zeros(shape[1]))
        for shape in pairwise(network.sizes)
    ]


def _hashed(counter: jax.Array, shape: tuple[int, int], rate: float) -> jax.Array:
    word = jax.numpy.uint32
    bits = jax.numpy.arange(shape[0] * shape[1], dtype=word).reshape(shape) + counter * word(
        0x61C88647
    )
    for shift, factor in ((16, 0x21F0AAAD), (15, 0x735A2D97)):
        bits = (bits ^ (bits >> shift)) * word(factor)
    return bits >= word(rate * 2**32)  # the high bits decide, so no last shift is needed


def _jax_forward(
    network: Network, layers: list, h: jax.Array, counter: jax.Array, masks: int
) -> object:
    for depth, ((weights, biases), rate) in enumerate(zip(layers, network.dropouts, strict=True)):
        h = getattr(jax.nn, network.activation)(h) if depth else h
        if rate:
            kept = _hashed(counter * len(layers) + depth, (masks, h.shape[1]), rate)
            if masks == 1:  # one mask for all rows is cheaper on the weights
                weights = jax.numpy.where(kept.T, weights / (1 - rate), 0)
            else:
                h = jax.numpy.where(kept, h / (1 - rate), 0)
        h = h @ weights + biases
    return h


def compiled(function: Callable[..., object], *arguments: object) -> Action:
    program = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(program(*arguments))


def jax_training(fit: FitSpec, networks: int, optimizer: str, is_flat: bool) -> Action:
    """`is_flat` keeps all weights in one vector."""
    x, y, rule = jax.numpy.asarray(fit.x), jax.numpy.asarray(fit.y), OPTAX[optimizer](1e-3)
    batch_size = min(fit.batch_size, len(x))
    batches = np.random.default_rng(0).integers(
        len(x), size=(fit.steps, batch_size), dtype=np.int32
    )
    start = _jax_layers(fit.network, jax.random.key(0))
    start, as_layers = ravel_pytree(start) if is_flat else (start, lambda layers: layers)

    def loss(theta: Any, rows: jax.Array, counter: jax.Array) -> jax.Array:
        outputs = _jax_forward(fit.network, as_layers(theta), x[rows], counter, batch_size)
        return ((outputs - y[rows]) ** 2).mean()

    def step(carry: tuple, given: tuple) -> tuple[tuple, None]:
        theta, state = carry
        updates, state = rule.update(jax.grad(loss)(theta, *given), state, theta)
        return (optax.apply_updates(theta, updates), state), None

    def train(batches: jax.Array, start: Any, seed: jax.Array) -> Any:
        counters = seed * fit.steps + jax.numpy.arange(fit.steps, dtype=np.uint32)
        return jax.lax.scan(step, (start, rule.init(start)), (batches, counters))[0][0]

    given = jax.numpy.asarray(batches), start
    if networks == 1:
        return compiled(train, *given, np.uint32(0))
    # Each has its own weights, or without dropout the compiler would train only one.
    starts = jax.tree.map(lambda each: jax.numpy.stack([each] * networks), start)
    seeds = np.arange(networks, dtype=np.uint32)
    return compiled(jax.vmap(train, (None, 0, 0)), given[0], starts, seeds)


def jax_passes(networks: Sequence[Network], rows: int, passes: int, frozen: bool = False) -> Action:
    """As `torch_passes`. `frozen` compiles the weights and the masks in, as constants."""

    def sample(network: Network, layers: list, inputs: dict, seed: jax.Array) -> jax.Array:
        count = passes if any(network.dropouts) else 1
        forward = partial(_jax_forward, network, layers, inputs[network.sizes[0]], masks=1)
        return jax.lax.map(
            (lambda each: forward(each)[:, 0]) if network.sizes[-1] == 1 else forward,
            seed + jax.numpy.arange(count, dtype=np.uint32),
            batch_size=min(count, max(1, JAX_ROOM // (rows * max(network.sizes)))),
        )

    def predict(weights: list, inputs: dict, seed: jax.Array) -> object:
        outputs = list(map(partial(sample, inputs=inputs, seed=seed), networks, weights))
        return _summary(jax.numpy, jax.numpy.concatenate(outputs))

    # Each has its own weights, or the compiler would merge equal networks.
    weights = [_jax_layers(network, jax.random.key(i)) for i, network in enumerate(networks)]
    if frozen:
        return compiled(partial(predict, weights, seed=np.uint32(0)), _inputs(networks, rows))
    return compiled(predict, weights, _inputs(networks, rows), np.uint32(0))
