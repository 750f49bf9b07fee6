"""One agent's state in stored format 2, which read every observation as float32 and stored no layout."""

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.types import State
from rlrun.envs.layout import Layout
from rlrun.envs.spaces import rebuild_space
from rlrun.migrations import solo_1


def upgrade(config: RunConfig, state: State) -> State:
    if "layout" in state:
        return state
    state = solo_1.upgrade(config, state)
    layout = Layout.literal(rebuild_space(state["observation_space"]), rebuild_space(state["action_space"]), {})
    scaling = state["scaling"] | {"deviations": np.sqrt(state["scaling"]["variances"])}
    mask_width = state["env"].get("mask_width", 0)
    return state | layout.state() | {"scaling": scaling, "mask_width": mask_width, "was_adopted": False}
