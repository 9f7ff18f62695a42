"""The swarm, on functions and on networks."""

import runpy
import tracemalloc
from itertools import product

import numpy as np
import pytest
from helpers import QUICK, TESTS, make_fit
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from uci_dropout import InputError, MCDropoutRegressor
from uci_dropout.engines.contract import SWARM, Optimizer, ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.swarm import Status, minimize, plot_path
from uci_dropout.swarm.directions import DIRECTIONS, Cloud, Forces
from uci_dropout.swarm.schemes import SCHEMES, Survey

CENTRE = np.array([1, -2, 0.5])
CLOUD = np.random.default_rng(0).normal(0, 2, (20, 3))
all_twelve = pytest.mark.parametrize(("method", "scheme"), list(product(DIRECTIONS, SCHEMES)))


def bowl(x):
    return ((x - CENTRE) ** 2) @ [1, 2, 3]


def slope(x):
    return (x - CENTRE) * [2, 4, 6]


@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(1, 5))
def test_directions_equal_their_sums_over_pairs(seed, n, d):
    random = np.random.default_rng(seed)
    x, g, f, best = *random.normal(size=(2, n, d)), random.normal(size=n), random.normal(size=d)
    a, alpha, beta, gamma = random.uniform(0.1, 2, 4)
    gaps, omega = x[:, None] - x, (x - x.mean(0)) / x.var(0)
    squares, rate = (gaps**2).sum(2, keepdims=True), a / (d * x.var(0).mean())
    expected = {
        "gradient": np.exp(-a * squares)
        * (g + alpha * (x - x.mean(0)) - 2 * a * beta * gaps + gamma * omega),
        "gradient_free": np.exp(-rate * squares)
        * ((f - f.mean() + gamma)[:, None] * (omega - 2 * rate * gaps) + alpha * (x - best)),
    }
    for name, terms in expected.items():
        np.testing.assert_allclose(
            DIRECTIONS[name](Cloud(x, f, g, best), Forces(a, alpha, beta, gamma)),
            terms.mean(1),
            atol=1e-8,
        )


def test_schemes_follow_their_formulas():
    x, first, second = (
        np.zeros((2, 1)),
        Survey(np.array([1, 1]), np.ones((2, 1))),
        Survey(np.array([0, 2]), np.full((2, 1), 0.5)),
    )

    def two_steps(name):
        scheme = SCHEMES[name](0.1)
        return scheme.move(scheme.move(x, first, None), second, lambda: first)[:, 0]

    golden = (1 + 5**0.5) / 2
    carried = -0.15 - 0.05 * (golden - 1) / ((1 + (1 + 4 * golden**2) ** 0.5) / 2)
    np.testing.assert_allclose(two_steps("euler"), -0.15)
    np.testing.assert_allclose(two_steps("euler_adaptive"), -0.1 - 0.04 * 0.5)
    np.testing.assert_allclose(two_steps("nesterov"), carried, rtol=1e-6)
    np.testing.assert_allclose(two_steps("nesterov_adaptive"), [carried, -0.15], rtol=1e-6)


@all_twelve
def test_each_combination_finds_a_minimum_and_counts_every_call(method, scheme):
    calls = []
    result = minimize(lambda x: calls.append(1) or bowl(x), CLOUD, method, scheme)
    assert result.success
    assert result.nfev == len(calls)
    assert result.fun == bowl(result.x)
    np.testing.assert_allclose(result.x, CENTRE, atol=0.02)


def test_the_recorded_problems_within_mlswarms_budget():
    problems = runpy.run_path(str(TESTS.parent / "experiments/problems.py"))["PROBLEMS"].values()
    results = [minimize(problem, problem.cloud, tol=problem.tol) for problem in problems]
    assert len(results) == 11
    assert all(
        result.success and abs(result.fun - problem.optimum) < 1e-2
        for result, problem in zip(results, problems, strict=True)
    )
    assert sum(result.nfev for result in results) <= 4485


@pytest.mark.parametrize("method", DIRECTIONS)
def test_a_constant_and_the_calling_convention_change_nothing(method):
    plain = minimize(bowl, CLOUD, method, jac=slope)
    for other in (
        minimize(
            lambda x, shift: bowl(x) + shift,
            CLOUD,
            method,
            args=(1000,),
            jac=lambda x, shift: slope(x),
        ),
        minimize(bowl, CLOUD, method, jac=slope, vectorized=True),
        minimize(lambda x: (bowl(x), slope(x)), CLOUD, method, jac=True),
    ):
        assert (other.nit, other.nfev) == (plain.nit, plain.nfev)
        np.testing.assert_allclose(other.cloud, plain.cloud, atol=1e-6)


