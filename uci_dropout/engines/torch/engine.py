"""The torch engine's face: it sorts fits into stacks, trains them, and samples."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from uci_dropout._base.arrays import Array
from uci_dropout._base.seeds import Seed, Stream
from uci_dropout._base.torch_settings import single_threaded
from uci_dropout.engines.contract import (
    Evaluation,
    FitSpec,
    MixtureMember,
    MixtureSampler,
    Sampler,
    Tick,
    TrainedWeights,
    ignore,
)
from uci_dropout.engines.likelihoods import MixtureDensity, mixture_parts
from uci_dropout.engines.network import Network
from uci_dropout.engines.stepwise.dispatch import train_externally
from uci_dropout.engines.stepwise.loop import Parameters
from uci_dropout.engines.torch.hashing import new_key, threshold
from uci_dropout.engines.torch.stack import Stack, dropout_masks, forward
from uci_dropout.engines.torch.stepper import Stepper


@dataclass(frozen=True)
class TorchEngine:
    device: str = "cpu"
    capture: bool = True  # on a GPU, replay each step from a CUDA graph
    name = "torch"

    @property
    def on_gpu(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def room(self) -> int:
        """The elements that a temporary tensor may hold: what suits the cache, or fills a GPU."""
        return 2**26 if self.on_gpu else 2**19

    def prepare(self, fit: FitSpec) -> None:
        self.train([fit], ignore)

    def train(self, fits: Sequence[FitSpec], tick: Tick) -> list[TrainedWeights]:
        stacks: dict[Hashable, list[FitSpec]] = defaultdict(list)
        for fit in fits:
            stacks[_stack_key(fit) if fit.optimizer.is_rule else fit].append(fit)
        trained: dict[FitSpec, TrainedWeights] = {}
        with self.selected():
            for group in stacks.values():
                stack = Stack(group, self.device, self.room)
                trained.update(zip(group, self.train_stack(stack, tick), strict=True))
        return [trained[fit] for fit in fits]

    def train_stack(self, stack: Stack, tick: Tick) -> list[TrainedWeights]:
        if not stack.first.optimizer.is_rule:
            parameters = Parameters.of(stack.first)
            return [train_externally(stack.first, parameters, TorchObjective(stack), tick)]
        stepper = Stepper(stack)
        step = stepper.captured_step() if self.on_gpu and self.capture else stepper.step
        return stepper.run(step, tick)

    def objective(self, fit: FitSpec) -> "TorchObjective":
        return TorchObjective(Stack([fit], self.device, self.room))

    def forward(self, network: Network, weights: np.ndarray, x: np.ndarray) -> Array:
        rows, stack = (torch.tensor(each, device=self.device).float() for each in (x, weights))
        keep_all = [rows.new_ones(1)] * len(network.dropouts)
        parts = stack.split(max(1, self.room // (len(x) * max(network.sizes))))
        with self.selected():
            outputs = [forward(network, network.tensors(part), rows, keep_all) for part in parts]
        samples = torch.cat(outputs).permute(2, 1, 0).contiguous()
        return samples.numpy() if self.device == "cpu" else samples

    def sampler(self, network: Network, weights: np.ndarray, passes: int, seed: Seed) -> Sampler:
        def place(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(values, dtype=dtype, device=self.device)

        key = place([[[new_key(seed, Stream.PASSES)]]], torch.int32)
        thresholds = place([[threshold(rate) for rate in network.dropouts]], torch.int32)
        scales = place([[1 / (1 - rate) for rate in network.dropouts]])
        with self.selected():
            stacked = dropout_masks(key, passes, network.sizes, thresholds, scales)
        masks, tensors = [mask[0] for mask in stacked], network.tensors(place(weights))

        def sample(x: np.ndarray) -> Iterator[Array]:
            for block in place(x).split(max(1, self.room // passes)):
                with self.selected():
                    samples = self.sample_block(network, tensors, block, masks)
                yield samples.numpy() if self.device == "cpu" else samples

        return sample

    def mixture_sampler(self, members: Sequence[MixtureMember], floor: float) -> MixtureSampler:
        samplers = [
            self.sampler(each.network, each.weights, each.passes, each.seed) for each in members
        ]
        at_once = max(1, self.room // sum(each.passes for each in members))

        def components(member: MixtureMember, sample: Sampler, x: np.ndarray) -> Tensor:
            outputs = torch.cat([torch.as_tensor(block) for block in sample(x)], dim=1)
            means, scales, weights = mixture_parts(outputs.permute(1, 2, 0), floor)
            scales = (member.noise * scales).clip(min=floor)
            return torch.stack([means, scales, weights / member.passes / len(members)]).flatten(2)

        def mix(views: Sequence[np.ndarray]) -> Iterator[Array]:
            for first in range(0, len(views[0]), at_once):
                blocks = [views[each.view][first : first + at_once] for each in members]
                with self.selected():
                    parts = torch.cat(list(map(components, members, samplers, blocks)), dim=2)
                yield parts.numpy() if self.device == "cpu" else parts

        return mix

    def sample_block(
        self, network: Network, tensors: Sequence[Tensor], x: Tensor, masks: Sequence[Tensor]
    ) -> Tensor:
        at_once = max(1, self.room // (len(x) * max(mask.shape[1] for mask in masks)))
        groups = zip(*(mask[:, None].split(at_once) for mask in masks), strict=True)
        outputs = torch.cat([forward(network, tensors, x, group) for group in groups])
        return outputs.permute(2, 1, 0).contiguous()

    @contextmanager
    def selected(self) -> Iterator[None]:
        with torch.cuda.device(self.device) if self.on_gpu else single_threaded():
            yield


def _stack_key(fit: FitSpec) -> Hashable:
    shape = fit.network.sizes, len(fit.x), fit.epochs, fit.batch_size
    likelihood = fit.likelihood
    if isinstance(likelihood, MixtureDensity):
        likelihood = replace(likelihood, floor=0.0)  # each network may have its own
    kind = fit.network.activation, likelihood, fit.snapshots
    return *shape, *kind, fit.optimizer.algorithm, fit.optimizer.schedule


class TorchObjective:
    def __init__(self, stack: Stack) -> None:
        self._stack, self._segments = stack, stack.segments()

    def start_step(self, step: int) -> None:
        if step % self._stack.order.shape[1] == 0:
            next(self._segments)
        self._stack.step.fill_(step)
        self._batch = self._stack.batch()

    def evaluate(self, cloud: np.ndarray, with_gradients: bool) -> Evaluation:
        """The stack's one batch broadcasts over the particles."""
        theta = self._stack.tensor(cloud, np.float32)
        if not with_gradients:
            return self._stack.losses(theta, self._batch).cpu().numpy(), None
        losses, gradients = self._stack.losses_and_gradients(theta, self._batch)
        return losses.cpu().numpy(), gradients.cpu().numpy()
