"""Launches the Triton kernels on the torch engine's tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import triton
from torch import Tensor

from uci_dropout._base.seeds import Stream
from uci_dropout.engines.contract import Tick, TrainedWeights
from uci_dropout.engines.gpu.portable import to_triton
from uci_dropout.engines.gpu.sampling import sample_kernel
from uci_dropout.engines.gpu.training import shuffle_kernel, train_kernel
from uci_dropout.engines.network import Network
from uci_dropout.engines.torch.engine import TorchEngine
from uci_dropout.engines.torch.stack import Stack
from uci_dropout.engines.torch.stepper import Stepper

# The fastest of the tile sizes tried on an H100.
ROWS = 32
SAMPLE_ROWS, SAMPLE_PASSES = 64, 128


@dataclass(frozen=True)
class TritonEngine(TorchEngine):
    name = "fused"

    def train_stack(self, stack: Stack, tick: Tick) -> list[TrainedWeights]:
        stepper, launched = Stepper(stack), None
        features, units, _ = stack.first.network.sizes
        for steps in stack.segments(_shuffle):
            train_kernel[(len(stack.fits),)](
                stack.table,
                stack.sources,
                stack.order,
                stack.keys[Stream.MASKS],
                stack.thresholds,
                stack.scales,
                stack.penalties,
                stack.theta,
                stepper.state.unbind(),
                stepper.memory.unbind(),
                stepper.options.unbind(),
                stepper.rates,
                stepper.factors,
                stack.noise(steps.start + stack.count(len(steps))),
                stepper.losses,
                first_step=steps.start,
                steps=len(steps),
                stride=stack.order.shape[1],
                epochs=stack.first.epochs,
                rows=stack.rows,
                batch_size=stack.batch_size,
                features=features,
                units=units,
                COEFFICIENTS=to_triton(stepper.rule.coefficients),
                UPDATE=to_triton(stepper.rule.update),
                ROWS=ROWS,
                CHUNKS=triton.cdiv(stack.batch_size, ROWS),
                FEATURES=_tile(features),
                UNITS=_tile(units),
                num_warps=max(4, _tile(units) // 16),
                num_stages=1,
            )
            if self.on_gpu:  # one launch waits its turn: the GPU stays busy, and Ctrl-C is prompt
                earlier, launched = launched, torch.cuda.current_stream().record_event()
                if earlier:
                    earlier.synchronize()
            tick(len(steps) * len(stack.fits))
        return stepper.results()

    def sample_block(
        self, network: Network, tensors: Sequence[Tensor], x: Tensor, masks: Sequence[Tensor]
    ) -> Tensor:
        w1, b1, w2, b2 = tensors
        rows, passes = len(x), len(masks[0])
        samples = x.new_empty(1, rows, passes)
        heads = (masks[1].T * w2).contiguous()
        sample_kernel[triton.cdiv(rows, SAMPLE_ROWS), triton.cdiv(passes, SAMPLE_PASSES)](
            *(x.contiguous(), w1, b1, b2, masks[0], heads, samples, rows, passes, *w1.shape),
            ROWS=SAMPLE_ROWS,
            PASSES=SAMPLE_PASSES,
            FEATURES=_tile(len(w1)),
        )
        return samples


def _shuffle(keys: Tensor, positions: Tensor, rows: int) -> Tensor:
    order = positions.new_empty(keys.numel(), len(positions))
    block = min(1024, _tile(len(positions)))
    shuffle_kernel[len(order), triton.cdiv(len(positions), block)](
        keys, positions, order, rows, len(positions), block, num_warps=2
    )
    return order


def _tile(size: int) -> int:
    return max(16, int(triton.next_power_of_2(size)))
