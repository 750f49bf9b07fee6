"""The team env that a config names: as it is in training, and as it is in evaluation."""

from rlrun.config.groups import EnvConfig
from rlrun.config.schema import parse
from rlrun.core.errors import InputError, first_of
from rlrun.teams.envs.base import Team, TeamEnv
from rlrun.teams.envs.config import OutsideTeamEnv, PursuitEnv

_FIXED = ("kind", "n_pursuers", "obs_range", "curriculum")


def stages(config: EnvConfig) -> list[EnvConfig]:
    """The options for training: before the curriculum, and at each of its stages."""
    if isinstance(config, OutsideTeamEnv):
        return [config.at_stage(stage) for stage in range(len(config.curriculum) + 1)]
    assert isinstance(config, PursuitEnv)
    found: list[EnvConfig] = [config]
    for number, stage in enumerate(config.curriculum):
        prefix = f"env.curriculum.{number}.options."
        if (key := first_of(stage.options.keys() & _FIXED)) is not None:
            raise InputError(f"{prefix}{key} cannot change in a curriculum: the networks depend on it.")
        found.append(parse(PursuitEnv, config.model_dump() | stage.options, prefix))
    return found


def make_team_env(
    config: EnvConfig,
    copies: int,
    seed: int,
    purpose: str,
    helpers: int = 0,
    with_state: bool = False,
    like: Team | None = None,
    render: bool = False,
) -> TeamEnv:
    """`helpers` more processes may share the copies of a user's env, whose team is arranged `like` another."""
    if isinstance(config, PursuitEnv):
        from rlrun.teams.envs.pursuit import Pursuit

        return Pursuit(config, copies, seed, purpose, with_state)
    from rlrun.teams.envs.zoo import ZooEnvs

    assert isinstance(config, OutsideTeamEnv)
    return ZooEnvs(config, copies, seed, purpose, helpers, render=render, with_state=with_state, like=like)
