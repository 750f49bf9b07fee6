"""What can be refused before TensorFlow loads."""

from contextlib import closing
from itertools import pairwise

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.machine import require_memory
from rlrun.families.pursuit.config import Rollout, TeamAgent
from rlrun.families.pursuit.envs.base import TeamEnv
from rlrun.families.pursuit.envs.catalogue import make_team_env, stages


def _layout(env: TeamEnv) -> str:
    agents, size = env.observation_eno.shape[1:]
    return f"{agents} agents, observations of {size} and actions of {env.team.action_counts.tolist()}"


def check(config: RunConfig) -> None:
    agent, rollout = config.agent, config.buffer
    assert isinstance(agent, TeamAgent) and isinstance(rollout, Rollout)
    for options in stages(config.env).values():
        with closing(make_team_env(options, 1, config.seed, "training")) as env:
            agents, size = env.observation_eno.shape[1:]
    if config.eval.env:
        with closing(make_team_env(config.eval_env, 1, config.seed, "evaluation")) as other:
            if _layout(other) != _layout(env):
                raise InputError(f"With eval.env, the team has {_layout(other)}, not {_layout(env)}.")
    widths = [size, *agent.layers, *(agent.baseline_layers or [])]
    weights = agents * sum(rows * columns for rows, columns in pairwise(widths))
    require_memory(48 * weights, "The networks", "Lower agent.layers.")
    # The rollout, and a few float32 copies of every activation while it is learned from.
    size = 16 * rollout.envs * rollout.length * agents * (sum(widths) + 16)
    require_memory(size, "One rollout", "Lower buffer.envs or buffer.length.")
