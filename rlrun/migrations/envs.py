"""An env's config as formats 1 and 2 stored it."""

from typing import Any

from rlrun.config.envs import LITERAL

_OUTSIDE = ("gym", "gym_team", "pettingzoo")


def upgrade_env(stored: dict[str, Any]) -> dict[str, Any]:
    """A run's whole config, with the env's later keys set so that the run behaves as it did."""
    env = stored.get("env")
    if not isinstance(env, dict) or "missing_metrics" in env or env.get("kind") not in (*_OUTSIDE, "pursuit"):
        return stored
    added: dict[str, Any] = {"missing_metrics": None}
    if env["kind"] in _OUTSIDE:
        added |= {"action_mask": False, "observed_mask": True, LITERAL: True}
    return stored | {"env": added | env}
