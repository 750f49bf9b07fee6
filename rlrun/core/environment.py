"""The environment variables that a config sets."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

MACHINE_VARIABLES = ("env_set.CUDA_VISIBLE_DEVICES", "env_set.*_NUM_THREADS", "env_set.MUJOCO_GL", "env_set.DISPLAY")
"""These say where a run computes and draws, not what."""


@contextmanager
def variables_set(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
