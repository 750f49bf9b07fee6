"""The keys of PPO, beside those that every algorithm has."""

from typing import ClassVar, Literal

from pydantic import Field

from rlrun.agents.config import AlgorithmConfig, OnPolicyConfig, Optimizer
from rlrun.config.schema import Count, Fraction, Natural, NonNegative, Positive
from rlrun.networks.config import ReadoutConfig


class PpoConfig(ReadoutConfig, OnPolicyConfig):
    built_in = "rlrun.agents.ppo.algorithm:Ppo"
    network_keys: ClassVar[tuple[str, ...]] = (
        *AlgorithmConfig.network_keys,
        *("layer_norm", "activation", "critic_reads_time", "by_entry", "mean_after_clip"),
    )
    search_space: ClassVar = {
        "lr": "tag(log,interval(7e-4,1e-2))",
        "gamma": "0.98,0.99,0.995",
        "lmbda": "interval(0.8,0.98)",
        "epochs": "2,4,8",
    }
    kind: str = "ppo"
    gamma: Fraction = 0.995
    layers: list[Count] = Field(default=[64, 64])
    optimizer: Optimizer = "muon"
    lr: Positive = 3e-3
    lr_decay_updates: Natural = 2000
    average: Fraction = 0.05
    epochs: Count = 2
    lmbda: Fraction = 0.9
    """λ of generalised advantage estimation."""
    clip: Positive = 0.2
    """An update gains nothing from changing an action's probability by more than this share."""
    value_weight: Positive = 0.5
    """Of the critic's squared error."""
    entropy_weight: NonNegative = 0.025
    """Of the entropy of an action's discrete entries."""
    spread_weight: NonNegative = 0.0
    """Of the entropy of its continuous entries."""
    initial_spread: Positive = 0.5
    """The first standard deviation of each continuous entry, on the scale −1 to 1. It is learned."""
    mean_after_clip: bool = True
    """Without noise, a continuous action is the mean of the clipped samples, and not the clipped mean."""
    by_entry: bool = True
    """Each discrete entry has a distribution of its own. If false, a MultiDiscrete has one over its combinations."""
    critic_reads_time: bool = True
    """The critic, but not the actor, is told the step's index in its episode."""
    center_by_time: bool = True
    """Steps with the same index in their episodes share a baseline, if the rollout has 16 or more of them."""
    wait_for_reward: bool = True
    """Advantages are zero until rewards have differed, or a paid step has terminated."""
    settle_below: Fraction = 0.25
    """Steps shrink, to a tenth, in proportion as the advantages' deviation falls below this share of its peak."""
    layer_norm: bool = True
    """Normalise the hidden layers. Without it, weights start out orthogonal."""
    activation: Literal["relu", "tanh"] = "relu"

    @property
    def acts_by_entry(self) -> bool:
        return self.by_entry

    def idle_keys(self, continuous: bool, discrete: bool) -> list[str]:
        idle = [] if continuous else ["spread_weight", "initial_spread"]
        # To switch off what these actions never have is no mistake.
        return idle + (["entropy_weight"] if self.entropy_weight and not discrete else [])
