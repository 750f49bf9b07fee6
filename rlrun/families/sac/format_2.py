"""Reading a trainer's state in stored format 2, which read every observation as float32 and stored no layout."""

import numpy as np

from rlrun.core.types import State
from rlrun.envs.layout import Layout
from rlrun.envs.spaces import rebuild_space


def upgrade(state: State) -> State:
    if "layout" in state:
        return state
    layout = Layout.literal(rebuild_space(state["observation_space"]), rebuild_space(state["action_space"]), {})
    scaling = state["scaling"] | {"deviations": np.sqrt(state["scaling"]["variances"])}
    mask_width = state["env"].get("mask_width", 0)
    return state | layout.state() | {"scaling": scaling, "mask_width": mask_width, "was_adopted": False}
