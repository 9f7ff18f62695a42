"""The training loop, compiled once for each update rule."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from uci_dropout import portable
from uci_dropout._base.seeds import Stream, generator
from uci_dropout._usercode.digest import of_code
from uci_dropout.engines.contract import FitSpec, History, Tick, TrainedWeights
from uci_dropout.engines.cpu.gradient import Batches, draw, evaluate, new_batches
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import kernel
from uci_dropout.engines.cpu.tile_type import where
from uci_dropout.engines.cpu.tiles import first_lanes, load, split_rows, store
from uci_dropout.engines.cpu.workspace import LINE, Net, aligned
from uci_dropout.rules import Rule

WORK_PER_CALL = 2e9  # multiply-adds between returns to Python: about a twentieth of a second
MOST_STEPS_PER_CALL = 20_000
MOST_NOISE_PER_CALL = 2**18


def train(fit: FitSpec, tick: Tick) -> TrainedWeights:
    rule = fit.optimizer.rule
    take_steps = compile_steps(rule)
    net, batches = new_batches(fit)
    options = np.array(rule.flatten(fit.optimizer.options))
    reads_noise = rule.reads_noise(fit.optimizer.options)
    bounds, rates = np.array(fit.network.bounds), fit.tensor_rates()
    if not reads_noise and (rates == rates[0]).all():  # all tensors get the same coefficients
        bounds, rates = bounds[[0, -1]], rates[:1]
    memory, state = np.zeros(rule.memory), aligned(rule.state, len(net.theta))
    history, weights = History(fit), net.theta[: fit.network.size].copy
    stride = int(np.clip(WORK_PER_CALL * fit.steps / fit.work, 1, MOST_STEPS_PER_CALL))
    random = generator(fit.seed, Stream.NOISE)
    noisy, width = generator(fit.seed, Stream.PARAMETER_NOISE), len(net.theta) * rule.is_noisy
    if rule.is_noisy:
        stride = min(stride, max(1, MOST_NOISE_PER_CALL // width))
    for steps, factors in fit.segments(stride):
        first, lrs, losses = steps.start, factors[:, None] * rates, np.empty(len(steps))
        normals = random.standard_normal(lrs.shape) if reads_noise else np.full(lrs.shape, np.nan)
        noise = normals, noisy.standard_normal((len(steps), width), "f")
        take_steps(
            net, batches, first, fit.batches, options, bounds, lrs, noise, memory, state, losses
        )
        history.record(steps, losses, weights)
        if not np.isfinite(losses[-1]):
            tick(fit.steps - first)
            break
        tick(len(steps))
    return history.result(weights(), list(state[:, : fit.network.size]))


@inline
def _flush(tile: Any, tiny: float) -> Any:
    """Dead units decay towards denormal numbers, which some processors take 100x longer over."""
    return where(abs(tile) < tiny, 0.0, tile)


@cache
def compile_steps(rule: Rule) -> Any:
    natives: dict[Any, Any] = {
        portable.sqrt: math.sqrt,
        portable.maximum: max,
        portable.absolute: abs,
    }
    return kernel(
        _take_steps,
        variant=of_code(rule),
        coefficients=portable.translate(rule.coefficients, inline, natives),
        update=portable.translate(rule.update, inline, natives),
        OPTIONS=len(rule.flatten({})),
        MEMORY=rule.memory,
        STATE=rule.state,
        IS_NOISY=rule.is_noisy,
    )


coefficients: Any = None  # these six take a rule's values in each compiled copy
update: Any = None
OPTIONS = MEMORY = STATE = 0
IS_NOISY = False


def _take_steps(
    net: Net,
    batches: Batches,
    first_step: int,
    batches_per_epoch: int,
    options: np.ndarray,
    bounds: np.ndarray,  # of each group of tensors that share their coefficients
    lrs: np.ndarray,
    noise: tuple[np.ndarray, np.ndarray],  # for each group, and for each parameter
    memory: np.ndarray,
    state: np.ndarray,
    losses: np.ndarray,
) -> None:
    theta, gradient = net.theta, batches.gradient
    settings, later = to_fixed_tuple(options, OPTIONS), to_fixed_tuple(memory, MEMORY)
    for step in range(len(losses)):
        batch = (first_step + step) % batches_per_epoch
        draw(net, batches, batch)
        losses[step] = loss = evaluate(net, batches, batch, np.bool_(True))
        earlier = later
        for group in range(len(bounds) - 1):
            lr, z = lrs[step, group], noise[0][step, group]
            later, scalars = coefficients(earlier, settings, lr, loss, z)
            start, stop = bounds[group], bounds[group + 1]
            for i in range(start & -LINE, stop, LINE):  # aligned, so the ends overhang
                old = load(theta, 0, i, 1, LINE)
                old_state = split_rows(load(state, 0, i, STATE, LINE))
                slope = _flush(load(gradient, 0, i, 1, LINE), 1e-16)  # it may be squared
                if IS_NOISY:
                    with_noise = scalars + (load(noise[1], step, i, 1, LINE),)  # noqa: RUF005
                    new, new_state = update(old, slope, old_state, with_noise)
                else:
                    new, new_state = update(old, slope, old_state, scalars)
                if start <= i <= stop - LINE:
                    store(theta, 0, i, _flush(new, 1e-18))
                    for slot in range(STATE):
                        store(state, slot, i, _flush(new_state[slot], 1e-34))
                else:
                    inside = first_lanes(stop - i, LINE) ^ first_lanes(start - i, LINE)
                    store(theta, 0, i, where(inside, _flush(new, 1e-18), old))
                    for slot in range(STATE):
                        kept = where(inside, _flush(new_state[slot], 1e-34), old_state[slot])
                        store(state, slot, i, kept)
    for slot in range(MEMORY):
        memory[slot] = later[slot]
