"""Reading what stored format 1 kept of a team: one group, with Discrete actions and no memory."""

import math
from typing import Any

from rlrun.core.types import State


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    """It flattened pictures, and took an observation's mask for just another input."""
    if "groups" in stored["agent"]:
        return stored
    env = stored["env"] | ({"observed_mask": False} if stored["env"].get("kind") == "pettingzoo" else {})
    return stored | {"agent": stored["agent"] | {"groups": None, "features": "flat"}, "env": env}


def upgrade(state: State) -> State:
    if "models" in state:
        return state
    team, rollout, evaluator = dict(state["team"]), dict(state["rollout"]), state["evaluator"]
    team["action_spaces"] = [{"type": "Discrete", "n": count, "start": start} for count, start in team.pop("actions")]
    rollout |= {
        "action_tend": rollout["action_ten"][..., None],
        "parameter_tendk": rollout["logit_tena"][..., None, :],
        "continues_ten": rollout["goes_on_ten"] * rollout["alive_ten"],
    }
    if evaluator:
        episode = evaluator["episode"]
        evaluator = evaluator | {"episode": episode["episode"], "returns": episode | {"took_part": True}, "acting": {}}
    return state | {
        "team": team | {"observed_mask": False},
        "groups": [["all", list(range(len(team["names"])))]],
        "models": [state["model"]],
        "learners": [{"adam": state["adam"], "rollout": rollout, "memory": 0}],
        # It kept no tally, so its episodes in progress get no row.
        "returns": {"return": 0, "took_part": False, "length": math.nan},
        "evaluator": evaluator,
    }
