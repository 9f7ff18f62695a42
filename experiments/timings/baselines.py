"""The baselines beside the libraries that the field uses for them, on the same work."""

from dataclasses import replace
from functools import partial

import blackjax
import jax
import numpy as np
import posteriors
import torch
import torchopt
from common import markdown, synthetic_fit
from laplace import Laplace
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from timings import peers
from timings.clock import Action, Timer, best, in_turn, per_step, ratio
from timings.kernels import ENGINE, NINE, ROWS, our_step, torch_step
from uci_dropout.engines.contract import FitSpec, Optimizer, ignore
from uci_dropout.engines.cpu.leapfrog import Leapfrog
from uci_dropout.methods import hmc
from uci_dropout.methods.laplace import linearise
from uci_dropout.methods.sghmc import SCALE_ADAPTED
from uci_dropout.methods.vi import BAYES_BY_BACKPROP
from uci_dropout.rules import RULES
from uci_dropout.search.rows import Standardised

SHAPES = {"boston": 455, "kin8nm": 7373}  # with their training rows
PEER_STEPS = 100


def _fit(name: str, rows: int = ROWS) -> FitSpec:
    return synthetic_fit(NINE[name], rows, 1, dropout=0.0)


def _vi_loop(fit: FitSpec) -> Timer:
    x, y = torch.from_numpy(fit.x[:128]), torch.from_numpy(fit.y[:128])
    mu = torch.tensor(fit.starting_weights(), requires_grad=True)
    log_sigma = torch.full_like(mu, -5, requires_grad=True)
    optimizer = torch.optim.Adam([mu, log_sigma], fused=True)

    def train() -> None:
        for _ in range(PEER_STEPS):
            optimizer.zero_grad()
            sigma = log_sigma.exp()
            w1, b1, w2, b2 = fit.network.tensors(mu + sigma * torch.randn_like(mu))
            error = nn.functional.mse_loss(torch.addmm(b1, x, w1).relu() @ w2 + b2, y)
            (error + ((mu**2 + sigma**2) / 2 - log_sigma).sum() / ROWS).backward()
            optimizer.step()

    return per_step(train, PEER_STEPS)


def _posteriors_step(fit: FitSpec, method: str) -> Timer:
    model = peers.torch_model(fit.network)
    batch = torch.from_numpy(fit.x[:128]), torch.from_numpy(fit.y[:128])

    def log_posterior(weights: dict, batch: tuple) -> tuple:
        outputs = torch.func.functional_call(model, weights, batch[0])
        prior = sum((each**2).sum() for each in weights.values()) / ROWS
        return -nn.functional.mse_loss(outputs, batch[1]) - prior, outputs

    if method == "vi":
        transform = posteriors.vi.diag.build(log_posterior, torchopt.adam(), temperature=1 / ROWS)
    else:
        transform = posteriors.sgmcmc.sghmc.build(log_posterior, 1e-3, temperature=1 / ROWS)

    def train() -> None:
        state = transform.init(dict(model.named_parameters()))
        for _ in range(PEER_STEPS):
            state, _ = transform.update(state, batch)

    return per_step(train, PEER_STEPS)


def _steps(name: str) -> list[list[str]]:
    fit, sgd = _fit(name), partial(torch.optim.SGD, lr=1e-3, momentum=0.9, fused=True)

    def ours(rule: object, **options: float) -> Timer:
        return our_step(replace(fit, optimizer=Optimizer(rule, options)), 3e9)

    vi, swag = ours(BAYES_BY_BACKPROP, rows=ROWS), ours(RULES["sgd"], lr=1e-3, momentum=0.9)
    pairs = {
        ("a vi step", "a torch loop"): [vi, _vi_loop(fit)],
        ("a vi step", "posteriors"): [vi, _posteriors_step(fit, "vi")],
        ("a sghmc step", "posteriors"): [
            ours(SCALE_ADAPTED, rows=ROWS),
            _posteriors_step(fit, "sghmc"),
        ],
        ("a swag step", "a torch loop"): [swag, torch_step(fit, sgd)],
    }
    times = in_turn(list(pairs.values()), 3)
    return [_row(*key, name, *each, "µs") for key, each in zip(pairs, times, strict=True)]


def _row(work: str, peer: str, shape: str, ours: float, theirs: float, unit: str) -> list[str]:
    return [work, shape, f"{ours:.3g} {unit}", peer, f"{theirs:.4g} {unit}", ratio(theirs, ours)]


def _our_laplace(fit: FitSpec, weights: np.ndarray, new: np.ndarray) -> np.ndarray:
    data = Standardised(fit.x, fit.y, None, None)
    return linearise(data, fit.network, weights, prior=1.0).moments(new)[1]


def _their_laplace(fit: FitSpec, weights: np.ndarray, new: np.ndarray) -> np.ndarray:
    model = peers.torch_model(fit.network).double()
    for parameter, tensor in zip(model.parameters(), fit.network.tensors(weights), strict=True):
        parameter.data = torch.tensor(tensor.T.copy()).double()
    rows = TensorDataset(torch.from_numpy(fit.x).double(), torch.from_numpy(fit.y).double())
    laplace = Laplace(model, "regression", "all", "full")
    laplace.fit(DataLoader(rows, batch_size=512))
    return laplace(torch.from_numpy(new).double())[1].ravel().numpy()


