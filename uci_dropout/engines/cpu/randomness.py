"""Shuffles and dropout masks, from sixteen SFC64 generators that run side by side.

The number of generators is the same on every processor, and so are the batches and the masks.
"""

from typing import Any

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, words
from uci_dropout.engines.cpu.jit import inline
from uci_dropout.engines.cpu.tiles import collapse, load, split_rows, store

WORDS = 16
BLOCK_BYTES = 8 * WORDS


def new_generator(seed: Seed, stream: Stream) -> np.ndarray:
    """Four rows of state, and a fifth for output."""
    return words(seed, stream, 5 * WORDS).reshape(5, WORDS)


def binary_digits(rate: float) -> np.uint64:
    """A rate in [0, 1) as the 64 digits after its binary point."""
    return np.uint64(int(rate * 2.0**64))


@inline
def _advance(state: Any) -> Any:
    a, b, c, counter = state
    bits = a + b + counter
    return (b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + bits, counter + 1), bits


@inline
def _save(generator: np.ndarray, state: Any) -> None:
    for row in range(4):
        store(generator, row, 0, state[row])


@inline
def shuffle_next(generator: np.ndarray, order: np.ndarray, first: int, count: int) -> None:
    """Steps `first` to `first + count` of a Fisher-Yates shuffle."""
    state = split_rows(load(generator, 0, 0, 4, WORDS))
    half, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    for start in range(first, first + count, WORDS):
        state, bits = _advance(state)
        store(generator, 4, 0, bits)
        for lane in range(min(WORDS, first + count - start)):
            i, word = np.uint64(start + lane), generator[4, np.uint64(lane)]
            left = np.uint64(len(order)) - i
            j = i + (((word >> half) * left + (((word & low) * left) >> half)) >> half)
            order[i], order[j] = order[j], order[i]
    _save(generator, state)


@inline
def draw_masks(generator: np.ndarray, digits: np.uint64, blocks: np.ndarray) -> None:
    """Set each bit of `blocks` (n x WORDS) to 0 with the probability that `digits` spell.

    Each bit tosses a coin until it gets heads, which happens at toss k with probability 2^-k, and
    is then dropped if digit k of the rate is 1. So the rate is exact, and about twelve rounds of
    tosses settle 1,024 bits at once, whatever the rate.
    """
    state = split_rows(load(generator, 0, 0, 4, WORDS))
    for block in range(len(blocks)):
        keep = tossing = state[0] | -1
        remaining, rounds = digits, 12
        while remaining and collapse(tossing):
            for _ in range(rounds):
                state, bits = _advance(state)
                heads = tossing & bits
                keep = keep ^ (heads & (np.int64(remaining) >> 63))
                tossing = tossing ^ heads
                remaining <<= np.uint64(1)
            rounds = 4
        store(blocks, block, 0, keep)
    _save(generator, state)
