"""Config-driven reinforcement-learning experiments.

The public Python API is what `__all__` names, and `rlrun.wrappers`; every other submodule is internal.
"""

import os
from typing import Any

from rlrun.core.errors import InputError, import_extra
from rlrun.core.trainer import Policy, Trainer
from rlrun.core.version import __version__
from rlrun.families.prediction.declaration import rule

__all__ = ["InputError", "Policy", "Trainer", "__version__", "load", "make_env", "pursuit_env", "rule", "where"]


def load(path: str | os.PathLike[str], checkpoint: str = "latest", trust_code: bool = False) -> Policy:
    """The policy in one checkpoint file, or in a run folder's "latest" or "best" checkpoint.

    One that needs a user's class is refused unless `trust_code` is true, since importing a class runs code.
    """
    from rlrun.run.saved import load_policy

    return load_policy(path, checkpoint, trust_code)


def make_env(config: Any, evaluation: bool = False) -> Any:
    """For a trainer of your own: the Gymnasium env that its config names, in its wrappers."""
    from rlrun.families.custom import make_env

    return make_env(config, evaluation)


def pursuit_env(**options: Any) -> Any:
    """The compiled pursuit env as a PettingZoo ParallelEnv. It takes `env=pursuit`'s keys, and `render_mode`."""
    import_extra("pettingzoo", "rlrun.pursuit_env", "pettingzoo")
    from rlrun.families.pursuit.envs.parallel import ParallelPursuit

    return ParallelPursuit(**options)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """In a rule: one value or the other, feature by feature on vectors. On plain numbers and arrays it is NumPy's."""
    from rlrun.families.prediction import language

    return language.where(condition, if_true, if_false)
