"""Users' code draws from global generators, for first weights, dropout or noise. Each use is seeded on its own.

So a run repeats and resumes exactly, and the generators of whoever called us are left as they were.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rlrun.core.seeding import derive_seed, global_generators_kept

CPU = torch.device("cpu")


@contextmanager
def seeded(device: torch.device, seed: int, *names: str | int) -> Iterator[None]:
    """PyTorch's generators, NumPy's and Python's."""
    own = derive_seed(seed, *names)
    with global_generators_kept(own):
        if device.type == "cpu":
            yield
            return
        with torch.random.fork_rng([device], device_type=device.type):
            torch.manual_seed(own)
            yield
