"""Shuffles and dropout masks, from sixteen SFC64 generators that run side by side.

The number of generators is the same on every processor, and so are the batches and the masks.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from uci_dropout._base.seeds import Seed, Stream, words
from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.jit import LANES
from uci_dropout.engines.cpu.tiles import Typed, collapse, load, split_rows, store

WORDS = 16
BLOCK_BYTES = 8 * WORDS
WORDS_AT_ONCE = LANES  # two registers: enough to hide their latency, and more would spill


def new_generator(seed: Seed, stream: Stream) -> np.ndarray:
    """Four rows of state, and a fifth to work in."""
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
def _save(generator: np.ndarray, first: int, state: Any) -> None:
    for row in range(4):
        store(generator, row, first, state[row])


@intrinsic
def _multiply_high(typing: Any, a: Any, b: Any) -> Typed:
    """The upper 64 bits of a product: for a random `a`, a random number below `b`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(each, wide) for each in args))
        return builder.trunc(builder.lshr(product, wide(64)), args[0].type)

    return a(a, b), emit


@inline
def _partner(word: np.uint64, i: int, stop: int, rows: int) -> np.uint64:
    """A place from i on, or from `stop` on i itself."""
    return np.uint64(i) + _multiply_high(word, np.uint64(rows - i if i < stop else 0))


@inline
def shuffle_next(generator: np.ndarray, order: np.ndarray, first: int, count: int) -> None:
    """Steps `first` to `first + count` of a Fisher-Yates shuffle. `order` is padded."""
    state = split_rows(load(generator, 0, 0, 4, WORDS))
    stop = first + count
    for start in range(first, stop, WORDS):
        state, bits = _advance(state)
        store(generator, 4, 0, bits)
        # Four partners before their swaps: some processors hold a load until they know where
        # every earlier store goes.
        for i in range(start, min(start + WORDS, stop), 4):
            words = generator[4, i - start :]
            partners = (
                _partner(words[0], i, stop, len(order)),
                _partner(words[1], i + 1, stop, len(order)),
                _partner(words[2], i + 2, stop, len(order)),
                _partner(words[3], i + 3, stop, len(order)),
            )
            for k in range(4):
                place = np.uint64(i + k)
                order[place], order[partners[k]] = order[partners[k]], order[place]
    _save(generator, 0, state)


@inline
def draw_masks(generator: np.ndarray, digits: np.uint64, blocks: np.ndarray) -> None:
    """Set each bit of `blocks` (n x WORDS) to 0 with the probability that `digits` spell.

    Each bit tosses a coin until it gets heads, which happens at toss k with probability 2^-k, and
    is then dropped if digit k of the rate is 1. So the rate is exact, and about twelve rounds of
    tosses settle 1,024 bits at once, whatever the rate.
    """
    all_ones = load(generator, 4, 0, 1, WORDS) | -1
    for block in range(len(blocks)):
        store(blocks, block, 0, all_ones)
        store(generator, 4, 0, all_ones)
        remaining, rounds = digits, 12
        while remaining and collapse(load(generator, 4, 0, 1, WORDS)):
            for first in range(0, WORDS, WORDS_AT_ONCE):
                _toss(generator, blocks[block:], first, remaining, rounds)
            remaining, rounds = remaining << np.uint64(rounds), 4


@inline
def _toss(
    generator: np.ndarray, blocks: np.ndarray, first: int, digits: np.uint64, rounds: int
) -> None:
    state = split_rows(load(generator, 0, first, 4, WORDS_AT_ONCE))
    tossing = load(generator, 4, first, 1, WORDS_AT_ONCE)
    for _ in range(rounds):
        state, bits = _advance(state)
        heads = tossing & bits
        if np.int64(digits) < 0:
            store(blocks, 0, first, load(blocks, 0, first, 1, WORDS_AT_ONCE) ^ heads)
        tossing = tossing ^ heads
        digits <<= np.uint64(1)
    _save(generator, first, state)
    store(generator, 4, first, tossing)


@inline
def draw_floats(generator: np.ndarray, blocks: np.ndarray) -> None:
    """Fill `blocks` (n x WORDS) with the bits of float32s that are uniform between 1 and 2."""
    for first in range(0, WORDS, WORDS_AT_ONCE):
        state = split_rows(load(generator, 0, first, 4, WORDS_AT_ONCE))
        for block in range(len(blocks)):
            state, bits = _advance(state)
            store(blocks, block, first, bits & 0x007FFFFF007FFFFF | 0x3F8000003F800000)
        _save(generator, first, state)
