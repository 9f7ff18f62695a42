"""Dropout passes over a block of rows.

Passes that agree on every mask but the last share all hidden layers. Sorted by those masks, each
group of passes is one run through the hidden layers and one product with masked output weights.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from uci_dropout.engines.cpu.jit import inline, kernel
from uci_dropout.engines.cpu.layers import NARROW, forward, padded
from uci_dropout.engines.cpu.randomness import (
    BLOCK_BYTES,
    WORDS,
    binary_digits,
    draw_masks,
    new_generator,
)
from uci_dropout.engines.cpu.tiles import load_transposed, store, tiled
from uci_dropout.engines.cpu.workspace import (
    Net,
    aligned,
    layer_inputs,
    layer_masks,
    new_net,
    new_table,
    run_layers,
    take_rows,
)
from uci_dropout.network import Network
from uci_dropout.seeds import Seed, Stream

ROWS = 64  # a block's rows: one word of mask for each unit
PASSES = 80  # passes computed before they are transposed: whole tiles of both kernels


class Passes(NamedTuple):
    inner_keep: np.ndarray  # passes x the inputs of every layer but the last
    group_starts: np.ndarray  # then the number of passes
    heads: np.ndarray  # outputs x passes x the last layer's masked weights and bias
    counting: np.ndarray  # 0, 1, 2, ...
    buffer: np.ndarray  # outputs x PASSES x ROWS


def sample(
    network: Network, weights: np.ndarray, x: np.ndarray, passes: int, seed: Seed
) -> Iterator[np.ndarray]:
    plan = _plan(network, weights, draw_keep(network, passes, seed))
    net = new_net(network, weights, new_table(x[:1]), ROWS)
    net.masks.fill(np.iinfo(np.uint64).max)
    for first in range(0, len(x), ROWS):
        block = x[first : first + ROWS]
        table = new_table(np.pad(block, ((0, ROWS - len(block)), (0, 0))))
        samples = np.empty((network.sizes[-1], padded(len(block)), padded(passes)), np.float32)
        _sample_block(net, plan, table, samples)
        yield samples[:, : len(block), :passes]


def draw_keep(network: Network, passes: int, seed: Seed) -> list[np.ndarray]:
    """For each layer, passes x inputs: 1 where the input is kept."""
    random = new_generator(seed, Stream.PASSES)
    masks = []
    for size, rate in zip(network.sizes[:-1], network.dropouts, strict=True):
        blocks = np.empty((math.ceil(passes * size / 8 / BLOCK_BYTES), WORDS), np.uint64)
        _draw_masks(random, binary_digits(rate), blocks)
        masks.append(
            np.unpackbits(blocks.view(np.uint8), count=passes * size).reshape(passes, size)
        )
    return masks


def _plan(network: Network, weights: np.ndarray, keep: list[np.ndarray]) -> Passes:
    inner = np.hstack(keep[:-1])
    packed = np.packbits(inner, axis=1)
    order = np.lexsort(packed.T)
    changes = np.flatnonzero(np.diff(packed[order], axis=0).any(axis=1)) + 1
    head = weights[network.bounds[-3] :].reshape(-1, network.sizes[-1]).T
    heads = np.pad(keep[-1][order], ((0, 0), (0, 1)), constant_values=1) * head[:, None]
    return Passes(
        inner_keep=inner[order],
        group_starts=np.array([0, *changes.tolist(), len(inner)]),
        heads=np.ascontiguousarray(heads),
        counting=np.arange(PASSES, dtype=np.uint32),
        buffer=aligned(network.sizes[-1], PASSES, ROWS),
    )


@kernel
def _draw_masks(random: np.ndarray, digits: np.uint64, blocks: np.ndarray) -> None:
    draw_masks(random, digits, blocks)


@tiled([4], [NARROW])
def _transpose(zero: Any, row: int, done: int, args: Any) -> None:
    buffer, counting, samples, first = args
    store(samples, row, first + done, load_transposed(buffer, counting, done, row, zero.columns))


@inline
def _set_masks(net: Net, keep: np.ndarray) -> None:
    """Give every row of the block one pass's masks."""
    column = 0
    for layer in range(len(net.digits) - 1):
        for unit in range(net.sizes[layer]):
            net.masks[net.first_blocks[layer] + unit // WORDS, unit % WORDS] = -np.int64(
                keep[column]
            )
            column += 1


@kernel
def _sample_block(net: Net, plan: Passes, table: np.ndarray, samples: np.ndarray) -> None:
    last, passes = len(net.digits) - 1, len(plan.inner_keep)
    outputs, rows, _ = samples.shape
    hidden, no_masks = layer_inputs(net, last), layer_masks(net, last, ROWS, 0)
    take_rows(net, table, plan.counting, rows)
    group = 0
    for first in range(0, passes, PASSES):
        done, stop = first, min(first + PASSES, passes)
        while done < stop:
            if done == plan.group_starts[group]:
                _set_masks(net, plan.inner_keep[done])
                run_layers(net, last, rows, ROWS, 0)
                group += 1
            until = min(stop, plan.group_starts[group])
            for output in range(outputs):
                heads, buffer = plan.heads[output, done:], plan.buffer[output, done - first :]
                forward(
                    until - done, rows, (heads, hidden, False, no_masks, net.scales[-1], buffer)
                )
            done = until
        for output in range(outputs):
            _transpose(
                rows,
                padded(stop - first),
                (plan.buffer[output], plan.counting, samples[output], first),
            )
