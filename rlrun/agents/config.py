"""The keys that every algorithm for one agent has. Importing this loads no PyTorch."""

import functools
import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from rlrun.config.groups import ONE_AGENT, AgentConfig
from rlrun.config.schema import Count, Fraction, Natural, Positive, built_in_or_importable
from rlrun.experience.config import ExploringConfig
from rlrun.experience.returns import LEAST_HORIZON
from rlrun.networks.config import CELLS, MEMORY_KEYS, MemoryConfig, NetworkConfig

NStep = Annotated[Count, Field(le=1000)]
Optimizer = Literal["adam", "muon"]
_BUILT_IN_TERMS = {f"rlrun.terms.{name}" for name in ("activity", "weights", "jacobian", "follow")}
_SLOWING_STEPS, _LONGEST_INTERVAL = 5000, 16


def _term(node: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(node.get("_target_"), str):
        raise ValueError("it should be {_target_: module.function, KEY: VALUE}")
    return node


@functools.cache
def _with_any_keys(schema: type["AlgorithmConfig"]) -> type["AlgorithmConfig"]:
    return create_model(schema.__name__, __base__=schema, __cls_kwargs__={"extra": "allow"})


class AlgorithmConfig(NetworkConfig, AgentConfig):
    needs = ONE_AGENT
    naming_key = "algorithm"
    network_keys: ClassVar[tuple[str, ...]] = (
        *("features", "features_kwargs", "layers", "normalize_observations", "normalize_rewards"),
        *MEMORY_KEYS,
    )
    search_space: ClassVar = {"lr": "tag(log,interval(1e-4,5e-3))", "gamma": "0.98,0.99,0.995"}
    built_in: ClassVar[str] = ""
    """The class that learns, unless `algorithm` names another."""
    usual_copies: ClassVar[int] = 1
    """What env.copies=null stands for."""
    algorithm: Annotated[str, built_in_or_importable([])] | None = None
    """module:Class, for a subclass of rlrun.Algorithm. Its class attributes are further keys."""
    terms: dict[str, Annotated[dict[str, Any], AfterValidator(_term)] | None] = Field(default={})
    """Further terms in the actor's loss, by name: {_target_: module.function, KEY: VALUE}. null leaves one out."""
    gamma: Fraction | None = 0.99
    """The discount. null is 1 − 1 / the longest episode so far: from 0.9 to 0.99, or once an episode has terminated,
    from 0.99 to 0.997. For discrete actions without memory it is 0.99."""
    optimizer: Optimizer = "adam"
    """muon takes orthogonalised steps for the hidden layers' matrices, and Adam's for the rest."""
    lr: Positive = 1e-3
    """The step size, for all but the features module and the cells."""
    lr_decay_updates: Natural = 30_000
    """After n updates the networks' step sizes are divided by 1 + n / this, up to 10; 0 keeps them constant."""
    max_grad_norm: Positive | None = 1.0
    """Clips the gradient of each objective, such as the actor's and the critics', on its own."""
    average: Fraction = 0.0
    """Evaluation and loading get a running average of the weights, over about this last share of the updates."""

    @classmethod
    def for_values(cls, values: Mapping[str, Any]) -> type[AgentConfig]:
        """A user's class checks its own keys when a run begins, so that reading a stored config imports nothing."""
        return _with_any_keys(cls) if values.get("algorithm") else cls

    @model_validator(mode="after")
    def _something_learns(self) -> Self:
        if not (self.algorithm or self.built_in):
            raise ValueError("this agent needs agent.algorithm=module:Class. For SAC, choose agent=sac")
        return self

    def gamma_for(self, discrete: bool) -> float | None:
        """None follows the episodes."""
        return 0.99 if self.gamma is None and discrete and not self.memory else self.gamma

    def for_goals(self) -> Self:
        """With what null stands for where replay uses hindsight."""
        return self

    @property
    def active_terms(self) -> dict[str, dict[str, Any]]:
        return {name: node for name, node in self.terms.items() if node}

    @property
    def user_code(self) -> list[str]:
        """The settings that name code of the user's."""
        targets = {name: node["_target_"] for name, node in self.active_terms.items()}
        named = [f"agent.terms.{name}={target}" for name, target in targets.items() if target not in _BUILT_IN_TERMS]
        if self.algorithm:
            named.append(f"agent.algorithm={self.algorithm}")
        if not self.has_built_in_features:
            named.append(f"agent.features={self.features}")
        if self.memory and self.memory.cell not in CELLS:
            named.append(f"agent.cell={self.memory.cell}")
        return named

    @property
    def may_draw_noise(self) -> bool:
        """From a global generator, which must then be seeded for each call."""
        return bool(self.user_code) or self.is_noisy

    @property
    def cell_units(self) -> int:
        return self.memory.hidden if self.memory else 0

    @property
    def acts_by_entry(self) -> bool:
        """As in `ActionCodec`."""
        return False

    def check_actions(self, discrete: bool) -> None:
        """Refuse what it cannot learn."""

    def idle_keys(self, continuous: bool, discrete: bool) -> list[str]:
        """Those that have no effect with actions that have such entries."""
        return []


class ReplayingConfig(ExploringConfig, AlgorithmConfig):
    buffer_kind = "transition_replay"
    update_every: Count | None = 2
    """Env steps between rounds of updates. null is 2, or 4 with memory, and 1 more each 5,000 steps, up to 16."""
    updates: Count = 1
    """Gradient steps in each round."""
    horizon_doubling: Natural | None = None
    """The horizon, 1 / (1 − discount), starts at the shortest episode's length or 10 steps, and doubles in this many
    updates until the discount is `gamma`. With 0, or with init_from, the discount is `gamma` from the start.
    null is 600 for SAC with continuous actions, and else 0."""

    @property
    def span(self) -> int:
        """The most env steps that a sampled transition covers."""
        return getattr(self, "n_step", 1)

    def usual_recency(self, discrete: bool) -> float:
        """What buffer.recency=null stands for."""
        return 1.0

    def usual_doubling(self, discrete: bool) -> int:
        return 0

    def most_gamma_after(self, updates: int, shortest_episode: float, discrete: bool) -> float:
        doubling = self.usual_doubling(discrete) if self.horizon_doubling is None else self.horizon_doubling
        return 1 - math.pow(0.5, updates / doubling) / max(shortest_episode, LEAST_HORIZON) if doubling else 1.0

    def rounds_by(self, step: int) -> int:
        """How many rounds of updates fall in the first so many steps."""
        if self.update_every:
            return step // self.update_every
        first = 4 if self.memory else 2
        slowing = min(step, (_LONGEST_INTERVAL - first) * _SLOWING_STEPS)
        rounds = _SLOWING_STEPS * math.log1p(slowing / (first * _SLOWING_STEPS))
        return int(rounds + (step - slowing) / _LONGEST_INTERVAL)


class OffPolicyConfig(MemoryConfig, ReplayingConfig):
    """For a user's algorithm that learns from replay."""

    kind: str = "off_policy"
    n_step: NStep = 1
    """A step's reward sums this many, and its discount is γⁿ."""

    @classmethod
    def buffer_for(cls, values: Mapping[str, Any]) -> str:
        return "lstm_replay" if values.get("cell") else "transition_replay"


class OnPolicyConfig(MemoryConfig, AlgorithmConfig):
    """For a user's algorithm that learns from its latest rollout."""

    buffer_kind = "solo_rollout"
    usual_copies = 64
    kind: str = "on_policy"
    gamma: Fraction = 0.99
    """The discount."""
    epochs: Count = 4
    """Passes over each rollout."""
    minibatches: Count | None = None
    """Updates in each pass. null is one for each 512 steps of the rollout."""

    def minibatches_for(self, steps: int) -> int:
        return self.minibatches or max(1, round(steps / 512))
