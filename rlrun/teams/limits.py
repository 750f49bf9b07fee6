"""What can be refused before TensorFlow loads."""

from contextlib import closing
from itertools import pairwise

from rlrun.config.envs import EpisodicEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, suggest
from rlrun.core.machine import require_memory
from rlrun.experience.curriculum import first_stage
from rlrun.families.episodic import warn_of_idle_keys
from rlrun.teams.config import Rollout, TeamAgent
from rlrun.teams.envs.base import Team
from rlrun.teams.envs.catalogue import make_team_env, stages
from rlrun.teams.envs.naming import refuse_strangers
from rlrun.teams.groups import find_groups
from rlrun.teams.inputs import Inputs
from rlrun.teams.returns import group_columns

_IDLE_UNDER = {
    "ppo": ("max_kl", "cg_iterations", "cg_damping", "curvature_share", "backtracks"),
    "trpo": ("clip", "value_weight"),
}
_FEATURES = 256
"""A guess at the size of what a features layer gives."""


def _check_idle_keys(agent: TeamAgent, buffer: Rollout, inputs: list[Inputs]) -> None:
    warn_of_idle_keys(agent, _IDLE_UNDER[agent.algorithm], f"with agent.algorithm={agent.algorithm}")
    if agent.control == "central" and agent.team_reward != 1:
        warn_of_idle_keys(agent, ["team_reward"], "with agent.control=central, which learns from the mean reward")
    if buffer.window and not agent.has_memory:
        raise InputError("buffer.window is for networks with a cell. Add agent.cell=gru, or leave it out.")
    is_continuous = any(one.group.actions[0].is_continuous for one in inputs)
    if agent.initial_std != TeamAgent.defaults()["initial_std"] and not is_continuous:
        raise InputError("agent.initial_std is for Box actions, and this env's are discrete.")
    if agent.features_kwargs and all(one.features == "flat" for one in inputs):
        raise InputError(f"agent.features_kwargs would have no effect: agent.features={agent.features} is flat here.")


def _refuse_sizes(agent: TeamAgent, buffer: Rollout, inputs: list[Inputs]) -> None:
    weights = stored = 0
    for one in inputs:
        agents, size = len(one.group.names), one.group.observation_size
        cells = [4 * agent.hidden] * 2 if agent.has_memory else []
        widths = [size if one.features == "flat" else _FEATURES, *agent.layers, *(agent.baseline_layers or []), *cells]
        products = sum(rows * columns for rows, columns in pairwise(widths)) + one.joint_size * max(
            widths[1:], default=1
        )
        weights += products * (1 if agent.control == "shared" else agents)
        # The rollout, and a few float32 copies of every activation while it is learned from.
        stored += 20 * (agents * (size + sum(widths[1:]) + 16) + one.joint_size)
    require_memory(48 * weights, "The networks", "Lower agent.layers.")
    require_memory(buffer.envs * buffer.length * stored, "One rollout", "Lower buffer.envs or buffer.length.")


def _refuse_another_team(config: RunConfig, team: Team) -> None:
    try:
        with closing(make_team_env(config.eval_env, 1, config.seed, "evaluation", like=team)) as env:
            refuse_strangers(env.team, team)
    except InputError as error:
        raise InputError(f"With eval.env: {error}") from None


def check(config: RunConfig) -> None:
    agent, buffer = config.agent, config.buffer
    assert isinstance(agent, TeamAgent) and isinstance(buffer, Rollout)
    assert isinstance(config.env, EpisodicEnv)
    teams: list[Team] = []
    first = first_stage(config.env.curriculum)
    for stage, options in list(enumerate(stages(config.env)))[first:]:
        try:
            like = teams[0] if teams else None
            with closing(make_team_env(options, 1, config.seed, "training", 0, agent.reads_state, like)) as env:
                teams.append(env.team)
            refuse_strangers(teams[-1], teams[0])
        except InputError as error:
            raise InputError(f"With env.curriculum.{stage - 1}.options: {error}") if stage else error from None
    team, groups = teams[0], find_groups(agent.groups, teams[0])
    if len({one.state_size for one in teams}) > 1:
        raise InputError("agent.critic=central reads the whole map, so env.curriculum cannot change its size.")
    if config.eval.env or first:
        _refuse_another_team(config, team)
    scores = [*getattr(config.eval_env, "scores", []), *group_columns(groups)]
    if config.eval.metric not in (None, *scores):
        raise InputError(f"Unknown eval.metric={config.eval.metric}. {suggest(str(config.eval.metric), scores)}")
    inputs = [Inputs(agent, team, places) for places in groups.values()]
    _check_idle_keys(agent, buffer, inputs)
    _refuse_sizes(agent, buffer, inputs)
