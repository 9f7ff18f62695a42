"""Random numbers as a hash of a key and a counter, in portable int32 arithmetic.

With no generator state, a network draws the same batches and masks in any stack, on any device,
inside a CUDA graph, and in the Triton kernel.
"""

import numpy as np

from uci_dropout._base.seeds import Seed, Stream, words
from uci_dropout.portable import Value


def new_key(seed: Seed, stream: Stream) -> int:
    return int(words(seed, stream, 1).view(np.int32)[0])


def threshold(rate: float) -> int:
    """The int32 that a uniform draw falls below with probability `rate`."""
    return int(rate * 2**32) - 2**31


def mix(x: Value) -> Value:
    """A bijection in which each input bit flips half the output bits. Masks undo signed shifts."""
    x = (x ^ ((x >> 16) & 0xFFFF)) * 0x21F0AAAD
    x = (x ^ ((x >> 15) & 0x1FFFF)) * 0x735A2D97
    return x ^ ((x >> 15) & 0x1FFFF)


def draw(key: Value, counter: Value) -> Value:
    """A uniform int32, which can be the key of further draws."""
    return mix(key ^ mix(counter))


def is_kept(key: Value, row: Value, unit: Value, units: Value, threshold: Value) -> Value:
    """Most of a GPU step's arithmetic is here, so an odd multiplier stands in for one `mix`."""
    return mix(key + row * units * 0x61C88647 + unit * 0x61C88647) >= threshold


def shuffled(key: Value, position: Value, rows: Value) -> Value:
    """The row at `position` of a random order, found without the others and without sorting.

    This is the swap-or-not shuffle: each round pairs up all positions and tosses a coin for each
    pair. Two rows share all 32 tosses, and so keep their distance, with probability 2^-32.
    """
    for _ in range(32):
        key = mix(key + 0x3C6EF372)
        partner = (key & 0x7FFFFFFF) % rows - position
        partner = partner + (rows & (partner >> 31))
        # A pair's sum is the pivot, give or take `rows`, so its larger member names it.
        gap = partner - position
        larger = partner - (gap & (gap >> 31))
        position = position + (gap & (mix(key ^ larger) >> 31))
    return position
