"""Schemas of the multi-agent family."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rlrun.config.envs import EpisodicEnv, OutsideEnv
from rlrun.config.groups import AgentConfig, BufferConfig
from rlrun.config.schema import Count, FilePath, Fraction, Natural, NonNegative, Positive, Real, Schema

_Side = Annotated[Count, Field(ge=2, le=1024)]
# Observations count the agents on a cell in one byte.
_Crowd = Annotated[Count, Field(le=255)]


class TeamAgent(AgentConfig):
    family = "pursuit"
    buffer_kind = "rollout"
    kind: Literal["pursuit"] = "pursuit"
    control: Literal["central", "shared", "concurrent"] = "shared"
    """One network for the joint observation, one used by every agent, or one each."""
    algorithm: Literal["trpo", "ppo"] = "ppo"
    layers: list[Count] = Field(default=[128, 64])
    activation: Literal["relu", "tanh"] = "relu"
    baseline_layers: list[Count] | None = None
    """The baseline's own hidden layers. If null, PPO shares the policy's and TRPO copies their sizes."""
    agent_id: bool = False
    """Shared control: tell the network which agent it is."""
    normalize_observations: bool = False
    gamma: Fraction = 0.97
    lmbda: Fraction = 0.9
    """The λ of generalised advantage estimation."""
    team_reward: Fraction = 0.5
    """The share of the team's mean reward in what each agent learns from; the rest is its own."""
    lr: Positive = 2e-3
    """Adam's step size: for everything under PPO, for the baseline under TRPO."""
    entropy: NonNegative = 0.005
    """The weight of the entropy bonus."""
    anneal_steps: Natural = 0
    """`lr` falls linearly over this many steps to `final_lr_share` of itself; 0 keeps it constant."""
    final_lr_share: Fraction = 0.02
    epochs: Count = 1
    minibatches: Count = 8
    clip: Positive = 0.2
    """PPO: how far a probability ratio may move from 1."""
    value_weight: Positive = 0.5
    max_grad_norm: Positive = 0.5
    max_kl: Positive = 0.01
    """TRPO: the limit on the joint policy's mean KL divergence in one update."""
    cg_iterations: Count = 10
    cg_damping: NonNegative = 0.1
    curvature_share: Annotated[Fraction, Field(gt=0)] = 0.25
    """TRPO: the share of the rollout on which the KL's curvature is measured."""
    backtracks: Count = 10
    shards: Annotated[Count, Field(le=64)] = 2
    """Each batch is cut in this many parts, which run on threads. Results depend on it, not on `threads`."""

    @model_validator(mode="after")
    def _id_needs_sharing(self) -> Self:
        if self.agent_id and self.control != "shared":
            raise ValueError(f"agent.agent_id=true is for agent.control=shared, not {self.control}")
        return self


class Stage(Schema):
    """From the first update after `step`, training episodes start again with `options`."""

    step: Natural
    options: dict[str, Any]


class PursuitEnv(EpisodicEnv):
    """The names and defaults are those of PettingZoo's pursuit v6."""

    family = "pursuit"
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
    curriculum: list[Stage] = Field(default=[])
    """Options that hold in training only, each stage until the next."""

    @property
    def scores(self) -> list[str]:
        return ["return", "length", "caught"]

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if not self.surround and self.n_catch > self.n_pursuers:
            raise ValueError(f"env.n_catch={self.n_catch} is more than env.n_pursuers={self.n_pursuers}")
        for key in set(self.metrics) - {"caught"}:
            raise ValueError(f"env.metrics: pursuit has no {key}. Valid: caught")
        steps = [stage.step for stage in self.curriculum]
        if steps != sorted(set(steps)):
            raise ValueError(f"the steps of env.curriculum should rise, not go {steps}")
        return self


class PettingZooEnv(OutsideEnv):
    """`id` is a registered id (sisl/pursuit-v6), a module with `parallel_env`, or `module:function`."""

    family = "pursuit"
    time_limit_key = "kwargs.max_cycles"
    kind: Literal["pettingzoo"] = "pettingzoo"


class Rollout(BufferConfig):
    kind: Literal["rollout"] = "rollout"
    envs: Count = 64
    """Copies of the env that step together."""
    length: Count = 32
    """Steps of each copy between updates."""
