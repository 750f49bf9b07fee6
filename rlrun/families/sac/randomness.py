"""Layers draw from global generators, for their first weights and for dropout or noise. Each use is seeded on its own.

So a run repeats and resumes exactly, and the generators of whoever called us are left as they were.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from rlrun.core.seeding import derive_seed

CPU = torch.device("cpu")


@contextmanager
def seeded_torch(device: torch.device, seed: int, *names: str | int) -> Iterator[None]:
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type="cuda" if on_cpu else device.type):
        (torch.default_generator if on_cpu else torch).manual_seed(derive_seed(seed, *names))
        yield


@contextmanager
def seeded_for_building(seed: int) -> Iterator[None]:
    """A user's module may draw its first weights from NumPy or `random` too."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    try:
        np.random.seed(derive_seed(seed, "weights"))  # noqa: NPY002
        random.seed(derive_seed(seed, "weights"))
        with seeded_torch(CPU, seed, "weights"):
            yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
