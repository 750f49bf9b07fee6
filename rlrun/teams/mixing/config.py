"""The keys of VDN and QMIX, beside those that every team has."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rlrun.config.schema import Count, Fraction, Natural, NonNegative, Positive
from rlrun.teams.config import TeamAgent, TeamBuffer


class MixingAgent(TeamAgent):
    buffer_kind = "episode_replay"
    network_keys = (*TeamAgent.network_keys, "mixer_size", "layer_norm", "gap_share")
    search_space: ClassVar = {
        "lr": "tag(log,interval(3e-4,3e-3))",
        "lmbda": "interval(0.6,0.9)",
        "tau": "tag(log,interval(0.005,0.04))",
    }
    kind: Literal["team_values"] = "team_values"
    mixer: Literal["vdn", "qmix"] = "qmix"
    """The team's value is the sum of its agents', or a rising function of them that the env's state chooses."""
    mixer_size: Count = 32
    """qmix: hidden units between the agents' values and the team's. The network that reads the state has twice that."""
    control: Literal["shared", "concurrent"] = "shared"
    agent_id: bool | None = None
    normalize_observations: bool | None = None
    layers: list[Count] = Field(default=[128, 128])
    gamma: Fraction = 0.95
    lmbda: Fraction = 0.7
    """Of the λ-returns; 0 gives one-step targets."""
    gap_share: Annotated[Fraction, Field(lt=1)] = 0.7
    """Advantage learning: a target is lowered by this share of its actions' gap to the best. 0 is plain Q-learning."""
    lr: Positive = 2e-3
    weight_decay: NonNegative = 0.2
    """Each update takes this times `lr` off every weight, as a share (Loshchilov and Hutter 2019)."""
    anneal_steps: Natural | None = None
    final_lr_share: Fraction = 0.1
    max_grad_norm: Positive = 1.0
    tau: Annotated[Fraction, Field(gt=0)] = 0.02
    """How far the target networks move towards the learned ones at each update."""
    update_every: Count = 64
    """Env steps for each update."""
    warmup_steps: Natural = 1000
    """Steps before the first update."""
    exploration: Literal["softmax", "epsilon_greedy"] = "softmax"
    """softmax leaves the best action for those that are nearly as good, and keeps some copies of the env bolder."""
    epsilon: Fraction = 0.05
    """How much an agent explores in training, once that has fallen from 1."""
    explore_steps: Natural = 500_000
    """How long the fall takes. Half of it comes in the first fifth."""
    layer_norm: bool = True
    """Scale each hidden layer to a root mean square of 1, which keeps the values from running away."""

    @model_validator(mode="after")
    def _mixer_has_a_size(self) -> Self:
        if self.mixer == "vdn" and self.mixer_size != MixingAgent.model_fields["mixer_size"].default:
            raise ValueError("agent.mixer_size is for qmix: vdn only adds up")
        return self

    @property
    def judge(self) -> str:
        return self.mixer

    @property
    def normalizes_layers(self) -> bool:
        return self.layer_norm

    def epsilon_at(self, step: int) -> float:
        left = max(0.0, 1 - step / self.explore_steps) if self.explore_steps else 0.0
        return self.epsilon + (1 - self.epsilon) * left**3


class EpisodeReplay(TeamBuffer):
    kind: Literal["episode_replay"] = "episode_replay"
    capacity: Annotated[Count, Field(ge=2)] = 200_000
    """In steps. Each episode's last observation takes one more."""
    batch_size: Count = 32
    """Sequences in a batch."""
    window: Annotated[Count, Field(le=1024)] | None = None
    """Steps in a sequence, and so how far a return or a cell's gradient reaches. null is 16, or 32 with a cell."""

    def window_for(self, agent: TeamAgent) -> int:
        return self.window or (32 if agent.has_memory else 16)
