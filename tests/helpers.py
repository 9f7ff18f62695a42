"""Small problems, and a plain torch network that the engines are measured against."""

import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from uci_dropout._base.seeds import Stream, generator
from uci_dropout.engines.contract import FitSpec
from uci_dropout.engines.cpu.gradient import draw_batch, new_batches
from uci_dropout.engines.cpu.layers import mask_stride
from uci_dropout.engines.likelihoods import MixtureDensity
from uci_dropout.engines.network import Network
from uci_dropout.engines.torch.stack import Stack
from uci_dropout.store import Run

TESTS = Path(__file__).parent
QUICK = ("--epochx", "1", "--samples", "200")


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def stored(frame):
    (summary,) = frame.attrs["summary"].values()
    return Run.open(summary["folder"])


def in_the_foreground():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"


def process(*words, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "uci_dropout", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def make_fit(
    sizes=(5, 12, 1),
    rows=70,
    batch_size=32,
    epochs=2,
    rates=(0.1, 0.2),
    activation="relu",
    seed=0,
    scale_floor=None,
    weigh_by_scale=True,
    **more,
):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, sizes[0]), np.float32)
    targets = 1 if scale_floor else sizes[-1]
    if scale_floor:
        more["likelihood"] = MixtureDensity(scale_floor, weigh_by_scale)
    y = np.abs(x[:, :1]) + 0.3 * random.standard_normal((rows, targets), np.float32)
    network = Network(tuple(sizes), *rates, activation)
    return FitSpec(x, y, network, 1e-3, epochs=epochs, batch_size=batch_size, seed=(seed,), **more)


