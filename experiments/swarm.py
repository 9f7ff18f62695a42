"""The swarm against SciPy's optimizers on functions, and against Adam on networks. Five minutes."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from common import RESULTS, command, markdown, origin, write
from matplotlib.figure import Figure
from problems import PROBLEMS, Problem
from scipy import optimize
from scipy.optimize import differential_evolution, dual_annealing
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from uci_dropout import benchmark
from uci_dropout.swarm import minimize, plot_path

STARTS, ACCURACY, BUDGET = 100, 1e-3, 10_000
Function = Callable[[np.ndarray], float]


class Finished(Exception):
    pass


def evaluations_to_solve(solver: Callable[..., object], problem: Problem, seed: int) -> int | None:
    """Calls until a value comes within ACCURACY of the optimum. None if the solver gives up."""
    calls, solved = 0, False

    def counted(x: np.ndarray) -> float:
        nonlocal calls, solved
        value = problem(x)
        calls, solved = calls + 1, value - problem.optimum < ACCURACY
        if solved or calls == BUDGET:
            raise Finished
        return value

    low, high, _ = problem.span
    cloud = np.random.default_rng(seed).uniform(low, high, problem.cloud.shape)
    # Solvers that need bounds get the starting box, widened so that it holds every optimum.
    bounds = [(low - 2, high + 2)] * cloud.shape[1]
    with suppress(Finished):
        solver(counted, cloud, bounds, seed)
    return calls if solved else None


SOLVERS: dict[str, Callable[..., object]] = {
    "swarm": lambda f, cloud, box, seed: minimize(f, cloud, tol=1e-10),
    "Nelder-Mead": lambda f, cloud, box, seed: optimize.minimize(f, cloud[0], method="Nelder-Mead"),
    "differential evolution": lambda f, _, box, seed: differential_evolution(f, box, seed=seed),
    "dual annealing": lambda f, cloud, box, seed: dual_annealing(f, box, x0=cloud[0], seed=seed),
}


def recorded() -> str:
    rows = []
    for name, problem in PROBLEMS.items():
        result = minimize(problem, problem.cloud, tol=problem.tol)
        rows.append([name, result.nfev, f"{result.fun - problem.optimum:.1e}"])
    total = ["all (mlswarm: 4,485)", sum(row[1] for row in rows), ""]
    return markdown(["problem", "evaluations", "above the optimum"], [*rows, total])


def many_starts() -> str:
    rows, everything = [], {name: [] for name in SOLVERS}
    for name, problem in PROBLEMS.items():
        cells = []
        for solver, counts in everything.items():
            counts += [evaluations_to_solve(SOLVERS[solver], problem, i) for i in range(STARTS)]
            cells.append(summary(counts[-STARTS:]))
        rows.append([name, *cells])
    return markdown(["problem", *SOLVERS], [*rows, ["all", *map(summary, everything.values())]])


def summary(counts: list[int | None]) -> str:
    solved = [count for count in counts if count]
    return f"{len(solved) / len(counts):.0%}" + (f" in {np.median(solved):.0f}" if solved else "")


def networks() -> tuple[list[str], str]:
    """The settings recorded in 2016 serve every optimizer, so each has one fit a split."""
    datasets = "boston,energy,yacht"
    variants = {
        "Adam": {},
        "gradient swarm": {"optimizer": "swarm"},
        "gradient-free swarm": {
            "optimizer": "swarm",
            "optimizer_args": {"method": "gradient_free"},
        },
        "step units, Adam": {"activation": "step"},
        "step units, gradient-free swarm": {"optimizer": "swarm", "activation": "step"},
    }
    benchmark(datasets, method=make_pipeline(StandardScaler(), BayesianRidge()), name="linear")
    for name, options in variants.items():
        benchmark(datasets, search="paper", epochx=30, name=name, device="cpu", **options)
    return list(variants), command("report", "linear", *variants, "--format", "markdown")


def picture() -> None:
    figure = Figure((9, 4.2), dpi=110, layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("Ackley", "Beale"), strict=True):
        problem = PROBLEMS[name]
        result = minimize(problem, problem.cloud, tol=problem.tol, record=True)
        plot_path(problem, result, axes).set_title(name)
    figure.savefig(RESULTS / "swarm.png")


def main() -> None:
    picture()
    names, table = networks()
    write(
        "swarm.md",
        "# The swarm",
        origin(*names),
        "## mlswarm's recorded problems, from its clouds and with its tolerances",
        recorded(),
        "![Two recorded paths](swarm.png)",
        "## At equal accuracy, from random starts",
        f"The share of {STARTS} starts that come within {ACCURACY} of the optimum, and the median "
        f"evaluations until they do, out of at most {BUDGET:,}. Starts are uniform in each "
        "problem's recorded box. The swarm has its recorded number of particles and tol=1e-10; "
        "SciPy's solvers have their defaults, and where they need bounds, that box widened by 2.",
        many_starts(),
        "## Networks",
        table,
    )


if __name__ == "__main__":
    main()
