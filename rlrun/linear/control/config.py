"""The keys of linear control."""

from enum import IntEnum
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from rlrun.config.groups import CONTROL, AgentConfig, EnvConfig
from rlrun.config.schema import Count, Fraction, Natural, Real
from rlrun.linear.config import WithParameters

Range = tuple[Real, Real]


class Target(IntEnum):
    """Whose value the next state has, and what becomes of the trace."""

    SAMPLED = 0
    """That of the action that is taken next."""
    EXPECTED = 1
    """The mean under the ε-greedy policy."""
    GREEDY = 2
    """The greatest. Any other action cuts the trace."""
    GREEDY_WEIGHTED = 3
    """The same, and a greedy action weights the trace by its importance ratio."""


class ControlAgent(AgentConfig, WithParameters):
    """Its other keys are the rule's parameters, such as `alpha` and `lmbda`."""

    needs = CONTROL
    usual_objective = "auc"
    naming_key, derived_keys = "rule", ("digest",)
    network_keys = ("tilings", "tiles", "ranges")
    search_space: ClassVar = {
        "alpha": "tag(log,interval(0.03,1.0))",
        "lmbda": "interval(0.0,0.95)",
        "eta": "tag(log,interval(0.01,1.0))",
    }
    target: ClassVar[Target] = Target.SAMPLED
    rule: str = "td"
    """The prediction rule: a built-in one, or module:function for a function under `@rlrun.rule`."""
    digest: str | None = None
    """Of a user's rule, filled in."""
    gamma: Fraction | None = None
    """null is 1 for the compiled envs, a table's own discount, and else 0.99."""
    epsilon: Fraction = 0.1
    """The chance of a random action."""
    initial_value: Real = 0.0
    """Of every weight."""
    trace: Literal["accumulating", "replacing", "clearing"] = "accumulating"
    """replacing empties the trace `z` at the features that come on; clearing does so for all the state's actions."""
    tilings: Annotated[Count, Field(le=256)] = 8
    tiles: Annotated[Count, Field(le=1024)] | None = None
    """Across each range, in each tiling. null is 8, or fewer where the observation has four entries or more."""
    ranges: list[Range | None] | dict[Natural, Range] | None = None
    """The least and the most that the tiles span, for each entry of a Box or by its number. null is the space's."""
    give_up_after: Count = 100_000
    """A setting is `endless` once one of its episodes has taken this many steps."""
    keep_weights: bool = False
    """Also keep the weights after each episode, averaged over repetitions, and draw them."""


class ExpectedSarsa(ControlAgent):
    target = Target.EXPECTED


class QLearning(ControlAgent):
    target = Target.GREEDY


class GreedyGq(ControlAgent):
    target = Target.GREEDY_WEIGHTED
    rule: str = "gtd"


class TrueOnlineSarsa(ControlAgent):
    rule: str = "true_online_td"


AGENTS = {
    "sarsa": ControlAgent,
    "expected_sarsa": ExpectedSarsa,
    "q_learning": QLearning,
    "greedy_gq": GreedyGq,
    "true_online_sarsa": TrueOnlineSarsa,
}
BUILT_IN_DEFAULTS = {"alpha": 0.25, "eta": 0.1}
"""In place of those that suit prediction."""


def settings_of(agent: dict[str, Any]) -> list[str]:
    """The keys whose values one kernel can take."""
    return [name for name in agent if name not in ControlAgent.model_fields] + ["epsilon", "gamma", "initial_value"]


class CompiledEnv(EnvConfig):
    offers = CONTROL
    time_limit_key = "max_episode_steps"
    max_episode_steps: Count | None = None
    """A time limit. Gymnasium has 200 for Mountain Car and 500 for Acrobot."""


GYMNASIUM_IDS = {"cliff": "CliffWalking", "mountain_car": "MountainCar", "acrobot": "Acrobot"}
