"""The keys of DQN, beside those that every algorithm has."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from rlrun.agents.config import AlgorithmConfig, NStep, OffPolicyConfig, Optimizer
from rlrun.config.schema import Count, Fraction, Natural, Positive
from rlrun.core.errors import MisfitError


class DqnConfig(OffPolicyConfig):
    built_in = "rlrun.agents.dqn.algorithm:Dqn"
    usual_copies = 16
    network_keys: ClassVar[tuple[str, ...]] = (*AlgorithmConfig.network_keys, "layer_norm", "dueling", "atoms")
    search_space: ClassVar = {
        "lr": "tag(log,interval(5e-4,8e-3))",
        "n_step": "1,3,5",
        "tau": "tag(log,interval(0.01,0.16))",
        "epsilon_steps": "tag(log,int(interval(4000,40000)))",
    }
    kind: str = "dqn"
    update_every: Count | None = 16
    n_step: NStep = 3
    average: Fraction = 0.05
    optimizer: Optimizer = "muon"
    lr: Positive = 2e-3
    lr_decay_updates: Natural = 10_000
    double: bool = True
    """The network that learns chooses the next action, and the target network values it."""
    dueling: bool = True
    """Learn a state's value and each action's advantage apart."""
    atoms: Count = 51
    """Learn a distribution of returns over this many values; 1 learns the mean."""
    huber: Positive | None = None
    """With one atom: errors beyond this count by their size, and not by its square."""
    layer_norm: bool = True
    """Normalise the hidden layers."""
    tau: Annotated[Fraction, Field(gt=0)] = 0.04
    """How far the target network moves towards the one that learns."""
    target_every: Count = 1
    """Updates between those moves."""
    epsilon: Fraction = 0.02
    """The share of training's actions that are random, in the end."""
    epsilon_steps: Natural = 20_000
    """Steps over which that share falls from 1."""

    @model_validator(mode="after")
    def _huber_has_one_atom(self) -> Self:
        if self.huber and self.atoms > 1:
            raise ValueError("agent.huber needs agent.atoms=1")
        return self

    def check_actions(self, discrete: bool) -> None:
        if not discrete:
            raise MisfitError(
                "DQN needs discrete actions, and this env's are continuous. Choose agent=ppo or agent=sac, or add "
                "'env.wrappers=[{_target_:gymnasium.wrappers.DiscretizeAction,bins:5}]'."
            )
