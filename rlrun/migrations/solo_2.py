"""One agent's config and state in stored format 2, which read every observation as float32 and stored no layout."""

from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.types import State
from rlrun.envs.layout import Layout
from rlrun.envs.spaces import rebuild_space
from rlrun.migrations import solo_1, turns
from rlrun.migrations.moments import upgrade_moments

_LATER_PARTS: State = {
    "other_copies": [],
    "returns": {
        "sums": 0.0,
        "ages": 0,
        "largest": 0.0,
        "any_terminated": False,
        "shortest_episode": np.inf,
        "longest_episode": 0,
    },
    "watch": None,
    "recorded": [],
}
_RENAMED = {
    "actor.head.": "actor.",
    "actor.features.": "encoder.features.",
    "actor.encoder.": "encoder.memory.",
    "critics.encoder.": "critics.memory.",
    "targets.encoder.": "targets.memory.",
}


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    """It had only Adam, one discount and a bypass. It played its latest weights, drew evenly and swapped no goal."""
    stored = solo_1.upgrade_config(stored)
    if "optimizer" in stored["agent"]:
        return stored
    agent = stored["agent"] | {"optimizer": "adam", "average": 0.0, "horizon_doubling": 0}
    if "cell" in agent:
        agent |= {"bypass": True, "readout": "layers"}
    return stored | {"agent": agent, "buffer": stored["buffer"] | {"hindsight": 0.0, "recency": 1.0}}


def _renamed(name: str) -> str:
    for old, new in _RENAMED.items():
        if name.startswith(old):
            return new + name.removeprefix(old)
    return name


def _algorithm_and_learner(config: RunConfig, old: State) -> State:
    """SAC was the only algorithm, and its actor held the encoder."""
    weights: State = {}
    for network in ("actor", "critics", "targets", "predictor"):
        weights |= {_renamed(f"{network}.{name}"): value for name, value in old.get(network, {}).items()}
    if config.agent.plain()["learn_temperature"]:
        weights["log_alpha"] = old["log_alpha"]
    optimizers = old["optimizers"] | {"temperature_loss": old["optimizers"]["temperature"]}
    return {
        "algorithm": {"weights": weights, "attributes": {"update_count": {"value": old["updates"]}}},
        "learner": {"optimizers": optimizers, "average": {"latest": []}, "rng": old["rng"]},
    }


def upgrade(config: RunConfig, state: State) -> State:
    if "layout" in state:
        return state
    state = _LATER_PARTS | solo_1.upgrade(config, state)
    state["returns"] = _LATER_PARTS["returns"] | state["returns"]
    layout = Layout.literal(rebuild_space(state["observation_space"]), rebuild_space(state["action_space"]), {})
    scaling = state["scaling"] | {"deviations": np.sqrt(state["scaling"]["variances"])}
    scaling["moments"] = upgrade_moments(scaling["moments"])
    state = turns.upgrade(state, layout, config.buffer.plain()["capacity"])
    mask_width = state["env"].get("mask_width", 0)
    state = state | layout.state() | {"scaling": scaling, "mask_width": mask_width}
    return state | _algorithm_and_learner(config, state["learner"])
