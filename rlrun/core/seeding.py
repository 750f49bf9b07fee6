"""Random streams, derived by name from the run's seed so that none disturbs another."""

import random
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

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


def _generators() -> list[tuple[Callable[[], Any], Callable[[Any], Any], Callable[[int], Any]]]:
    """How to get, set and seed each global generator."""
    found: list[Any] = [
        (random.getstate, random.setstate, random.seed),
        (np.random.get_state, np.random.set_state, np.random.seed),
    ]
    if torch := sys.modules.get("torch"):
        found.append((torch.get_rng_state, torch.set_rng_state, torch.default_generator.manual_seed))
    return found


@contextmanager
def global_generators_kept(seed: int | None = None) -> Iterator[None]:
    generators = _generators()
    states = [get() for get, _, _ in generators]
    try:
        if seed is not None:
            for _, _, seed_with in generators:
                seed_with(seed)
        yield
    finally:
        for (_, put, _), state in zip(generators, states, strict=True):
            put(state)