@pytest.mark.parametrize(
    ("fun", "cloud", "options", "status"),
    [
        (lambda x: np.nan if x[0] > 1 else bowl(x), CLOUD, {}, Status.NOT_FINITE),
        (lambda x: np.nan, CLOUD, {"method": "gradient"}, Status.NOT_FINITE),
        (bowl, CLOUD * [1, 1, 0], {}, Status.COLLAPSED),
        (bowl, CLOUD[:1], {"method": "gradient"}, Status.COLLAPSED),
        (bowl, CLOUD, {"scheme": "euler", "step": 1e3}, Status.DIVERGED),
        (bowl, CLOUD, {"maxiter": 3}, Status.ITERATION_LIMIT),
        (bowl, CLOUD, {"callback": lambda result: next(iter([]))}, Status.STOPPED),
    ],
)
def test_trouble_has_a_status(fun, cloud, options, status):
    result = minimize(fun, cloud, **options)
    assert (result.success, result.status) == (False, status)
    assert np.isfinite(result.x).all()


def test_one_particle_descends_and_ftol_stops_early():
    assert minimize(bowl, CLOUD[:1], "gradient_descent").fun < 1e-8
    assert (
        minimize(bowl, CLOUD, scheme="euler", ftol=1e-2).nit
        < minimize(bowl, CLOUD, scheme="euler").nit
    )


def test_restart_returns_to_a_best_point_that_the_cloud_left():
    def pit(x):
        return x[0] ** 2 - 20 * np.exp(-4 * (x[0] - 4) ** 2)

    cloud = np.linspace(-4, 3.8, 6)[:, None]
    once, again = (minimize(pit, cloud, "gradient", restart=restart) for restart in (False, True))
    assert again.nit > once.nit
    assert again.cloud.mean() == pytest.approx(3.95, abs=0.05)


def test_a_recorded_path_is_drawn():
    result = minimize(lambda x: x @ x, CLOUD[:5, :2], record=True)
    assert result.path.shape == (result.nit + 1, 5, 2)
    np.testing.assert_array_equal(result.path[[0, -1]], [CLOUD[:5, :2], result.cloud])
    assert len(plot_path(lambda x: x @ x, result, Figure().subplots()).lines) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cloud": [1, 2]}, "particles x dimensions"),
        ({"repulsion": 1}, "has no repulsion"),
        ({"atraction": 1}, "unknown"),
        ({"fun": slope}, "shape"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        minimize(**{"fun": bowl, "cloud": CLOUD, **options})


def swarm_score(activation="relu", **options):
    x = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    y = np.abs(x[:, 0]) + 0.3 * x[:, 1]  # a line explains a quarter of its variance
    model = MCDropoutRegressor(
        optimizer="swarm",
        optimizer_args=options,
        activation=activation,
        units=12,
        epochs=600,
        dropout=0.001,
        tau=100,
    )
    return model.fit(x[:200], y[:200]).score(x[200:], y[200:])


@all_twelve
def test_each_combination_trains_a_network(method, scheme):
    assert swarm_score(method=method, scheme=scheme) > 0.8


def test_only_the_gradient_free_method_trains_step_units():
    assert swarm_score("step", method="gradient_free") > 0.8
    fit = make_fit(activation="step")
    fit = type(fit)(**{**vars(fit), "penalty": 0.0})
    first_layer = fit.network.bounds[2]
    np.testing.assert_array_equal(
        FusedEngine().train([fit], ignore)[0].weights[:first_layer],
        fit.network.initial_weights(fit.seed)[:first_layer],
    )


@pytest.mark.parametrize("engine", [FusedEngine(), TorchEngine()])
@pytest.mark.parametrize("method", ["gradient", "gradient_free"])
def test_memory_is_particles_by_weights(engine, method):
    fit = make_fit(
        (20, 100, 1), epochs=1, optimizer=Optimizer(SWARM, {"method": method, "particles": 200})
    )
    engine.train([fit], ignore)
    tracemalloc.start()
    (trained,) = engine.train([fit], ignore)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert trained.weights.shape == (200, fit.network.size)
    assert peak < 30 * trained.weights.nbytes


def test_in_the_benchmark(command, refused):
    words = (
        "--dir",
        "boston",
        "--optimizer",
        "swarm",
        "--splits",
        "0",
        "--dropout",
        "0.01",
        "--tau",
        "0.1",
        *QUICK,
    )
    assert (
        command(*words, "--epochx", 5, "--optimizer-arg", "particles=4", "--json").json["rmse"][
            "mean"
        ]
        < 3.5
    )
    assert "unknown swarm option" in refused(*words, "--optimizer-arg", "eta=1")
    assert "unknown swarm scheme" in refused(*words, "--optimizer-arg", "scheme=leapfrog")


def test_the_callback_follows_scipys_convention():
    cloud, points, results = np.random.default_rng(0).normal(size=(5, 2)), [], []
    minimize(np.linalg.norm, cloud, maxiter=3, callback=points.append)
    minimize(
        np.linalg.norm,
        cloud,
        maxiter=3,
        callback=lambda intermediate_result: results.append(intermediate_result),
    )
    np.testing.assert_array_equal(points, [each.x for each in results])
    assert len(points) == 3