def _laplace(name: str) -> tuple[list[list[str]], float]:
    """The peer's training is priced from its measured step."""
    fit = _fit(name, SHAPES[name])
    fit, new = replace(fit, epochs=-(-20_000 // fit.batches)), fit.x[: len(fit.x) // 9]
    weights = ENGINE.train([fit], ignore)[0].weights
    ours, theirs = (
        best(partial(way, fit, weights, new), 2) for way in (_our_laplace, _their_laplace)
    )
    training = (
        best(partial(ENGINE.train, [fit], ignore)),
        in_turn([torch_step(fit)], 3)[0] * fit.steps / 1e6,
    )
    gap = np.abs(_our_laplace(fit, weights, new) / _their_laplace(fit, weights, new) - 1).max()
    return [
        _row(
            "a whole laplace fit",
            "laplace-torch",
            name,
            training[0] + ours,
            training[1] + theirs,
            "s",
        ),
        _row("that, less training", "laplace-torch", name, ours, theirs, "s"),
    ], gap


def _outputs(fit: FitSpec, weights: jax.Array, x: np.ndarray) -> jax.Array:
    w1, b1, w2, b2 = fit.network.tensors(weights)
    return (getattr(jax.nn, fit.network.activation)(x @ w1 + b1) @ w2 + b2)[:, 0]


def _blackjax_trajectory(fit: FitSpec, steps: int) -> Action:
    def log_density(w: jax.Array) -> jax.Array:
        return -(((_outputs(fit, w, fit.x) - fit.y[:, 0]) ** 2).sum() + w @ w) / 2

    sampler = blackjax.hmc(log_density, 1e-4, jax.numpy.ones(fit.network.size), steps)
    return peers.compiled(sampler.step, jax.random.key(0), sampler.init(fit.starting_weights()))


def _hmc_gradient(name: str) -> list[str]:
    fit, steps = _fit(name, SHAPES[name]), 200
    ones = np.ones(fit.network.size)
    ours = partial(Leapfrog(fit), fit.starting_weights(), ones, 1e-4 * ones, ones, 1.0, steps)
    times = in_turn([per_step(each, steps) for each in (ours, _blackjax_trajectory(fit, steps))])
    return _row("a hmc gradient", "BlackJAX", name, *times, "µs")


def _hmc_agreement() -> str:
    """The same hierarchical posterior of a small network, by NUTS on the precisions' logs."""
    fit = synthetic_fit((2, 4, 1), 40, 1, dropout=0.0)
    fit = replace(fit, network=replace(fit.network, activation="silu"))
    new, size = 1.5 * fit.x[:20, ::-1], fit.network.size
    chain = hmc.Chain(fit, fit.starting_weights())
    groups = chain.groups
    ours = chain.sample(20_000, 100, ignore)[0]

    def log_density(position: jax.Array) -> jax.Array:
        w, logs = position[:size], position[size:]
        errors, alphas = _outputs(fit, w, fit.x) - fit.y[:, 0], logs[groups]
        prior = (alphas - jax.numpy.exp(alphas) * w**2).sum() / 2
        likelihood = (len(errors) * logs[-1] - jax.numpy.exp(logs[-1]) * errors @ errors) / 2
        return prior + likelihood + (hmc.SHAPE * logs - hmc.RATE * jax.numpy.exp(logs)).sum()

    start = jax.numpy.concatenate([fit.starting_weights(), jax.numpy.zeros(groups.max() + 2)])
    adaptation = blackjax.window_adaptation(blackjax.nuts, log_density, target_acceptance_rate=0.9)
    (state, settings), _ = adaptation.run(jax.random.key(0), start, 1000)
    step = blackjax.nuts(log_density, **settings).step
    keys = jax.random.split(jax.random.key(1), 5000)
    theirs = jax.lax.scan(lambda state, key: (step(key, state)[0], state.position), state, keys)[1]
    a, b = (
        np.array(jax.vmap(lambda w: _outputs(fit, w, new))(each[:, :size]))
        for each in (ours, theirs)
    )
    means, spreads = (
        np.abs((a.mean(0) - b.mean(0)) / b.std(0)).max(),
        np.abs(a.std(0) / b.std(0) - 1).max(),
    )
    return (
        f"On 20 new rows of a 2 x 4 network, hmc's predictive means are within {means:.2f} "
        f"deviations of those of BlackJAX's NUTS, and its deviations within {spreads:.0%}."
    )


def baselines() -> list[str]:
    """The baselines beside their usual libraries"""
    rows, gaps = [], []
    for name in SHAPES:
        laplace_rows, gap = _laplace(name)
        rows += [*_steps(name), *laplace_rows, _hmc_gradient(name)]
        gaps.append(gap)
    return [
        markdown(["work", "shape", "ours", "peer", "theirs", "against the peer"], rows),
        "A whole Laplace fit is 20,000 steps, the full matrix and predictions. The peer's steps "
        "are priced at the torch loop's measured rate. On the same weights, the predictive "
        f"variances differ from laplace-torch's by at most {max(gaps):.0e} of their size.",
        _hmc_agreement(),
    ]
