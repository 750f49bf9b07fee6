"""The keys that envs from outside have in common."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_serializer, model_validator

from rlrun.config.groups import ONE_AGENT, EnvConfig
from rlrun.config.schema import Count, Natural, Real, Schema
from rlrun.config.tree import flatten, merged
from rlrun.core.errors import first_of

_OWN_COLUMNS = ("step", "return", "length")
SKIP = "skip"
LITERAL = "as in format 2"
"""Migration writes this key into an env's config. No override can spell it."""
MAX_SEPARATE_COPIES = 1024
MAX_EPISODE_STEPS = 100_000
"""An evaluation gives up on an episode after this, so that an endless env cannot hang a run."""


def _wrapper(value: Any) -> Any:
    if isinstance(value, str) or (isinstance(value, dict) and isinstance(value.get("_target_"), str)):
        return value
    raise ValueError("it should be module.Class, or {_target_: module.Class, KEY: VALUE}")


def _metrics(keys: list[str]) -> list[str]:
    if (key := first_of(set(keys).intersection(_OWN_COLUMNS))) is not None:
        raise ValueError(f"{key} is one of rlrun's own columns. Give it another name in the env's info")
    return list(dict.fromkeys(keys))


def _meaning(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _meaning(inner) for key, inner in value.items()}
    if value in (None, SKIP) or (isinstance(value, int | float) and math.isfinite(value)):
        return value
    raise ValueError(f"it should be a number, {SKIP}, or one of those for each metric, as in {{is_success: 0}}")


class Stage(Schema):
    """Training's episodes start again with `options`, once the stage before has reached `step` or `score`."""

    step: Natural | None = None
    score: Real | None = None
    """Of `eval.metric`, as a mean over that stage's latest training episodes."""
    options: dict[str, Any] = Field(default={})
    """Laid over `env.kwargs`, or over pursuit's own keys."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if (self.step is None) == (self.score is None):
            raise ValueError("a stage needs either step or score")
        return self


def _in_order(stages: list[Stage]) -> list[Stage]:
    steps = [stage.step for stage in stages if stage.step is not None]
    if steps != sorted(set(steps)) or any(stage.step == 0 for stage in stages[1:]):
        raise ValueError("its steps should rise from each stage to the next")
    return stages


class EpisodicEnv(EnvConfig):
    training_keys: ClassVar[tuple[str, ...]] = ("curriculum",)
    metrics: Annotated[list[str], AfterValidator(_metrics)] = Field(default=[])
    """Keys of `info`, whose last value in each episode is logged. Dots reach into nested dicts."""
    missing_metrics: Annotated[Any, PlainValidator(_meaning)] = None
    """What a metric is in an episode that never mentions it: a number, or skip to leave such episodes out.
    One answer for all metrics, or a mapping by metric. null refuses a metric that only some episodes mention."""
    curriculum: Annotated[list[Stage], Field(max_length=1000), AfterValidator(_in_order)] = Field(default=[])
    """For training alone. Until the first stage begins, the env is as configured."""

    @model_validator(mode="after")
    def _meanings_have_metrics(self) -> Self:
        named = flatten(self.missing_metrics) if isinstance(self.missing_metrics, dict) else {}
        if (key := first_of(set(named).difference(self.metrics))) is not None:
            raise ValueError(f"env.missing_metrics names {key}, which is not in env.metrics")
        return self

    @property
    def meanings(self) -> dict[str, Any]:
        """`missing_metrics`, for each metric that it covers."""
        if isinstance(self.missing_metrics, dict):
            given = flatten(self.missing_metrics)
        else:
            given = dict.fromkeys(self.metrics, self.missing_metrics)
        return {key: meaning for key, meaning in given.items() if meaning is not None}

    @property
    def scores(self) -> list[str]:
        """What an evaluation reports."""
        return ["return", "length", *self.metrics]

    @property
    def awaited_keys(self) -> list[str]:
        """Those of `info` that must appear sooner or later."""
        return [key for key in [*self.metrics, *getattr(self, "record", [])] if key not in self.meanings]

    def endless(self, steps: int) -> str:
        limit = f"env.{self.time_limit_key}=N"
        return (
            f"An episode had not ended after {steps:,} steps. "
            f"Give the env a time limit, as in {limit}, or only its evaluation, as in eval.{limit}."
        )


class MayBeLiteral(EnvConfig):
    literal: bool = Field(default=False, alias=LITERAL)  # type: ignore[literal-required]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {key: value for key, value in super().defaults().items() if key != LITERAL}

    @model_serializer(mode="wrap")
    def _dump(self, dump: Any) -> Any:
        return {key: value for key, value in dump(self).items() if key != LITERAL or value}


class OutsideEnv(EpisodicEnv, MayBeLiteral):
    """A `literal` one reads float32, takes huge action bounds at their word, and keeps normalising wrappers."""

    incidental_keys: ClassVar[tuple[str, ...]] = (
        "metrics",
        "missing_metrics",
        "record",
        "isolate",
        "copies",
        "batched",
        "action_mask",
        "observed_mask",
        LITERAL,
    )
    is_gymnasium: ClassVar[bool] = True
    id: str
    kwargs: dict[str, Any] = Field(default={})
    wrappers: list[Annotated[Any, PlainValidator(_wrapper)]] = Field(default=[])
    """Applied in order. Each is `module.Class`, or `{_target_: module.Class, KEY: VALUE}`."""
    isolate: bool = False
    """Give each copy, evaluation's too, a process of its own."""
    action_mask: bool | None = None
    """Obey a mask of legal actions, from `info["action_mask"]`, `action_masks()` or the observation.
    null does so if the env offers one, true insists on one, and false ignores it."""
    observed_mask: bool = None  # type: ignore[assignment]
    """Obey an observation's own `action_mask` entry, and do not take it for just another input.
    null is true, unless `action_mask` is false."""

    def at_stage(self, stage: int) -> Self:
        """Stages count from 1, and 0 is before the first."""
        if not stage:
            return self
        return self.model_copy(update={"kwargs": dict(merged(self.kwargs, self.curriculum[stage - 1].options))})

    @model_validator(mode="before")
    @classmethod
    def _settle_observed_mask(cls, values: Any) -> Any:
        if values.get("observed_mask") is not None:
            return values
        return {**values, "observed_mask": values.get("action_mask") not in (False, "false")}


class GymEnv(OutsideEnv):
    """`id` is a registered id, `module:Name-v0`, which imports the module first, or `module:callable`."""

    offers = ONE_AGENT
    time_limit_key = "kwargs.max_episode_steps"
    kind: Literal["gym"] = "gym"
    observe: Annotated[list[Natural], Field(min_length=1)] | None = None
    """Keep only these entries of a vector observation."""
    copies: Annotated[Count, Field(le=16_384)] | None = None
    """Copies that collect experience side by side. `steps` counts the steps of all. null is the agent's usual."""
    batched: bool | None = None
    """`id` gives one env that steps all the copies in one call. null is true for a Gymnasium VectorEnv."""
    record: list[str] = Field(default=[])
    """Keys of `info`, numbers or arrays, to keep beside each observation: for `agent.terms`, and in traces."""

    @model_validator(mode="after")
    def _separate_copies_are_few(self) -> Self:
        if (self.copies or 1) > MAX_SEPARATE_COPIES and not self.batched:
            raise ValueError(
                f"env.copies={self.copies} should be at most {MAX_SEPARATE_COPIES}, unless env.batched=true"
            )
        return self
