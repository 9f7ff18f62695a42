"""What a whole run would cost the faster peer: its steps and passes, at the peer's measured rates.

That flatters the peer, which gets every core in full and pays for no start-up, data or storage.
It also gets the ensemble's few passes for free.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
from common import synthetic_fit

from timings import peers
from timings.clock import best, in_turn, on_cores
from timings.kernels import jax_step, torch_step
from uci_dropout.engines.contract import FitSpec, Sampler
from uci_dropout.engines.cpu.engine import FusedEngine
from uci_dropout.engines.network import Network
from uci_dropout.search import bayesopt


@dataclass
class Work:
    fits: list[FitSpec] = field(default_factory=list)
    passes: list[tuple[Network, int]] = field(default_factory=list)  # with rows x passes
    proposals: list[float] = field(default_factory=list)  # Optuna's seconds, the same for anyone

    def peer_seconds(self, cores: int) -> float:
        rows: Counter[tuple[Network, int, type | None]] = Counter()
        for fit in self.fits:
            plugin = fit.optimizer.algorithm if isinstance(fit.optimizer.algorithm, type) else None
            rows[_typical(fit.network), fit.batch_size, plugin] += fit.epochs * len(fit.x)
        with on_cores(1):
            training = sum(count * _training_row(*kind) for kind, count in rows.items())
            sampling = sum(count * _pass_row(_typical(network)) for network, count in self.passes)
        return (training + sampling) / cores + sum(self.proposals)


@contextmanager
def recording() -> Iterator[Work]:
    """Notes what the fused engine does on this process's threads."""
    work = Work()
    train, sampler, propose = FusedEngine.train, FusedEngine.sampler, bayesopt._propose

    def noting_fits(engine: FusedEngine, fits: Sequence[FitSpec], tick: Any) -> Any:
        work.fits += fits
        return train(engine, fits, tick)

    def noting_passes(engine: FusedEngine, network: Network, *rest: Any) -> Sampler:
        sample, (_, passes, _) = sampler(engine, network, *rest), rest

        def noted(x: np.ndarray) -> Any:
            work.passes.append((network, len(x) * (passes if any(network.dropouts) else 1)))
            return sample(x)

        return noted

    def timing_proposals(*arguments: Any) -> Any:
        began = time.perf_counter()
        choice = propose(*arguments)
        work.proposals.append(time.perf_counter() - began)
        return choice

    with (
        patch.multiple(FusedEngine, train=noting_fits, sampler=noting_passes),
        patch.object(bayesopt, "_propose", timing_proposals),
    ):
        yield work


def _typical(network: Network) -> Network:
    """A peer's cost depends on whether there is dropout, and not on its rate."""
    rates = (0.05 * bool(rate) for rate in (network.input_dropout, network.hidden_dropout))
    return Network(network.sizes, *rates, network.activation)


@cache
def _training_row(network: Network, batch_size: int, plugin: type | None) -> float:
    fit = replace(synthetic_fit(network.sizes, 1024, 1, batch_size), network=network)
    timers = [torch_step(fit, plugin)] if plugin else [jax_step(fit), torch_step(fit)]
    return in_turn(timers, 2).min() / 1e6 / batch_size


@cache
def _pass_row(network: Network) -> float:
    rows, passes = 256, 200 if any(network.dropouts) else 1
    kinds = peers.jax_passes, peers.torch_passes
    return min(best(kind([network], rows, passes)) for kind in kinds) / (rows * passes)
