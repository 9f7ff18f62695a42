"""Where every random number comes from.

A seed is a path such as (user's seed, split, stage, candidate), so a network's numbers depend on
which network it is and never on what else is being trained, where, or in what order.
"""

from enum import IntEnum

import numpy as np

Seed = tuple[int, ...]


class Stage(IntEnum):
    SEARCH = 0
    REFIT = 1
    ASSESSMENT = 2


class Stream(IntEnum):
    """Separate streams, so that every optimizer meets the same weights, batches and masks."""

    WEIGHTS = 0
    BATCHES = 1
    MASKS = 2
    NOISE = 3
    PASSES = 4
    ONE_PASS = 5
    PROPOSALS = 6
    FOLDS = 7
    HOLDOUT = 8
    SHIFTS = 9
    PARAMETER_NOISE = 10
    RELAXATION = 11


def words(seed: Seed, stream: Stream, count: int) -> np.ndarray:
    """Well-mixed 64-bit words that start an engine's own generator."""
    return _sequence(seed, stream).generate_state(count, np.uint64)


def generator(seed: Seed, stream: Stream) -> np.random.Generator:
    return np.random.default_rng(_sequence(seed, stream))


def _sequence(seed: Seed, stream: Stream) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed[0], spawn_key=(*seed[1:], stream))
