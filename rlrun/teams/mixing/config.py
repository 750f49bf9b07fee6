"""The keys of VDN and QMIX, beside those that every team has."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rlrun.config.schema import Count, Fraction, Natural, Positive
from rlrun.teams.config import TeamAgent, TeamBuffer


class MixingAgent(TeamAgent):
    buffer_kind = "episode_replay"
    network_keys = (*TeamAgent.network_keys, "mixer_size", "layer_norm")
    search_space: ClassVar = {
        "lr": "tag(log,interval(1e-4,2e-3))",
        "lmbda": "interval(0.6,0.95)",
        "tau": "tag(log,interval(0.005,0.08))",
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
    gamma: Fraction = 0.97
    lmbda: Fraction = 0.85
    """Of the λ-returns; 0 gives one-step targets."""
    lr: Positive = 5e-4
    anneal_steps: Natural | None = None
    final_lr_share: Fraction = 0.1
    max_grad_norm: Positive = 1.0
    tau: Annotated[Fraction, Field(gt=0)] = 0.02
    """How far the target networks move towards the learned ones at each update."""
    update_every: Count = 32
    """Env steps for each update."""
    warmup_steps: Natural = 1000
    """Steps before the first update."""
    epsilon: Fraction = 0.1
    """The chance that an agent acts at random in training, once that has fallen from 1."""
    explore_steps: Natural = 150_000
    """How long the fall takes."""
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
        return self.epsilon + (1 - self.epsilon) * left


class EpisodeReplay(TeamBuffer):
    kind: Literal["episode_replay"] = "episode_replay"
    envs: Count = 32
    capacity: Annotated[Count, Field(ge=2)] = 200_000
    """In steps. Each episode's last observation takes one more."""
    batch_size: Count = 32
    """Sequences in a batch."""
    window: Annotated[Count, Field(le=1024)] | None = None
    """Steps in a sequence, and so how far a return or a cell's gradient reaches. null is 16, or 32 with a cell."""
    rare_share: Fraction = 0.125
    """Where rewards are rare, this share of a batch leads up to one. 0 samples evenly."""

    def window_for(self, agent: TeamAgent) -> int:
        return self.window or (32 if agent.has_memory else 16)
