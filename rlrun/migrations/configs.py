"""A stored config, with each key that came later set so that the run behaves as it did."""

from pathlib import Path
from typing import Any

from rlrun.config.envs import LITERAL
from rlrun.config.groups import ONE_AGENT, PREDICTIONS
from rlrun.linear.config import PredictionAgent
from rlrun.migrations import solo_2, teams_2
from rlrun.migrations.envs import upgrade_env
from rlrun.registry import family_of_kind

Values = dict[str, Any]


def _linear(stored: Values, folder: Path | None) -> Values:
    env = stored.get("env")
    if isinstance(env, dict):
        # Format 2 set this key to false in the runs that it took over from format 1.
        if folder and not env.get("strict_files", "optimizer" in stored["agent"]):
            from rlrun.migrations.linear_1 import upgrade_inputs

            upgrade_inputs(folder)
        stored = stored | {"env": {key: value for key, value in env.items() if key != "strict_files"}}
        if env.get("kind") == "stream" and "holdout" not in env:
            stored["env"] |= {"holdout": 0.0, LITERAL: True}
    # Later keys are written out, so that a report finds no difference from a later run.
    later = {key: value for key, value in PredictionAgent.defaults().items() if key not in ("kind", "rmspbe", "bins")}
    return stored | {"agent": later | stored["agent"]}


def upgraded(stored: Values, folder: Path | None = None) -> Values:
    """`folder` is the run or sweep that keeps copies of the config's input files. They are upgraded too."""
    if not isinstance(stored.get("agent"), dict):
        return stored
    stored = upgrade_env(teams_2.upgrade_config(stored))
    serves = family_of_kind(stored["agent"].get("kind")).serves
    if serves == PREDICTIONS:
        return _linear(stored, folder)
    return solo_2.upgrade_config(stored) if serves == ONE_AGENT else stored
