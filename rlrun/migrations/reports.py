"""What a report needs to know of a run, and earlier formats did not say."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlrun.config.envs import OutsideEnv
from rlrun.config.run import RunConfig
from rlrun.config.tree import texts
from rlrun.core.types import State


def original_file(path: str, overrides: list[str]) -> Path:
    """Of `env.path`. Format 1 came to store the path of the run's own copy there."""
    typed = [line.partition("=")[2].strip("'") for line in overrides if line.startswith("env.path=")]
    return Path(typed[-1] if typed and Path(path).match("inputs/path.*") else path)


def was_masked(config: RunConfig, summary: dict[str, Any], latest_state: Callable[[], State]) -> bool:
    env = config.eval_env
    if "masked" in summary or not isinstance(env, OutsideEnv):
        return bool(summary.get("masked"))
    # In format 2, only the stored observation space tells of a mask in the observation.
    if env.observed_mask and summary.get("format") == 2 and not env.action_mask:
        return any(text == "action_mask" for _, text in texts(latest_state()))
    return bool(env.action_mask)
