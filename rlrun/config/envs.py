"""The keys that envs from outside have in common."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, PlainValidator

from rlrun.config.groups import EnvConfig
from rlrun.config.schema import Count, Natural
from rlrun.core.errors import first_of

_OWN_COLUMNS = ("step", "return", "length")


def _wrapper(value: Any) -> Any:
    if isinstance(value, str) or (isinstance(value, dict) and isinstance(value.get("_target_"), str)):
        return value
    raise ValueError("it should be module.Class, or {_target_: module.Class, KEY: VALUE}")


def _metrics(keys: list[str]) -> list[str]:
    if (key := first_of(set(keys).intersection(_OWN_COLUMNS))) is not None:
        raise ValueError(f"{key} is one of rlrun's own columns. Give it another name in the env's info")
    return list(dict.fromkeys(keys))


class EpisodicEnv(EnvConfig):
    metrics: Annotated[list[str], AfterValidator(_metrics)] = Field(default=[])
    """Keys of `info`, whose last value in each episode is logged. Dots reach into nested dicts."""

    @property
    def scores(self) -> list[str]:
        """What an evaluation reports."""
        return ["return", "length", *self.metrics]


class OutsideEnv(EpisodicEnv):
    incidental_keys: ClassVar[tuple[str, ...]] = ("metrics", "isolate", "copies", "action_mask", "observed_mask")
    is_gymnasium: ClassVar[bool] = True
    id: str
    kwargs: dict[str, Any] = Field(default={})
    wrappers: list[Annotated[Any, PlainValidator(_wrapper)]] = Field(default=[])
    """Applied in order. Each is `module.Class`, or `{_target_: module.Class, KEY: VALUE}`."""
    isolate: bool = False
    """Give each copy, evaluation's too, a process of its own."""
    action_mask: bool = False
    """Take legal actions from `info["action_mask"]` or `action_masks()`."""
    observed_mask: bool = True
    """Obey an observation's own `action_mask` entry. False, as in format 1, takes it for just another input."""


class GymEnv(OutsideEnv):
    """`id` is a registered id, `module:Name-v0`, which imports the module first, or `module:callable`."""

    family = "sac"
    time_limit_key = "kwargs.max_episode_steps"
    kind: Literal["gym"] = "gym"
    observe: Annotated[list[Natural], Field(min_length=1)] | None = None
    """Keep only these entries of a vector observation."""
    copies: Annotated[Count, Field(le=1024)] = 1
    """Copies that collect experience, in turn. `steps` counts the steps of all."""
