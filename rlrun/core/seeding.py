"""Random streams, derived by name from the run's seed so that none disturbs another."""

import zlib

import numpy as np

from rlrun.core.types import Rng


def _sequence(seed: int, names: tuple[str | int, ...]) -> np.random.SeedSequence:
    key = tuple(zlib.crc32(name.encode()) if isinstance(name, str) else name for name in names)
    return np.random.SeedSequence(seed, spawn_key=key)


def stream(seed: int, *names: str | int) -> Rng:
    return np.random.Generator(np.random.PCG64(_sequence(seed, names)))


def derive_seed(seed: int, *names: str | int) -> int:
    """A 31-bit seed, which every env and framework accepts."""
    return int(_sequence(seed, names).generate_state(1)[0]) >> 1


def derive_key(seed: int, *names: str | int) -> np.uint64:
    """The start of a stream for `rlrun.core.splitmix`."""
    return np.uint64(_sequence(seed, names).generate_state(1, np.uint64)[0])
