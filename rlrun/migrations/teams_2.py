"""Reading what stored format 2 kept of a team. Format 1 is first brought up to that."""

from typing import Any

import numpy as np

from rlrun.core.types import State
from rlrun.migrations import teams_1


def upgrade_agent(agent: dict[str, Any], steps: Any) -> dict[str, Any]:
    """A fall that lasted the whole run was kept as its length."""
    return {"anneal_again": agent.get("anneal_steps") in (steps, "${steps}")} | agent


def _model(state: State) -> State:
    """Returns lose the floor under their spread, which hid tiny rewards. No policy reads them."""
    returns = state["returns"]
    spread = {"deviation": np.sqrt(returns["variance"]), "fixed_floor": None}
    return state | {"returns": {"count": returns["count"], "mean": returns["mean"]} | spread}


def _learner(state: State) -> State:
    rollout = state["rollout"]
    # It ended an agent's episode whenever that agent left.
    begins_te = np.zeros(rollout["alive_ten"].shape[:2], bool)
    begins_te[1:] = ~rollout["continues_ten"][:-1].any(axis=-1)
    added = {"begins_te": begins_te, "joined_ten": rollout["alive_ten"], "sighted_ten": True}
    return state | {"rollout": rollout | added, "joined": False, "is_patient": False, "unsettled": None}


def _env(state: State, agents: int) -> State:
    """A user's env kept a list for each figure, and not an entry for each copy."""
    if "digests" not in state:
        return state
    copies = []
    for copy, actions in enumerate(state["actions"]):
        place = {"index": state["episodes"][copy], "running": bool(state["playing"][copy])}
        rows = [row.reshape(agents, -1) for row in actions]
        copies.append(place | {"digest": state["digests"][copy], "actions": rows})
    return {"copies": copies}


def upgrade(state: State, anneal_steps: int | None) -> State:
    if "schedule" in state:
        return state
    state = teams_1.upgrade(state)
    agents = len(state["team"]["names"])
    evaluator = state["evaluator"]
    return state | {
        "env": _env(state["env"], agents),
        "evaluator": evaluator and evaluator | {"env": _env(evaluator["env"], agents)},
        "team": state["team"] | {"literal": True},
        "models": [_model(model) for model in state["models"]],
        "schedule": {"start": 0, "end": anneal_steps or 0, "height": 1.0},
        "learners": [_learner(learner) for learner in state["learners"]],
    }
