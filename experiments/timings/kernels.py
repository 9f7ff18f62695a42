"""Training steps and dropout passes, which are nearly all of any run."""

from dataclasses import replace
from itertools import product

import numpy as np
import torch
from common import markdown, synthetic_fit
from scipy.stats import gmean

from timings import peers
from timings.clock import Timer, best, in_turn, per_step, ratio
from uci_dropout.datasets.catalogue import CATALOGUE
from uci_dropout.engines.contract import SWARM, FitSpec, Optimizer, ignore
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.errors import counted
from uci_dropout.execution.jobs import NetworkJob, describe
from uci_dropout.models.features import Scaling
from uci_dropout.optim import AdamS
from uci_dropout.rules import RULES

ENGINE, ROWS, PASSES = FusedEngine(), 1024, 10_000
NINE = {name: (entry.shape[1], entry.units, 1) for name, entry in CATALOGUE.items()}

Shape = tuple[int, int, int, int, float]  # features, layers, units, batch size, dropout
CORNERS: list[Shape] = [
    (1, 1, 10, 16, 0.05),
    (1, 3, 10, 1024, 0.5),
    (3, 1, 500, 16, 0.2),
    (500, 1, 10, 128, 0.1),
    (500, 1, 500, 16, 0.1),
    (20, 2, 500, 128, 0.5),
    (500, 3, 500, 16, 0.0),
    (500, 3, 500, 1024, 0.05),
]


def lasting(fit: FitSpec, work: float, fewest_steps: int = 8) -> FitSpec:
    """The same fit for about `work` multiply-adds, where a step counts as at least 100,000."""
    steps = max(fewest_steps, work / max(fit.work / fit.steps, 1e5))
    return replace(fit, epochs=int(np.ceil(steps / fit.batches)))


def our_step(fit: FitSpec, work: float = 8e9) -> Timer:
    fit = lasting(fit, work)
    return per_step(lambda: ENGINE.train([fit], ignore), fit.steps)


def torch_step(fit: FitSpec, optimizer: type | None = None) -> Timer:
    fit = lasting(fit, 4e7)
    return per_step(peers.torch_training(fit, optimizer), fit.steps)


def jax_step(fit: FitSpec, optimizer: str = "adam") -> Timer:
    """The best of one network or a dozen at a time, with its weights apart or in one vector."""
    timers, is_small = [], fit.work / fit.steps < 1e8
    for networks, is_flat in product((1, 12), (False, True)) if is_small else [(1, False)]:
        brief = lasting(fit, 4e8 / networks)
        action = peers.jax_training(brief, networks, optimizer, is_flat)
        timers.append(per_step(action, brief.steps * networks))
    return lambda: min(timer() for timer in timers)


def all_three(fit: FitSpec) -> list[Timer]:
    return [our_step(fit), jax_step(fit), torch_step(fit)]


def flops(sizes: tuple[int, ...]) -> int:
    """In a one-layer step's products: two for the first layer, and three for the output."""
    return 2 * 128 * (2 * sizes[0] + 3) * sizes[1]


def compared(times: dict[str, np.ndarray], first: str, unit: str) -> str:
    """Each entry is ours, JAX's and the torch loop's."""
    rows = [
        [name, *(f"{each:.1f}" for each in (ours, jax, loop)), ratio(jax, ours), ratio(loop, ours)]
        for name, (ours, jax, loop) in times.items()
    ]
    header = [first, f"fused, {unit}", "tuned JAX", "torch loop", "against JAX", "against the loop"]
    return markdown(header, rows)


def steps() -> list[str]:
    """A training step on the nine datasets' shapes"""
    parts, rates = [], []
    for hidden in (1, 2):
        shapes = {name: (sizes[0], *[sizes[1]] * hidden, 1) for name, sizes in NINE.items()}
        distinct = list(set(shapes.values()))
        measured = in_turn([all_three(synthetic_fit(sizes, ROWS, 1)) for sizes in distinct])
        times = dict(zip(distinct, measured, strict=True))
        rates += [flops(sizes) / times[sizes][0] / 1e3 for sizes in shapes.values() if hidden == 1]
        found = {f"{name}, {sizes[0]} x {sizes[1]}": times[sizes] for name, sizes in shapes.items()}
        found["geometric mean"] = gmean(list(found.values()))
        parts.append(f"With {counted(hidden, 'hidden layer')}, batch size 128 and dropout 0.05:")
        parts.append(compared(found, "shape", "µs"))
    a = torch.randn(768, 768)
    peak = 2 * 768**3 / best(lambda: a @ a, 30) / 1e9
    return [
        *parts,
        f"With one layer, the products alone come to {gmean(rates):.0f} GFLOP/s of a whole step's "
        f"time. torch multiplies large matrices at {peak:.0f} on this core.",
    ]


