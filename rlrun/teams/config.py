"""Schemas of the multi-agent family."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from rlrun.config.envs import EpisodicEnv, OutsideEnv
from rlrun.config.groups import TEAM, AgentConfig, BufferConfig
from rlrun.config.schema import (
    Count,
    FilePath,
    Fraction,
    Natural,
    NonNegative,
    Positive,
    Real,
    built_in_or_importable,
)
from rlrun.core.errors import first_of

_Side = Annotated[Count, Field(ge=2, le=1024)]
# Observations count the agents on a cell in one byte.
_Crowd = Annotated[Count, Field(le=255)]
FEATURES = ("auto", "flat", "cnn")


def _groups(value: Any) -> Any:
    if value is None or value == "auto":
        return value
    if not (value and isinstance(value, dict) and all(isinstance(one, list) and one for one in value.values())):
        raise ValueError("it should be auto, null, or {NAME: [AGENTS]} with an agent or more in each group")
    return value


class TeamAgent(AgentConfig):
    needs = TEAM
    buffer_kind = "rollout"
    network_keys = (
        *("groups", "control", "agent_id", "normalize_observations", "features", "features_kwargs"),
        *("layers", "activation", "cell", "hidden"),
        *("critic", "critic_state", "baseline_layers", "baseline_activation", "baseline_cell"),
    )
    search_space: ClassVar = {
        "lr": "tag(log,interval(3e-4,5e-3))",
        "lmbda": "interval(0.8,0.98)",
        "entropy": "tag(log,interval(1e-3,3e-2))",
    }
    kind: Literal["team"] = "team"
    groups: Annotated[Any, PlainValidator(_groups)] = "auto"
    """Each group has its own networks and rewards. auto goes by the name before a trailing _N; null is one group;
    {NAME: [AGENTS]} lists them."""
    control: Literal["central", "shared", "concurrent"] = "shared"
    """In a group: one network for the joint observation, one used by every agent, or one each."""
    critic: Literal["local", "central"] = "local"
    """A central baseline also reads the env's state(), or else everyone's observations. The policy never does."""
    critic_state: bool = True
    """If false, a central baseline reads everyone's observations even where the env has a state()."""
    algorithm: Literal["trpo", "ppo"] = "ppo"
    features: Annotated[str, built_in_or_importable(list(FEATURES))] = "auto"
    """What reads an observation: flat, cnn, or module:callable, which gives a Keras layer.
    auto is cnn if there is a picture of over 256 numbers, and else flat."""
    features_kwargs: dict[str, Any] = Field(default={})
    layers: list[Count] = Field(default=[128, 64])
    activation: Literal["relu", "tanh"] = "relu"
    cell: Literal["gru", "lstm"] | None = None
    """A memory after the layers. Each agent has its own state, which starts each of its episodes at zero."""
    hidden: Count = 64
    """Units in a cell."""
    initial_std: Positive = 0.5
    """Box actions: the Gaussian's first standard deviation, where the action's bounds are ±1."""
    baseline_layers: list[Count] | None = None
    """The baseline's own hidden layers; null is the policy's sizes. Under PPO, a local baseline for which no
    `baseline_` key is set is one more output of the policy's network."""
    baseline_activation: Literal["relu", "tanh"] | None = None
    """null is the policy's."""
    baseline_cell: Literal["same", "gru", "lstm"] | None = "same"
    baseline_lr: Positive | None = None
    """null is `lr`."""
    agent_id: bool | None = False
    """Shared control: tell the network which agent it is. null does so whenever control is shared."""
    normalize_observations: bool | None = False
    """By their running mean and variance. null is true, but false for a user's features."""
    gamma: Fraction | None = 0.97
    """null follows each group's kind of actions, as it does for `lmbda`, `lr`, `entropy` and `epochs`."""
    lmbda: Fraction | None = 0.9
    """The λ of generalised advantage estimation."""
    team_reward: Fraction = 0.5
    """The share of the team's mean reward in what each agent learns from; the rest is its own."""
    lr: Positive | None = 2e-3
    """Adam's step size: for everything under PPO, for the baseline under TRPO."""
    entropy: NonNegative | None = 0.005
    """The weight of the entropy bonus."""
    anneal_steps: Natural | None = 0
    """`lr` falls linearly over this many steps to `final_lr_share` of itself; 0 keeps it constant.
    null is the whole run, and gives each extension of it a fall of its own."""
    final_lr_share: Fraction = 0.02
    epochs: Count | None = 1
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
    def _keys_take_effect(self) -> Self:
        if self.agent_id and self.control != "shared":
            raise ValueError(f"agent.agent_id=true is for agent.control=shared, not {self.control}")
        if not self.critic_state and self.critic != "central":
            raise ValueError("agent.critic_state=false is for agent.critic=central")
        if self.hidden != type(self).model_fields["hidden"].default and not self.has_memory:
            raise ValueError("agent.hidden is the size of a cell. Add agent.cell=gru, or set agent.layers")
        return self

    @property
    def has_memory(self) -> bool:
        return bool(self.cell) or self.baseline_cell not in (None, "same")

    @property
    def reads_state(self) -> bool:
        return self.critic == "central" and self.critic_state

    @property
    def user_code(self) -> list[str]:
        return [] if self.features in FEATURES else [f"agent.features={self.features}"]

    @property
    def normalizes(self) -> bool:
        return not self.user_code if self.normalize_observations is None else self.normalize_observations

    @property
    def tells_id(self) -> bool:
        return self.control == "shared" and self.agent_id is not False

    @property
    def shares_trunk(self) -> bool:
        apart = (self.baseline_layers, self.baseline_activation, self.baseline_lr, self.baseline_cell)
        return (self.algorithm, self.critic, *apart) == ("ppo", "local", None, None, None, "same")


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
    """`id` is a registered id (sisl/pursuit-v6), a module with `parallel_env`, or `module:function`."""

    time_limit_key, is_gymnasium = "kwargs.max_cycles", False
    kind: Literal["pettingzoo"] = "pettingzoo"


class GymTeamEnv(OutsideTeamEnv):
    """A Gymnasium env whose spaces are Tuples, and whose reward is a sequence, with an entry for each agent."""

    time_limit_key, usual_agent = "kwargs.max_episode_steps", "mappo"
    kind: Literal["gym_team"] = "gym_team"


class Rollout(BufferConfig):
    kind: Literal["rollout"] = "rollout"
    envs: Count = 64
    """Copies of the env that step together."""
    length: Count = 32
    """Steps of each copy between updates."""
    window: Count | None = None
    """With a cell: the steps in each sequence, and so how far back a gradient reaches. null is `length`, up to 64."""

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if (self.window or 0) > self.length:
            raise ValueError(f"buffer.window={self.window} is more than buffer.length={self.length}")
        return self