def make_folder(path, rows=60, **files):
    """A dataset folder in the reference's layout, with `files` in place of the usual ones."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 3))
    table = np.column_stack([x, 2 * x[:, 0] + np.abs(x[:, 1]) + 0.1 * random.normal(size=rows)])
    (path / "data").mkdir(parents=True)
    for name, values in {"data": table, "n_splits": [3], "tau_values": [1, 4], **files}.items():
        if values is not None:
            np.savetxt(path / "data" / f"{name}.txt", values)
    return path


class Step(NamedTuple):
    rows: np.ndarray
    keep: list  # for each layer, rows x inputs
    noise: np.ndarray  # for each tensor


def fused_steps(fit):
    """The batches, masks and noise that the fused CPU engine draws."""
    net, batches = new_batches(fit)
    noise = generator(fit.seed, Stream.NOISE).standard_normal((fit.steps, len(fit.network.shapes)))
    for step in range(fit.steps):
        batch = step % fit.batches
        draw_batch(net, batches, batch)
        count, keep = fit.batch_sizes[batch], []
        for first, size in zip(net.first_blocks, fit.network.sizes[:-1], strict=False):
            bits = np.unpackbits(
                net.mask_bytes[first:], count=size * mask_stride(count), bitorder="little"
            )
            keep.append(bits.reshape(size, -1).T[:count])
        yield Step(batches.order[batch * batches.size :][:count].astype(int), keep, noise[step])


def stacked_steps(fit):
    """The same for the torch and Triton engines."""
    stack = Stack([fit], "cpu", 2**12)
    for steps in stack.segments():
        for step in steps:
            count = fit.batch_sizes[step % fit.batches]
            stack.step.fill_(step)
            keep = [(mask[0, :count] > 0).numpy() for mask in stack.batch().masks]
            rows = stack.order[0, step - steps.start, :count].numpy().astype(int)
            yield Step(rows, keep, stack.noise(stack.step)[0, 0].numpy())


def initial_parameters(fit):
    theta = fit.network.initial_weights(fit.seed)
    return [
        torch.tensor(each, dtype=torch.float64, requires_grad=True)
        for each in fit.network.tensors(theta)
    ]


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).numpy()


def plain_forward(network, parameters, x, keep):
    activation = {
        "relu": torch.relu,
        "silu": torch.nn.functional.silu,
        "step": lambda z: (z > 0) + 0 * z,
    }
    h = torch.tensor(x, dtype=torch.float64)
    for layer, rate in enumerate(network.dropouts):
        h = activation[network.activation](h) if layer else h
        h = (h * torch.tensor(keep[layer]) / (1 - rate)) @ parameters[2 * layer] + parameters[
            2 * layer + 1
        ]
    return h


def plain_loss(fit, parameters, step):
    outputs = plain_forward(fit.network, parameters, fit.x[step.rows], step.keep)
    y = torch.tensor(fit.y[step.rows], dtype=torch.float64)
    penalty = fit.penalty * sum((weights**2).sum() for weights in parameters[::2])
    if not isinstance(fit.likelihood, MixtureDensity):
        return torch.nn.functional.mse_loss(outputs, y) + penalty
    means, log_scales, logits = outputs.chunk(3, dim=1)
    weights = torch.distributions.Categorical(logits=logits.clamp(-15, 15))
    parts = torch.distributions.Normal(
        means, fit.likelihood.floor + log_scales.clamp(-15, 15).exp()
    )
    log_density = torch.distributions.MixtureSameFamily(weights, parts).log_prob(y[:, 0])
    if fit.likelihood.weigh_by_scale:
        log_density = (weights.probs * parts.scale).sum(1).detach().clamp(max=1) * log_density
    return penalty - log_density.mean()


def plain_training(fit, steps, optimizer_for):
    """The final weights and each epoch's loss. `optimizer_for` gives update(loss, step)."""
    parameters = initial_parameters(fit)
    update, losses = optimizer_for(parameters), np.zeros(fit.epochs)
    for number, step in enumerate(steps):
        for parameter in parameters:
            parameter.grad = None
        loss = plain_loss(fit, parameters, step)
        loss.backward()
        update(loss.item(), step)
        losses[number // fit.batches] += loss.item() * len(step.rows) / len(fit.x)
    return flat(parameters), losses


class ByFormula:
    """Keras's Adam and the AdamS family, as their sources state them."""

    def __init__(self, name, parameters, lr=1e-3, betas=(0.9, 0.999), weight_decay=0, **options):
        self.name, self.parameters, self.lr, self.betas, self.decay = (
            name,
            parameters,
            lr,
            betas,
            weight_decay,
        )
        self.eta = options.get("eta", {"adams": 1e-4, "adamucb": 0.01, "adamcb": 5e-5}.get(name))
        self.eps = options.get("eps", 1e-7 if name == "adam" else 1e-8)
        self.decoupled, self.amsgrad = options.get("decoupled_weight_decay"), options.get("amsgrad")
        self.t = self.r = self.s = 0
        self.m, self.v, self.peak = ([torch.zeros_like(p) for p in parameters] for _ in range(3))

    def weight(self, loss, z):
        mu = sigma = 0
        if self.t > 1:
            mu = self.r / (1 - self.betas[0] ** (self.t - 1))
            sigma = math.sqrt(abs(self.s / (1 - self.betas[0] ** (self.t - 1)) - mu**2))
        if self.name == "adam":
            return 1
        if self.name == "adamcb" and self.t > 1:
            return sigma * abs(mu) - (self.eta * abs(mu) - sigma) * (loss - mu)
        return sigma + self.eta * (z if self.name == "adams" else 1) * (loss - mu)

    @torch.no_grad()
    def __call__(self, loss, step):
        self.t += 1
        b1, b2 = self.betas
        for i, theta in enumerate(self.parameters):
            if self.decoupled:
                theta *= 1 - self.lr * self.decay
            g = self.weight(loss, step.noise[i]) * (
                theta.grad + (0 if self.decoupled else self.decay * theta)
            )
            self.m[i], self.v[i] = b1 * self.m[i] + (1 - b1) * g, b2 * self.v[i] + (1 - b2) * g**2
            self.peak[i] = torch.maximum(self.peak[i], self.v[i]) if self.amsgrad else self.v[i]
            size = self.lr * math.sqrt(1 - b2**self.t) / (1 - b1**self.t)
            theta -= size * self.m[i] / (self.peak[i].sqrt() + self.eps)
        self.r, self.s = b1 * self.r + (1 - b1) * loss, b1 * self.s + (1 - b1) * loss**2


def by_torch(kind, **options):
    def optimizer_for(parameters):
        optimizer = kind(parameters, **options)
        return lambda loss, step: optimizer.step()

    return optimizer_for
