"""Config-driven reinforcement-learning experiments.

The public Python API is what `__all__` names, `rlrun.terms` and `rlrun.wrappers`; every other submodule is internal.
"""

from __future__ import annotations

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.api.run import Run
from rlrun.core.errors import InputError, RunError, import_extra
from rlrun.core.trainer import Policy, Trainer
from rlrun.core.version import __version__
from rlrun.linear.declaration import rule

if TYPE_CHECKING:
    import pandas as pd

    from rlrun.agents.algorithm import Algorithm
    from rlrun.agents.dqn.algorithm import Dqn
    from rlrun.agents.ppo.algorithm import Ppo
    from rlrun.agents.sac.algorithm import Sac

_NEEDING_TORCH = {
    "Algorithm": "rlrun.agents.algorithm",
    "Dqn": "rlrun.agents.dqn.algorithm",
    "Ppo": "rlrun.agents.ppo.algorithm",
    "Sac": "rlrun.agents.sac.algorithm",
}

__all__ = [
    "Algorithm",
    "Dqn",
    "InputError",
    "Policy",
    "Ppo",
    "Run",
    "RunError",
    "Sac",
    "Trainer",
    "__version__",
    "curves",
    "load",
    "make_env",
    "multirun",
    "pursuit_env",
    "results",
    "resume",
    "rule",
    "train",
    "where",
]


def __getattr__(name: str) -> Any:
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module 'rlrun' has no attribute {name!r}")
    return getattr(importlib.import_module(_NEEDING_TORCH[name]), name)


def train(*overrides: str) -> Run:
    """Train one run. The overrides are the command line's: `rlrun.train("agent=gtd", "alpha=0.01")`."""
    from rlrun.api.command import call

    return Run(call("train", [], overrides), _was_run_here=True)


def multirun(*overrides: str) -> pd.DataFrame:
    """Sweep, as `rlrun -m` does, and give the sweep's `results`."""
    from rlrun.api.command import call

    return results(call("multirun", ["-m"], overrides))


def resume(folder: str | os.PathLike[str], *overrides: str) -> Run | pd.DataFrame:
    """Continue a run or a sweep, and give what `train` or `multirun` would have."""
    from rlrun.api.command import call, config_text
    from rlrun.run.folder import RunFolder

    path = call("resume", ["resume", str(Path(folder).absolute())], overrides, config_text(Path(folder)))
    return Run(path, _was_run_here=True) if RunFolder(path).exists() else results(path)


def results(*folders: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each run, or point of a sweep, under these folders: by default `outputs`."""
    from rlrun.api import tables

    return tables.results(folders)


def curves(*folders: str | os.PathLike[str]) -> pd.DataFrame:
    """As `results`, but with a row for each evaluation."""
    from rlrun.api import tables

    return tables.curves(folders)


def load(path: str | os.PathLike[str], checkpoint: str = "latest", trust_code: bool = False) -> Policy:
    """The policy in one checkpoint file, or in a run folder's "latest" or "best" checkpoint.

    One that needs a user's class is refused unless `trust_code` is true, since importing a class runs code.
    """
    from rlrun.run.saved import load_policy

    return load_policy(path, checkpoint, trust_code)


def make_env(config: Any, evaluation: bool = False) -> Any:
    """For a trainer of your own: the Gymnasium env that its config names, in its wrappers."""
    from rlrun.custom import make_env

    return make_env(config, evaluation)


def pursuit_env(**options: Any) -> Any:
    """The compiled pursuit env as a PettingZoo ParallelEnv. It takes `env=pursuit`'s keys, and `render_mode`."""
    import_extra("pettingzoo", "rlrun.pursuit_env", "pettingzoo")
    from rlrun.teams.envs.parallel import ParallelPursuit

    return ParallelPursuit(**options)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """In a rule: one value or the other, feature by feature on vectors. On plain numbers and arrays it is NumPy's."""
    from rlrun.linear import language

    return language.where(condition, if_true, if_false)
