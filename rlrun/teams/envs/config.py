"""The keys of a team's envs."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rlrun.config.envs import EpisodicEnv, OutsideEnv
from rlrun.config.groups import TEAM
from rlrun.config.schema import Count, FilePath, Fraction, Natural, Real
from rlrun.core.errors import first_of

_Side = Annotated[Count, Field(ge=2, le=1024)]
# Observations count the agents on a cell in one byte.
_Crowd = Annotated[Count, Field(le=255)]


class PursuitEnv(EpisodicEnv):
    """The names and defaults are those of PettingZoo's pursuit v6."""

    offers = TEAM
    file_keys = ("map",)
    training_keys = ("tag_reward", "catch_reward", "company_reward", "urgency_reward", "shared_reward", "curriculum")
    incidental_keys = ("metrics",)
    time_limit_key = "max_cycles"
    kind: Literal["pursuit"] = "pursuit"
    x_size: _Side = 16
    y_size: _Side = 16
    center_box_size: tuple[Natural, Natural] | None = None
    """The obstacle's width and height; null scales it with the map."""
    map: FilePath | None = None
    """A text file of . and #, which replaces the sizes and the obstacle."""
    n_pursuers: _Crowd = 8
    n_evaders: _Crowd = 30
    obs_range: Annotated[Count, Field(le=255)] = 7
    max_cycles: Count = 500
    surround: bool = True
    """Catch by filling every open side of an evader, or else by `n_catch` pursuers on its cell."""
    n_catch: Count = 2
    freeze_evaders: bool = False
    constraint_window: Annotated[Fraction, Field(gt=0)] = 1.0
    """The side of the randomly placed window in which all start, as a share of the map's."""
    tag_reward: Real = 0.01
    catch_reward: Real = 5.0
    company_reward: Real = 0.0
    """Ours, for training: each pursuer in a catch also gets this for every pursuer that catches in that step."""
    urgency_reward: Real = -0.1
    shared_reward: bool = True

    @property
    def scores(self) -> list[str]:
        return ["return", "length", "caught"]

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if not self.surround and self.n_catch > self.n_pursuers:
            raise ValueError(f"env.n_catch={self.n_catch} is more than env.n_pursuers={self.n_pursuers}")
        if (key := first_of(set(self.metrics) - {"caught"})) is not None:
            raise ValueError(f"env.metrics: pursuit has no {key}. Valid: caught")
        return self


class OutsideTeamEnv(OutsideEnv):
    offers = TEAM


class PettingZooEnv(OutsideTeamEnv):
    """`id` is a registered id (sisl/pursuit-v6), a module with `parallel_env` or `env`, or `module:function`."""

    time_limit_key, is_gymnasium = "kwargs.max_cycles", False
    kind: Literal["pettingzoo"] = "pettingzoo"


class GymTeamEnv(OutsideTeamEnv):
    """A Gymnasium env whose spaces are Tuples, and whose reward is a sequence, with an entry for each agent."""

    time_limit_key, usual_agent = "kwargs.max_episode_steps", "mappo"
    kind: Literal["gym_team"] = "gym_team"
