"""Dropout passes over blocks of rows.

Passes that agree on every mask but the last share all hidden layers. Sorted by those masks, each
group of passes is one run through the hidden layers and one product with masked output weights.
"""

import math
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uci_dropout._base.seeds import Seed, Stream
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import Fields, kernel
from uci_dropout.engines.cpu.layers import NARROW, forward, padded, transpose
from uci_dropout.engines.cpu.randomness import (
    BLOCK_BYTES,
    WORDS,
    binary_digits,
    draw_masks,
    new_generator,
)
from uci_dropout.engines.cpu.tiles import as_matrix
from uci_dropout.engines.cpu.workspace import (
    Net,
    activate_layer,
    aligned,
    drop_features,
    layer_inputs,
    layer_masks,
    multiply_layer,
    new_net,
    padded_table,
    take_rows,
)
from uci_dropout.engines.network import Network

ROWS = 64  # rows that go through together: one word of mask for each unit
PASSES = 80  # passes computed before they are transposed: whole tiles of both kernels
BLOCK_SAMPLES, MOST_BLOCK_ROWS = 2**17, 512  # few passes get more rows, to spare Python's time
MOST_SAMPLES = 2**21

# glibc hands freed memory back, to be faulted in again for each block of samples, until it has once
# freed something larger. See M_MMAP_THRESHOLD in mallopt(3).
np.empty(2**24, np.uint8)


class Passes(NamedTuple):
    inner_keep: np.ndarray  # passes x the inputs of every layer but the last
    group_starts: np.ndarray  # then the number of passes
    heads: np.ndarray  # for each PASSES passes: outputs x masked weights and bias x those passes
    buffer: np.ndarray  # outputs x PASSES x ROWS
    activates_apart: bool | None  # None for ReLU, so that the others' code need not be compiled


