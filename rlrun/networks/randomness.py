"""Layers draw from global generators, for their first weights and for dropout or noise. Each use is seeded on its own.

So a run repeats and resumes exactly, and the generators of whoever called us are left as they were.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from rlrun.core.seeding import derive_seed, global_generators_kept

CPU = torch.device("cpu")


@contextmanager
def seeded_torch(device: torch.device, seed: int, *names: str | int) -> Iterator[None]:
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type="cuda" if on_cpu else device.type):
        (torch.default_generator if on_cpu else torch).manual_seed(derive_seed(seed, *names))
        yield


def seeded_for_building(seed: int) -> AbstractContextManager[None]:
    """A user's module may draw its first weights from NumPy or `random` too."""
    return global_generators_kept(derive_seed(seed, "weights"))
