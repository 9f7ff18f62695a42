"""What a user would write instead of this package: a plain torch loop, and compiled JAX.

Each function returns something to time. JAX is the fastest peer found: networks under vmap with the
whole run in one compiled scan, and passes that share each mask among all rows. Peers always train
on a squared error, which costs less than the ensemble's mixture.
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
from torch import nn

from timings.clock import Action
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.network import Network

JAX_ROOM = 2**19  # hidden values that are computed at once
OPTAX = {name: getattr(optax, name) for name in ("adam", "adamw", "sgd", "rmsprop", "adagrad")}


def _torch_model(network: Network) -> nn.Module:
    layers, activation = [], nn.SiLU if network.activation == "silu" else nn.ReLU
    for rate, (inputs, outputs) in zip(network.dropouts, pairwise(network.sizes), strict=True):
        layers += [nn.Dropout(rate)] * bool(rate) + [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers[:-1])


def torch_training(fit: FitSpec, kind: type[torch.optim.Optimizer] | None = None) -> Action:
    x, y, model = torch.from_numpy(fit.x), torch.from_numpy(fit.y), _torch_model(fit.network)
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
        call = partial(_torch_model(network), torch.from_numpy(inputs[network.sizes[0]]))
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


def _jax_forward(
    network: Network, layers: list, h: jax.Array, key: jax.Array, masks: int
) -> object:
    keys = jax.random.split(key, len(layers))
    for depth, ((weights, biases), rate) in enumerate(zip(layers, network.dropouts, strict=True)):
        h = getattr(jax.nn, network.activation)(h) if depth else h
        if rate:
            h = h * jax.random.bernoulli(keys[depth], 1 - rate, (masks, h.shape[1])) / (1 - rate)
        h = h @ weights + biases
    return h


def _compiled(function: Callable[..., object], *arguments: object) -> Action:
    compiled = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(compiled(*arguments))


def jax_training(fit: FitSpec, networks: int, optimizer: str) -> Action:
    x, y, rule = jax.numpy.asarray(fit.x), jax.numpy.asarray(fit.y), OPTAX[optimizer](1e-3)
    batch_size = min(fit.batch_size, len(x))

    def loss(layers: list, rows: jax.Array, key: jax.Array) -> jax.Array:
        return ((_jax_forward(fit.network, layers, x[rows], key, batch_size) - y[rows]) ** 2).mean()

    def step(carry: tuple, key: jax.Array) -> tuple[tuple, None]:
        (layers, state), (row_key, mask_key) = carry, jax.random.split(key)
        rows = jax.random.randint(row_key, (batch_size,), 0, len(x))
        updates, state = rule.update(jax.grad(loss)(layers, rows, mask_key), state, layers)
        return (optax.apply_updates(layers, updates), state), None

    def train(key: jax.Array) -> list:
        layers, keys = _jax_layers(fit.network, key), jax.random.split(key, fit.steps)
        (layers, _), _ = jax.lax.scan(step, (layers, rule.init(layers)), keys)
        return layers

    return _compiled(jax.vmap(train), jax.random.split(jax.random.key(0), networks))


def jax_passes(networks: Sequence[Network], rows: int, passes: int) -> Action:
    """As `torch_passes`."""
    key = jax.random.key(0)

    def sample(network: Network, layers: list, inputs: dict, key: jax.Array) -> jax.Array:
        count = passes if any(network.dropouts) else 1
        forward = partial(_jax_forward, network, layers, inputs[network.sizes[0]], masks=1)
        return jax.lax.map(
            (lambda each: forward(each)[:, 0]) if network.sizes[-1] == 1 else forward,
            jax.random.split(key, count),
            batch_size=min(count, max(1, JAX_ROOM // (rows * max(network.sizes)))),
        )

    def predict(weights: list, inputs: dict, key: jax.Array) -> object:
        outputs = list(map(partial(sample, inputs=inputs, key=key), networks, weights))
        return _summary(jax.numpy, jax.numpy.concatenate(outputs))

    weights = [_jax_layers(network, key) for network in networks]
    return _compiled(predict, weights, _inputs(networks, rows), key)