class FusedSampler(threading.local):
    """Each thread that calls it gets a workspace of its own."""

    def __init__(self, network: Network, weights: np.ndarray, passes: int, seed: Seed) -> None:
        self._plan = _plan(network, weights, draw_keep(network, passes, seed))
        self._net = new_net(network, weights, network.sizes[0], ROWS)
        self._net.masks.fill(np.iinfo(np.uint64).max)
        self._block_rows = min(max(BLOCK_SAMPLES // passes // ROWS, 1) * ROWS, MOST_BLOCK_ROWS)
        if passes * ROWS > MOST_SAMPLES:
            self._block_rows = NARROW

    def __call__(self, x: np.ndarray) -> Iterator[np.ndarray]:
        outputs, passes = len(self._plan.buffer), len(self._plan.inner_keep)
        for first in range(0, len(x), self._block_rows):
            block = x[first : first + self._block_rows]
            table = padded_table(block)
            samples = np.empty((outputs, len(table), padded(passes)), np.float32)
            _sample_block(tuple(self._net), tuple(self._plan), table, samples)
            at_once = max(1, MOST_SAMPLES // passes)  # scoring makes several copies
            for row in range(0, len(block), at_once):
                yield samples[:, row : min(row + at_once, len(block)), :passes]


def draw_keep(network: Network, passes: int, seed: Seed) -> list[np.ndarray]:
    """For each layer, passes x inputs: 1 where the input is kept."""
    random = new_generator(seed, Stream.PASSES)
    masks = []
    for size, rate in zip(network.sizes[:-1], network.dropouts, strict=True):
        blocks = np.empty((math.ceil(passes * size / 8 / BLOCK_BYTES), WORDS), np.uint64)
        _draw_masks(random, binary_digits(rate), blocks)
        bits = np.unpackbits(blocks.view(np.uint8), count=passes * size)
        masks.append(bits.reshape(passes, size))
    return masks


def _plan(network: Network, weights: np.ndarray, keep: list[np.ndarray]) -> Passes:
    inner = np.hstack(keep[:-1])
    packed = np.packbits(inner, axis=1)
    order = np.lexsort(packed.T)
    changes = np.flatnonzero(np.diff(packed[order], axis=0).any(axis=1)) + 1
    head = network.matrices(weights)[-1].T.astype(np.float32, "C")
    heads = np.empty((math.ceil(len(inner) / PASSES), *head.shape, PASSES), np.float32)
    _mask_heads(head, keep[-1], order, heads)
    return Passes(
        inner_keep=inner[order],
        group_starts=np.concatenate([[0], changes, [len(inner)]]),
        heads=heads,
        buffer=aligned(len(head), PASSES, ROWS),
        activates_apart=None if network.activation == "relu" else True,
    )


@kernel
def _draw_masks(random: np.ndarray, digits: np.uint64, blocks: np.ndarray) -> None:
    draw_masks(random, digits, blocks)


@kernel
def _mask_heads(head: np.ndarray, keep: np.ndarray, order: np.ndarray, heads: np.ndarray) -> None:
    units = keep.shape[1]
    for output in range(len(head)):
        for place in range(len(order)):
            block, column, chosen = place // PASSES, place % PASSES, order[place]
            for unit in range(units):
                heads[block, output, unit, column] = head[output, unit] * keep[chosen, unit]
            heads[block, output, units, column] = head[output, units]


@kernel
def _sample_block(of_net: Fields, of_plan: Fields, table: np.ndarray, samples: np.ndarray) -> None:
    net, plan = Net(*of_net), Passes(*of_plan)
    passes = len(plan.inner_keep)
    for first_row in range(0, len(table), ROWS):
        rows = min(ROWS, len(table) - first_row)
        take_rows(net, table[first_row:], None, rows)
        group = 0
        for first in range(0, passes, PASSES):
            count = min(PASSES, passes - first)
            group = _fill_buffer(net, plan, rows, first, first + count, group)
            for output in range(len(samples)):
                into = as_matrix(samples[output, first_row:], first, rows, samples.shape[2])
                transpose(rows, padded(count), (plan.buffer[output], None, into))


@inline
def _fill_buffer(net: Net, plan: Passes, rows: int, first: int, stop: int, group: int) -> int:
    """Compute passes `first` to `stop`. `group` is the next group to start, before and after."""
    last = len(net.digits) - 1
    hidden, unused = layer_inputs(net, last), layer_masks(net, last, ROWS, 0)
    # Typed as in `multiply_layer`, so that `forward` is compiled once.
    start, units, is_relu = np.intp(0), net.sizes[last], np.bool_(False)
    done = first
    while done < stop:
        if done == plan.group_starts[group]:
            _set_masks(net.masks, net.first_blocks, net.sizes[:last], plan.inner_keep[done])
            _run_hidden_layers(net, plan.activates_apart, rows)
            group += 1
        until = min(stop, plan.group_starts[group])
        for output in range(len(plan.buffer)):
            block, buffer = plan.heads[first // PASSES, output], plan.buffer[output, done - first :]
            heads = as_matrix(block, done - first, len(block), PASSES).T
            args = heads, hidden, start, units, is_relu, unused, net.scales[-1], buffer
            forward(until - done, rows, args)
        done = until
    return group


@inline
def _run_hidden_layers(net: Net, activates_apart: bool | None, rows: int) -> None:
    drop_features(net, rows, ROWS, 0)
    for layer in range(len(net.digits) - 1):
        multiply_layer(net, layer, rows, ROWS, 0)
        if activates_apart is not None:
            activate_layer(net, layer, rows, ROWS, 0)


@inline
def _set_masks(
    masks: np.ndarray, first_blocks: np.ndarray, sizes: np.ndarray, keep: np.ndarray
) -> None:
    """Give every row one pass's masks."""
    column = 0
    for layer in range(len(sizes)):
        for unit in range(sizes[layer]):
            masks[first_blocks[layer] + unit // WORDS, unit % WORDS] = -np.int64(keep[column])
            column += 1
