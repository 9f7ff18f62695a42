"""Each baseline against something known: a closed form, autograd, or its own definition."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import flat, initial_parameters, make_fit, plain_forward, stored
from scipy import stats

from uci_dropout import benchmark
from uci_dropout.distributions.chains import diagnose
from uci_dropout.engines.contract import FitSpec, Optimizer, ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.cpu.gradient import draw_batch, evaluate_cloud, new_batches
from uci_dropout.engines.cpu.leapfrog import Leapfrog
from uci_dropout.engines.cpu.relaxation import TEMPERATURE, RelaxedNetwork
from uci_dropout.engines.network import Network
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.methods import hmc, pbp
from uci_dropout.methods.baseline import with_snapshots
from uci_dropout.methods.laplace import linearise
from uci_dropout.methods.sghmc import SCALE_ADAPTED
from uci_dropout.methods.swag import Swag
from uci_dropout.methods.vi import BAYES_BY_BACKPROP
from uci_dropout.rules.schedules import Schedule
from uci_dropout.search.rows import Standardised

PRIOR, TAU = 30.0, 4.0


class Linear:
    """Bayesian linear regression on correlated features, whose posterior is known."""

    def __init__(self, rows=64):
        random = np.random.default_rng(0)
        x = random.normal(size=(rows, 3)) @ np.array([[1, 0.8, 0], [0, 0.6, 0], [0, 0, 0.3]])
        y = x @ [0.5, -0.3, 0.8] + 0.2 + random.normal(size=rows) / TAU**0.5
        self.x, self.y = x.astype("f"), y.astype("f")[:, None]
        self.design = np.c_[x, np.ones(rows)]
        self.precision = PRIOR * np.eye(4) + TAU * self.design.T @ self.design
        self.covariance = np.linalg.inv(self.precision)
        self.mean = TAU * self.covariance @ self.design.T @ y
        self.std = np.diag(self.covariance) ** 0.5

    def fit(self, epochs, rule=None, schedule="constant", **options):
        options |= {"rows": len(self.x), "prior": PRIOR, "tau": TAU}
        optimizer = Optimizer(rule, options, Schedule(schedule)) if rule else Optimizer()
        training = {"epochs": epochs, "batch_size": 32, "seed": (0,), "optimizer": optimizer}
        return FitSpec(self.x, self.y, Network((3, 1), 0.0, 0.0), 0.0, **training)


@pytest.mark.parametrize(
    ("engine", "epochs", "within"), [(FusedEngine(), 20_000, 0.05), (TorchEngine("cpu"), 1000, 0.2)]
)
def test_vi_finds_the_best_factorised_gaussian_of_a_linear_model(engine, epochs, within):
    linear = Linear()
    (trained,) = engine.train([linear.fit(epochs, BAYES_BY_BACKPROP, "cosine")], ignore)
    mu, sigma = trained.state[:2]
    assert np.abs((mu - linear.mean) / linear.std).max() < within
    np.testing.assert_allclose(sigma, np.diag(linear.precision) ** -0.5, rtol=within)


def test_sghmc_samples_the_posterior_of_a_linear_model():
    linear = Linear()
    fit = with_snapshots(linear.fit(200_000, SCALE_ADAPTED, lr=0.01), 4000, 0.05)
    (trained,) = FusedEngine().train([fit], ignore)
    draws = np.array([each.weights for each in trained.snapshots])
    assert np.abs((draws.mean(0) - linear.mean) / linear.std).max() < 0.1
    scale = np.outer(linear.std, linear.std)
    np.testing.assert_allclose(np.cov(draws.T) / scale, linear.covariance / scale, atol=0.1)


def test_hmc_samples_the_weights_and_precisions_of_a_linear_model():
    """Against the Gibbs sampler, whose conditional for the weights is a known Gaussian."""
    linear, random = Linear(), np.random.default_rng(1)
    weights, noises, _ = hmc.Chain(linear.fit(1), np.zeros(4)).sample(6000, 10, ignore)
    exact, w, y = [], np.zeros(4), linear.y[:, 0]
    for _ in range(6000):
        alphas = random.gamma(hmc.SHAPE + 0.5, 1 / (hmc.RATE + w**2 / 2))
        errors = linear.design @ w - y
        tau = random.gamma(hmc.SHAPE + len(y) / 2, 1 / (hmc.RATE + errors @ errors / 2))
        covariance = np.linalg.inv(np.diag(alphas) + tau * linear.design.T @ linear.design)
        w = random.multivariate_normal(tau * covariance @ linear.design.T @ y, covariance)
        exact.append([*w, tau**-0.5])
    ours, exact = np.c_[weights, noises], np.array(exact[100:])
    assert np.abs((ours.mean(0) - exact.mean(0)) / exact.std(0)).max() < 0.12
    np.testing.assert_allclose(ours.std(0), exact.std(0), rtol=0.08)


def outputs(network, parameters, x):
    keep = [np.ones(size) for size in network.sizes[:-1]]
    return plain_forward(network, parameters, x, keep)[:, 0]


@pytest.mark.parametrize(("sizes", "activation"), [((5, 12, 1), "relu"), ((3, 6, 5, 1), "silu")])
def test_leapfrog_steps_follow_autograd(sizes, activation):
    fit = make_fit(sizes, rows=300, rates=(0, 0), activation=activation)
    random, network = np.random.default_rng(0), fit.network
    start, first = network.initial_weights(fit.seed), random.normal(size=network.size)
    strides, priors = random.uniform(0.5, 1, (2, network.size)) * [[0.01], [3]]

    def slope(weights):
        w = torch.tensor(weights, requires_grad=True)
        squares = (
            (outputs(network, network.tensors(w), fit.x) - torch.tensor(fit.y[:, 0])) ** 2
        ).sum()
        return torch.autograd.grad(TAU * squares / 2, w)[
            0
        ].numpy() + priors * weights, squares.item()

    weights, momentum = start.astype(float), first
    for _ in range(5):
        momentum = momentum - strides * slope(weights)[0] / 2
        weights = weights + strides * momentum
        momentum = momentum - strides * slope(weights)[0] / 2
    found = Leapfrog(fit)(start, first, strides, priors, TAU, 5)
    for ours, expected in zip(found, (weights, momentum, slope(weights)[1]), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("sizes", "activation"), [((5, 12, 1), "relu"), ((3, 6, 5, 1), "silu")])
def test_laplace_follows_the_jacobians_of_autograd(sizes, activation):
    fit = make_fit(sizes, rates=(0, 0), activation=activation)
    network, weights = fit.network, flat(initial_parameters(fit))
    new = 2 * np.random.default_rng(1).normal(size=(9, sizes[0]))
    trained, tested = (
        torch.func.jacrev(lambda w, x=x: outputs(network, network.tensors(w), x))(
            torch.tensor(weights)
        ).numpy()
        for x in (fit.x, new)
    )
    covariance = np.linalg.inv(TAU * trained.T @ trained + PRIOR * np.eye(network.size))
    model = linearise(Standardised(fit.x, fit.y, None, None), network, weights, PRIOR / TAU)
    means, variances = model.with_noise(TAU**-0.5).moments(new)
    np.testing.assert_allclose(means, outputs(network, initial_parameters(fit), new).detach())
    np.testing.assert_allclose(variances, np.diag(tested @ covariance @ tested.T))


def test_swag_draws_have_the_moments_of_its_snapshots():
    random = np.random.default_rng(0)
    snapshots = 3 + random.normal(size=(40, 5)) @ random.normal(size=(5, 5))
    draws = Swag(samples=400_000, rank=10).draw(snapshots, random)
    last = snapshots[-10:] - snapshots.mean(0)
    np.testing.assert_allclose(draws.mean(0), snapshots.mean(0), atol=0.02)
    expected = (np.diag(snapshots.var(0)) + last.T @ last / 9) / 2
    np.testing.assert_allclose(np.cov(draws.T), expected, atol=0.01 * expected.max())


@pytest.mark.parametrize(("sizes", "activation"), [((5, 12, 1), "relu"), ((3, 6, 5, 1), "silu")])
def test_concrete_dropout_follows_autograd(sizes, activation):
    network, rows = RelaxedNetwork(sizes, 0, 0, activation, 0.01, 0.03), 27
    fit = replace(make_fit(sizes, rows), network=network, penalty=0.0)
    theta = network.initial_weights((0,)) + np.random.default_rng(0).normal(0, 0.3, network.size)
    net, batches = new_batches(fit)
    draw_batch(net, batches, 0)
    losses, gradients = np.empty(1), np.empty((1, network.size), "f")
    evaluate_cloud(net, batches, 0, theta[None].astype("f"), losses, gradients)

    w, order = torch.tensor(theta, requires_grad=True), batches.order[:rows]
    *tensors, (*logits, log_tau) = network.tensors(w)
    h, loss = torch.tensor(fit.x[order]).double(), -log_tau
    for layer, logit in enumerate(logits):
        u = batches.algorithm.uniforms[net.first_units[layer] :][: sizes[layer], :rows].T - 1
        p, matrix = logit.sigmoid(), tensors[2 * layer]
        dropped = torch.sigmoid((logit + torch.tensor(u).double().logit()) / TEMPERATURE)
        h = getattr(torch.nn.functional, activation)(h) if layer else h
        h = h * (1 - dropped) / (1 - p) @ matrix + tensors[2 * layer + 1]
        entropy = -p * p.log() - (1 - p) * (1 - p).log()
        loss = loss + 0.01 * (matrix**2).sum() / (1 - p) - 0.03 * sizes[layer] * entropy
    loss = loss + log_tau.exp() * ((h - torch.tensor(fit.y[order])) ** 2).mean()
    assert losses[0] == pytest.approx(loss.item(), rel=1e-4)
    np.testing.assert_allclose(gradients[0], torch.autograd.grad(loss, w)[0], rtol=1e-3, atol=1e-4)


def propagated(network, m, v, x):
    """The output's mean and variance, by the paper's equations."""
    mean, variance, unit = (
        torch.tensor(x).double(),
        torch.zeros(len(x)).double(),
        torch.distributions.Normal(0, 1),
    )
    for layer, start in enumerate(network.bounds[:-1:2]):
        if layer:
            deviation = variance.sqrt()
            passing, bell = unit.cdf(mean / deviation), unit.log_prob(mean / deviation).exp()
            square = (mean**2 + variance) * passing + mean * deviation * bell
            mean = mean * passing + deviation * bell
            variance = square - mean**2
        mean, variance = torch.cat([mean, torch.ones(1)]), torch.cat([variance, torch.zeros(1)])
        ms, vs = (
            each[start : network.bounds[2 * layer + 2]].view(len(mean), -1) for each in (m, v)
        )
        variance = (variance @ ms**2 + (mean**2 + variance) @ vs) / len(mean)
        mean = mean @ ms / math.sqrt(len(mean))
    return mean[0], variance[0]


@pytest.mark.parametrize("sizes", [(4, 7, 1), (3, 5, 4, 1)])
def test_pbp_matches_moments_by_the_slopes_of_autograd(sizes):
    network, random = Network(sizes, 0, 0), np.random.default_rng(0)
    first = random.normal(size=network.size), random.uniform(0.2, 1, network.size)
    x, y = random.standard_normal((1, sizes[0]), "f"), np.ones(1, "f")
    m, v = (torch.tensor(each, requires_grad=True) for each in first)
    mean, variance = propagated(network, m, v, x[0])
    log_z = torch.distributions.Normal(mean, (variance + 6 / 5).sqrt()).log_prob(torch.ones(()))
    by_m, by_v = (each.numpy() for each in torch.autograd.grad(log_z, (m, v)))

    beliefs, noise = pbp.new_beliefs(network, *map(np.copy, first)), np.array(pbp.GAMMA)
    assert pbp.absorb(beliefs, x, y, noise) == pytest.approx(-log_z.item())
    np.testing.assert_allclose(beliefs.m, first[0] + first[1] * by_m, rtol=1e-6)
    np.testing.assert_allclose(beliefs.v, first[1] - first[1] ** 2 * (by_m**2 - 2 * by_v), 1e-6)
    precisions = stats.gamma(6, scale=1 / 6).ppf((np.arange(10_000) + 0.5) / 10_000)
    evidence = stats.norm.pdf(1, mean.item(), (variance.item() + 1 / precisions) ** 0.5)
    assert noise[0] / noise[1] == pytest.approx(np.average(precisions, weights=evidence), rel=0.01)


def test_pbp_agrees_with_its_published_figures_on_boston():
    summary = benchmark("boston", method="pbp").attrs["summary"]["boston"]
    assert (summary["rmse"]["published_mean"], summary["ll"]["published_mean"]) == (3.01, -2.57)
    assert summary["rmse"]["verdict"] == summary["ll"]["verdict"] == "agrees"


def test_diagnostics_know_correlated_chains_and_chains_apart():
    draws = np.random.default_rng(0).normal(size=(50, 4, 1000))
    for i in range(1, 1000):
        draws[..., i] += 0.6 * draws[..., i - 1]
    found = diagnose(draws)
    assert found["rhat"].max() < 1.02
    assert found["ess"].mean() == pytest.approx(4000 * 0.4 / 1.6, rel=0.08)
    draws[:, 0] += 3
    assert diagnose(draws)["rhat"].min() > 1.3


def test_chains_that_disagree_are_marked(command):
    words = "--dir", "boston", "--splits", "0", "--method", "hmc", "--name", "short"
    ran = command(*words, "--set", "trajectories=8", "--set", "leapfrogs=1")
    assert "The chains disagree" in ran.out
    assert "chains disagree" in command("report", "short").out
    (summary,) = command("report", "short", "--format", "json").json
    assert summary["chains"]["rhat"] > 2
    assert summary["chains"]["ess"] < 40
    run = stored(benchmark("boston", method="hmc", splits=[0], units=1, activation="silu"))
    assert run.arrays(0)["rhat"].shape == run.arrays(0)["ess"].shape == (51,)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("laplace --units 1000", "at most 4,000 of them; this network has 15,001"),
        ("hmc --units 4096 --hidden 2", "the weights that hmc keeps"),
        ("pbp --activation silu", "activation for pbp"),
        ("hmc --engine torch", "runs on no GPU or other engine"),
        ("vi --track", "--track follows one network's training"),
    ],
)
def test_what_a_baseline_cannot_do_is_refused(refused, words, message):
    assert message in refused("--dir", "boston", "--method", *words.split())
