"""The keys that every team has, and those of PPO and TRPO."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from rlrun.config.groups import TEAM, AgentConfig, BufferConfig
from rlrun.config.schema import Count, Fraction, Natural, NonNegative, Player, Positive, built_in_or_importable

FEATURES = ("auto", "flat", "cnn")


def _partition(value: Any) -> Any:
    if value is None or value == "auto":
        return value
    if not (value and isinstance(value, dict) and all(isinstance(one, list) and one for one in value.values())):
        raise ValueError("it should be auto, null, or {NAME: [AGENTS]} with an agent or more under each name")
    return value


Partition = Annotated[Any, PlainValidator(_partition)]


class TeamAgent(AgentConfig):
    needs = TEAM
    task_keys = ("fixed",)
    network_keys: ClassVar[tuple[str, ...]] = (
        *("groups", "control", "agent_id", "normalize_observations", "features", "features_kwargs"),
        *("layers", "activation", "cell", "hidden", "critic_state"),
    )
    groups: Partition = "auto"
    """Each group has its own networks and rewards. auto goes by the name before a trailing _N, or for vdn and qmix
    by side; null is one group; {NAME: [AGENTS]} lists them."""
    sides: Partition = "auto"
    """Who plays against whom. auto finds rivals by their rewards in random play; null has none;
    {NAME: [AGENTS]} lists the sides."""
    fixed: dict[str, Player] = Field(default={})
    """Groups, sides or agents that do not learn, and who plays each: random, a run, or module:function."""
    past_share: Fraction = 0.25
    """Between rivals: the share of training's episodes in which one side meets earlier versions of the others."""
    control: Literal["central", "shared", "concurrent"] = "shared"
    """In a group: one network for the joint observation, one used by every agent, or one each."""
    agent_id: bool | None = False
    """Shared control: tell the network which agent it is. null does so whenever control is shared."""
    critic_state: bool = True
    """If false, a central baseline or a mixer reads everyone's observations even where the env has a state()."""
    normalize_observations: bool | None = False
    """By their running mean and variance. null is true, but false for a user's features."""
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
    anneal_steps: Natural | None = 0
    """`lr` falls linearly over this many steps to `final_lr_share` of itself; 0 keeps it constant.
    null is the whole run, and gives each extension of it a fall of its own."""
    final_lr_share: Fraction = 0.02
    max_grad_norm: Positive = 0.5
    shards: Annotated[Count, Field(le=64)] = 2
    """Each batch is cut in this many parts, which run on threads. Results depend on it, not on `threads`."""

    @model_validator(mode="after")
    def _keys_take_effect(self) -> Self:
        if self.agent_id and self.control != "shared":
            raise ValueError(f"agent.agent_id=true is for agent.control=shared, not {self.control}")
        if not self.critic_state and not self.reads_everyone:
            raise ValueError("agent.critic_state=false is for agent.critic=central, and for qmix")
        if self.hidden != type(self).model_fields["hidden"].default and not self.has_memory:
            raise ValueError("agent.hidden is the size of a cell. Add agent.cell=gru, or set agent.layers")
        return self

    @property
    def judge(self) -> str:
        """What training adds to the policy: a local or a central baseline, or the vdn or the qmix mixer."""
        raise NotImplementedError

    @property
    def mixes_values(self) -> bool:
        return self.judge in ("vdn", "qmix")

    @property
    def reads_everyone(self) -> bool:
        return self.judge in ("central", "qmix")

    @property
    def reads_state(self) -> bool:
        return self.reads_everyone and self.critic_state

    @property
    def has_memory(self) -> bool:
        return bool(self.cell)

    @property
    def user_code(self) -> list[str]:
        return [] if self.features in FEATURES else [f"agent.features={self.features}"]

    @property
    def normalizes(self) -> bool:
        return not self.user_code if self.normalize_observations is None else self.normalize_observations

    @property
    def normalizes_layers(self) -> bool:
        return False

    @property
    def tells_id(self) -> bool:
        return self.control == "shared" and self.agent_id is not False

    @property
    def is_anonymous(self) -> bool:
        """Any agent can use the policy."""
        return self.control == "shared" and not self.tells_id


class OnPolicyAgent(TeamAgent):
    buffer_kind = "rollout"
    network_keys = (*TeamAgent.network_keys, "critic", "baseline_layers", "baseline_activation", "baseline_cell")
    search_space: ClassVar = {
        "lr": "tag(log,interval(3e-4,5e-3))",
        "lmbda": "interval(0.8,0.98)",
        "entropy": "tag(log,interval(1e-3,3e-2))",
    }
    kind: Literal["team"] = "team"
    algorithm: Literal["trpo", "ppo"] = "ppo"
    critic: Literal["local", "central"] = "local"
    """A central baseline also reads the env's state(), or else everyone's observations. The policy never does."""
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
    gamma: Fraction | None = 0.97
    """null follows each group's kind of actions, as it does for `lmbda`, `lr`, `entropy` and `epochs`."""
    lmbda: Fraction | None = 0.9
    """The λ of generalised advantage estimation."""
    team_reward: Fraction = 0.5
    """The share of the side's mean reward in what each agent learns from; the rest is its own."""
    lr: Positive | None = 2e-3
    """Adam's step size: for everything under PPO, for the baseline under TRPO."""
    entropy: NonNegative | None = 0.005
    """The weight of the entropy bonus."""
    anneal_entropy: bool = False
    """That weight falls as `lr` does, so that the last policy is sharp."""
    epochs: Count | None = 1
    minibatches: Count = 8
    clip: Positive = 0.2
    """PPO: how far a probability ratio may move from 1."""
    value_weight: Positive = 0.5
    max_kl: Positive = 0.01
    """TRPO: the limit on the joint policy's mean KL divergence in one update."""
    cg_iterations: Count = 10
    cg_damping: NonNegative = 0.1
    curvature_share: Annotated[Fraction, Field(gt=0)] = 0.25
    """TRPO: the share of the rollout on which the KL's curvature is measured."""
    backtracks: Count = 10

    @property
    def judge(self) -> str:
        return self.critic

    @property
    def has_memory(self) -> bool:
        return bool(self.cell) or self.baseline_cell not in (None, "same")

    @property
    def shares_trunk(self) -> bool:
        apart = (self.baseline_layers, self.baseline_activation, self.baseline_lr, self.baseline_cell)
        return (self.algorithm, self.critic, *apart) == ("ppo", "local", None, None, None, "same")


class TeamBuffer(BufferConfig):
    envs: Count = 64
    """Copies of the env that step together."""


class Rollout(TeamBuffer):
    kind: Literal["rollout"] = "rollout"
    length: Count = 32
    """Steps of each copy between updates."""
    window: Count | None = None
    """With a cell: the steps in each sequence, and so how far back a gradient reaches. null is `length`, up to 64."""

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if (self.window or 0) > self.length:
            raise ValueError(f"buffer.window={self.window} is more than buffer.length={self.length}")
        return self
