"""Config-driven reinforcement-learning experiments.

The public Python API is what `__all__` names; every submodule is internal.
"""

import os

from rlrun.core.errors import InputError
from rlrun.core.trainer import Policy, Trainer

__version__ = "0.1.0"
__all__ = ["InputError", "Policy", "Trainer", "__version__", "load"]


def load(path: str | os.PathLike[str], checkpoint: str = "latest") -> Policy:
    """The policy in one checkpoint file, or in a run folder's "latest" or "best" checkpoint."""
    from rlrun.run.saved import load_policy

    return load_policy(path, checkpoint)
