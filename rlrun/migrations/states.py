"""A stored trainer's state, in today's form."""

from rlrun.config.groups import ONE_AGENT, PREDICTIONS, TEAM
from rlrun.config.run import RunConfig
from rlrun.core.types import State


def upgraded_state(config: RunConfig, state: State) -> State:
    """`config` is the one that made `state`."""
    if config.agent.needs == ONE_AGENT:
        from rlrun.migrations import solo_2

        return solo_2.upgrade(config, state)
    if config.agent.needs == TEAM:
        from rlrun.migrations import teams_2

        return teams_2.upgrade(config, state)
    if config.agent.needs == PREDICTIONS:
        from rlrun.migrations import linear_2

        return linear_2.upgrade(config, state)
    return state
