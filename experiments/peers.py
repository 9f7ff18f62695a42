"""What a user would write instead of this package: a plain torch loop, and compiled JAX.

Each function returns something to time. JAX is the fastest peer found: twelve networks under vmap,
with the whole run in one compiled scan.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from uci_dropout.engines.fit import Fit

JAX_NETWORKS = 12


def torch_model(fit: Fit) -> nn.Module:
    rate, layers = fit.network.hidden_dropout, []
    for inputs, outputs in pairwise(fit.network.sizes):
        layers += [nn.Dropout(rate), nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def torch_training(
    fit: Fit, make_optimizer: Callable[..., torch.optim.Optimizer] | None = None
) -> Callable[[], None]:
    x, y, model = torch.from_numpy(fit.x), torch.from_numpy(fit.y), torch_model(fit)
    optimizer = (
        make_optimizer(model.parameters())
        if make_optimizer
        else torch.optim.Adam(model.parameters(), fused=True)
    )

    def train() -> None:
        for _ in range(fit.epochs):
            for rows in torch.randperm(len(x)).split(fit.batch_size):
                optimizer.zero_grad()
                nn.functional.mse_loss(model(x[rows]), y[rows]).backward()
                optimizer.step()

    return train


def torch_scoring(fit: Fit, passes: int) -> Callable[[], object]:
    x, y, model = torch.from_numpy(fit.x), torch.from_numpy(fit.y), torch_model(fit)

    @torch.no_grad()
    def score() -> object:
        samples = torch.stack([model(x) for _ in range(passes)])
        return (samples.mean(0) - y).square().mean(), (-0.5 * (samples - y).square()).logsumexp(
            0
        ).mean()

    return score


def jax_training(fit: Fit) -> Callable[[], object]:
    """Trains `JAX_NETWORKS` networks. Compilation happens here, and is not timed."""
    import jax
    import optax

    x, y, keep, adam = (
        jax.numpy.asarray(fit.x),
        jax.numpy.asarray(fit.y),
        1 - fit.network.hidden_dropout,
        optax.adam(1e-3),
    )

    def loss(layers: list, rows: jax.Array, key: jax.Array) -> jax.Array:
        h = x[rows]
        for depth, ((weights, biases), mask_key) in enumerate(
            zip(layers, jax.random.split(key, len(layers)), strict=True)
        ):
            h = jax.nn.relu(h) if depth else h
            h = (h * jax.random.bernoulli(mask_key, keep, h.shape) / keep) @ weights + biases
        return ((h - y[rows]) ** 2).mean()

    def step(carry: tuple, key: jax.Array) -> tuple[tuple, None]:
        (layers, state), (row_key, mask_key) = carry, jax.random.split(key)
        rows = jax.random.randint(row_key, (fit.batch_size,), 0, len(x))
        updates, state = adam.update(jax.grad(loss)(layers, rows, mask_key), state)
        return (optax.apply_updates(layers, updates), state), None

    def train(key: jax.Array) -> list:
        layers = [
            (jax.random.normal(key, shape) / np.sqrt(sum(shape)), jax.numpy.zeros(shape[1]))
            for shape in pairwise(fit.network.sizes)
        ]
        return jax.lax.scan(step, (layers, adam.init(layers)), jax.random.split(key, fit.steps))[0][
            0
        ]

    keys = jax.random.split(jax.random.key(0), JAX_NETWORKS)
    compiled = jax.jit(jax.vmap(train)).lower(keys).compile()
    return lambda: jax.block_until_ready(compiled(keys))
