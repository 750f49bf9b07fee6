"""Reading what stored format 2 kept of a team. Format 1 is first brought up to that."""

from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.types import State
from rlrun.migrations import teams_1
from rlrun.migrations.moments import upgrade_moments


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    """The kind was called pursuit, and a fall that lasted the whole run was kept as its length.

    It knew no rivals, and scores against random players could not be compared with those that it has.
    """
    agent = stored["agent"]
    if agent.get("kind") != "pursuit":
        return stored
    agent = agent | {"kind": "team", "sides": None}
    if agent.get("anneal_steps") in (stored.get("steps"), "${steps}"):
        agent["anneal_steps"] = None
    return teams_1.upgrade_config(stored | {"agent": agent})


def _model(state: State) -> State:
    """Returns lose the floor under their spread, which hid tiny rewards. No policy reads them."""
    moments = {name: upgrade_moments(state[name]) for name in ("observations", "joint") if name in state}
    return state | moments | {"returns": upgrade_moments(state["returns"], floor=0.0)}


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


def upgrade(config: RunConfig, state: State) -> State:
    if "schedule" in state:
        return state
    state = teams_1.upgrade(state)
    anneal_steps = getattr(config.agent, "anneal_steps", None)
    agents = len(state["team"]["names"])
    evaluator = state["evaluator"]
    # A stage was known by its step.
    stage = sum(one["step"] <= state["stage"] for one in config.env.plain()["curriculum"])
    return state | {
        "sides": [["all", list(range(agents))]],
        "cast": None,
        "other_runs": {"paths": [], "runs": []},
        "curriculum": {"stage": stage, "scores": []},
        "env": _env(state["env"], agents),
        "evaluator": evaluator and evaluator | {"env": _env(evaluator["env"], agents)},
        "team": state["team"] | {"literal": True},
        "models": [_model(model) for model in state["models"]],
        "schedule": {"start": 0, "end": config.steps if anneal_steps is None else anneal_steps, "height": 1.0},
        "learners": [_learner(learner) for learner in state["learners"]],
    }