def random_shapes(count: int) -> list[Shape]:
    random = np.random.default_rng(0)

    def spread(low: int, high: int) -> int:
        return round(low * (high / low) ** random.random())

    return [
        (spread(1, 500), 1 + i % 3, spread(10, 500), spread(16, 1024), spread(1, 50) / 100)
        for i in range(count)
    ]


def shapes() -> list[str]:
    """A training step on other shapes"""
    parts = []
    for title, chosen in (("At the corners:", CORNERS), ("Drawn at random:", random_shapes(12))):
        found = {}
        for features, hidden, units, batch_size, dropout in chosen:
            rows = ROWS // batch_size * batch_size  # JAX has no short last batch
            fit = synthetic_fit((features, *[units] * hidden, 1), rows, 1, batch_size, dropout)
            name = f"{features}; {hidden} x {units}; {batch_size}; {dropout}"
            found[name] = in_turn(all_three(fit), 2)
        parts += [title, compared(found, "features; layers; batch; dropout", "µs")]
    return parts


def optimizers() -> list[str]:
    """A step of each optimizer, 13 x 50"""
    fit = synthetic_fit(NINE["boston"], ROWS, 1)

    def ours(algorithm: object, work: float = 8e9) -> Timer:
        return our_step(replace(fit, optimizer=Optimizer(algorithm)), work)

    pairs = {
        name: [ours(rule), jax_step(fit, name if name in peers.OPTAX else "adam")]
        for name, rule in RULES.items()
    }
    for kind in (torch.optim.SGD, torch.optim.Adam, torch.optim.NAdam, torch.optim.RAdam):
        pairs[f"torch.optim:{kind.__name__}"] = [ours(kind, 2e8), torch_step(fit, kind)]
    pairs["the class AdamS"] = [torch_step(fit, AdamS), torch_step(fit, torch.optim.Adam)]
    eight = jax_step(fit)
    pairs["swarm, 8 particles"] = [ours(SWARM, 1e8), lambda: 8 * eight()]
    times = dict(zip(pairs, in_turn(list(pairs.values()), 6), strict=True))
    rows = [
        [name, f"{own:.1f}", f"{own / times['adam'][0]:.2f}", f"{peer:.0f}", ratio(peer, own)]
        for name, (own, peer) in times.items()
    ]
    return [
        "The peer is JAX with the same rule, or with Adam where optax has none. For a plug-in it "
        "is the torch loop with that class, and for the swarm eight of JAX's Adam steps. The "
        "class AdamS runs in the torch loop, beside torch's Adam.",
        markdown(["optimizer", "µs", "times Adam's", "peer", "against the peer"], rows),
    ]


def scoring_times(sizes: tuple[int, ...], rows: int) -> np.ndarray:
    """In milliseconds. A peer's cost is the same for each pass, so fewer stand for all."""
    fit = synthetic_fit(sizes, rows, 1)
    x, y, network = fit.x, fit.y[:, 0], fit.network
    job = NetworkJob(fit, Scaling.of(x), Scaling.of(y), 0.3, PASSES)
    model = job.model(network.initial_weights(fit.seed))
    seconds = [
        best(lambda: describe([(model, x)], y, fit.seed, ENGINE, ignore, brief=True), 5),
        best(peers.jax_passes([network], rows, 1000)) * PASSES / 1000,
        best(peers.torch_passes([network], rows, 200)) * PASSES / 200,
    ]
    return 1e3 * np.array(seconds)


def sampling() -> list[str]:
    """10,000 passes over a split's validation rows, with RMSE and log-likelihood"""
    found = {
        name: scoring_times(NINE[name], int(0.18 * entry.shape[0]))
        for name, entry in CATALOGUE.items()
    }
    found["geometric mean"] = gmean(list(found.values()))
    found["13; 2 x 50; 91 rows"] = scoring_times((13, 50, 50, 1), 91)
    found["90; 1 x 50; 1,000 rows"] = scoring_times((90, 50, 1), 1000)
    found["20; 3 x 200; 50 rows"] = scoring_times((20, 200, 200, 200, 1), 50)
    found["500; 1 x 500; 200 rows"] = scoring_times((500, 500, 1), 200)
    return [compared(found, "shape", "ms")]
