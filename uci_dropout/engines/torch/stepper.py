"""An update rule applied to a stack, each network with its own options, statistics and noise."""

import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from uci_dropout.engines.contract import Snapshot, Tick, TrainedWeights
from uci_dropout.engines.torch.stack import Stack

_CAPTURE_LOCK = threading.Lock()  # torch allows one capture at a time in a process


class Stepper:
    def __init__(self, stack: Stack) -> None:
        self.stack, fit, fits = stack, stack.first, stack.fits
        self.rule = rule = fit.optimizer.rule
        options = np.array([rule.flatten(fit.optimizer.options) for fit in fits])
        self.options = stack.tensor(options.T[..., None], np.float64)
        self.rates = stack.tensor([fit.tensor_rates() for fit in fits], np.float64)
        factors = fit.optimizer.schedule.factors(range(fit.steps), fit.steps)
        self.factors = stack.tensor(factors, np.float64)
        self.memory = self.rates.new_zeros(rule.memory, len(fits), 1)
        self.state = stack.theta.new_zeros(rule.state, *stack.theta.shape)
        self.losses = self.rates.new_zeros(len(fits), fit.epochs)
        self._epoch_shares = stack.tensor(fit.batch_sizes / stack.rows, np.float64)
        lengths = np.diff(fit.network.bounds)
        self._tensor_of = stack.tensor(np.repeat(np.arange(len(lengths)), lengths), np.int64)

    def step(self) -> None:
        stack = self.stack
        loss, gradient = stack.losses_and_gradients(stack.theta, stack.batch())
        loss = loss.double()[:, None]
        lr, noise = self.rates * self.factors[stack.step], stack.noise(stack.step)[:, 0]
        options = self.options.unbind()
        memory, scalars = self.rule.coefficients(self.memory.unbind(), options, lr, loss, noise)
        coefficients = torch.stack([_like(lr, scalar) for scalar in scalars]).float()
        spread = coefficients.index_select(2, self._tensor_of).unbind()
        spread += (stack.parameter_noise(),) if self.rule.is_noisy else ()
        theta, state = self.rule.update(stack.theta, gradient, self.state.unbind(), spread)

        self.memory.copy_(torch.stack([_like(loss, value) for value in memory]))
        self.state.copy_(torch.stack(state))
        stack.theta.copy_(theta)
        epoch, batch = stack.step // stack.first.batches, stack.step % stack.first.batches
        self.losses.index_add_(1, epoch, loss * self._epoch_shares[batch])
        stack.step += 1

    def run(self, step: Callable[[], None], tick: Tick) -> list[TrainedWeights]:
        snapshot_steps, snapshots = set(self.stack.first.snapshots), []
        began = time.perf_counter()
        for steps in self.stack.segments():
            for number in steps:
                step()
                if number + 1 in snapshot_steps:
                    weights = self.stack.theta.cpu().numpy().copy()
                    share = (time.perf_counter() - began) / len(weights)
                    snapshots.append(Snapshot(number + 1, share, weights))
                tick(len(self.stack.fits))
        return self.results(snapshots)

    def results(self, snapshots: Sequence[Snapshot] = ()) -> list[TrainedWeights]:
        weights, losses = self.stack.theta.cpu().numpy(), self.losses.cpu().numpy()
        state = self.state.cpu().numpy()
        return [
            TrainedWeights(
                weights[i],
                losses[i],
                [each._replace(weights=each.weights[i]) for each in snapshots],
                list(state[:, i]),
            )
            for i in range(len(weights))
        ]

    def captured_step(self) -> Callable[[], None]:
        """`step` as a CUDA graph: one launch in place of some two hundred."""
        changing = [self.stack.theta, self.stack.step, self.memory, self.state, self.losses]
        before = [tensor.clone() for tensor in changing]
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.step()  # cuBLAS and autograd set themselves up in a first step, not in a capture
        with (
            _CAPTURE_LOCK,
            torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
        ):
            self.step()
        torch.cuda.current_stream().wait_stream(stream)
        for tensor, saved in zip(changing, before, strict=True):
            tensor.copy_(saved)
        return graph.replay


def _like(template: Tensor, value: Tensor | float) -> Tensor:
    if isinstance(value, Tensor):
        return value.to(template.dtype).expand_as(template)
    return torch.full_like(template, value)
