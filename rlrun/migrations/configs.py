"""A stored config, with each key that came later set so that the run behaves as it did."""

from typing import Any

from rlrun.config.groups import ONE_AGENT, PREDICTIONS, TEAM
from rlrun.linear.config import PredictionAgent
from rlrun.migrations import solo_1, teams_2
from rlrun.migrations.envs import upgrade_env
from rlrun.registry import family_of_kind

Values = dict[str, Any]


def _teams(stored: Values) -> Values:
    stored = stored | {"agent": teams_2.upgrade_agent(stored["agent"], stored.get("steps"))}
    if "groups" in stored["agent"]:
        return stored
    # Format 1 had one group, flattened pictures, and took an observation's mask for just another input.
    env = stored["env"] | ({"observed_mask": False} if stored["env"].get("kind") == "pettingzoo" else {})
    return stored | {"agent": stored["agent"] | {"groups": None, "features": "flat"}, "env": env}


def _linear(stored: Values) -> Values:
    """Later keys are written out, so that a report finds no difference from a later run."""
    later = {key: value for key, value in PredictionAgent.defaults().items() if key not in ("kind", "rmspbe", "bins")}
    stored = stored | {"agent": later | stored["agent"]}
    if isinstance(stored.get("env"), dict) and stored["env"].get("kind") != "stream":
        return stored | {"env": {"strict_files": False} | stored["env"]}
    return stored


def upgraded(stored: Values) -> Values:
    if not isinstance(stored.get("agent"), dict):
        return stored
    upgrades = {ONE_AGENT: solo_1.upgrade_config, TEAM: _teams, PREDICTIONS: _linear}
    upgrade = upgrades.get(family_of_kind(stored["agent"].get("kind")).serves)
    return upgrade(upgrade_env(stored)) if upgrade else stored
