"""Schemas of the prediction family's envs."""

from collections.abc import Callable, Iterator
from itertools import islice, product, starmap
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from rlrun.config.envs import MayBeLiteral
from rlrun.config.groups import PREDICTIONS, EnvConfig
from rlrun.config.schema import Count, FilePath, Fraction, Real, Schema
from rlrun.core.errors import first_of

MOST_LOG_FEATURES, MOST_QUESTIONS = 4096, 10_000


class PredictionEnv(EnvConfig):
    offers = PREDICTIONS

    @property
    def metric(self) -> str:
        return "rmsve"


class TaskConfig(PredictionEnv):
    file_keys: ClassVar[tuple[str, ...]] = ("trajectory",)
    trajectory: FilePath | None = None
    """A recorded trajectory to learn from, in place of sampling."""
    weighting: Literal["behavior", "uniform"] = "behavior"
    """Of the states in the error: by the behaviour's long-run share of time in each, or alike."""


class RandomWalkConfig(TaskConfig):
    states: Annotated[Count, Field(ge=2)] = 5
    groups: Count | None = None
    """State aggregation: neighbours share their features, in this many groups. null gives each state its own."""
    features: Literal["tabular", "inverted", "dependent"] = "tabular"
    jump: Count = 1
    """A step goes from 1 to this many states, each as likely."""
    behavior: Fraction = 0.5
    """The chance of going right."""
    target: Fraction = 0.6

    @model_validator(mode="after")
    def _can_be_learned(self) -> Self:
        if (self.groups or 0) > self.states:
            raise ValueError(f"env.groups={self.groups} is more than env.states={self.states}")
        if self.groups == 1 and self.features == "inverted":
            raise ValueError("env.features=inverted needs two groups or more")
        if self.behavior in (0, 1) and self.target != self.behavior:
            raise ValueError(f"env.target={self.target:g} goes a way that env.behavior={self.behavior:g} never goes")
        return self


class MdpConfig(TaskConfig):
    file_keys = ("path", "trajectory")
    path: FilePath
    """The task's tables, as .npz, .json or .yaml."""


_NAMED_POLICIES = ("uniform", "optimal")


def _policy(text: str) -> str:
    if text not in _NAMED_POLICIES and not Path(text).suffix:
        raise ValueError("it should be uniform, optimal, or a file of .npy, .npz, .json or .yaml")
    return text if text in _NAMED_POLICIES else str(Path(text).expanduser().absolute())


class GymTableConfig(TaskConfig):
    """A Gymnasium env that has a table `P`. Its features are tabular."""

    file_keys, no_files = ("behavior", "target", "trajectory"), _NAMED_POLICIES
    id: str
    kwargs: dict[str, Any] = Field(default={})
    discount: Fraction = 0.9
    behavior: Annotated[str, AfterValidator(_policy)] = "uniform"
    """uniform, optimal, or a file with each action's chance in each state, or with each state's action."""
    target: Annotated[str, AfterValidator(_policy)] = "uniform"

    @model_validator(mode="after")
    def _has_no_time_limit(self) -> Self:
        if "max_episode_steps" in self.kwargs:
            raise ValueError("env.kwargs.max_episode_steps is not in the env's table, so it would have no effect")
        return self


def _discount(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError("it should be a number from 0 to 1, or a column's name")
    return float(value)


def _cumulant(value: Any) -> Any:
    if not isinstance(value, str):
        raise ValueError("it should be a column's name, as text")
    return value


def _one_or_several(check: Callable[[Any], Any]) -> PlainValidator:
    return PlainValidator(lambda given: list(map(check, given)) if isinstance(given, list) and given else check(given))


class OneQuestion(NamedTuple):
    cumulant: str
    discount: float | str

    @property
    def label(self) -> str:
        """For a metric's name."""
        return f"{self.cumulant}_{str(self.discount).removesuffix('.0')}"


class LogQuestion(Schema):
    """With lists, there is a question for each cumulant with each discount."""

    cumulant: Annotated[Any, _one_or_several(_cumulant)]
    """The column whose discounted sum is predicted."""
    discount: Annotated[Any, _one_or_several(_discount)]
    """A number, or a column. Like the cumulant, that is read from the row which a transition leads to."""

    def each(self) -> Iterator[OneQuestion]:
        lists = (given if isinstance(given, list) else [given] for given in (self.cumulant, self.discount))
        return starmap(OneQuestion, product(*lists))


_Names = Annotated[list[str], Field(min_length=1)]


class StreamConfig(PredictionEnv, MayBeLiteral):
    """Logged data. Its columns are named in any letter case.

    A `literal` one is scored by the plain mean of its questions' errors, and keeps no online error.
    """

    file_keys, incidental_keys = ("path",), ("decimal", "uneven_rows")
    path: FilePath
    """A CSV, or an .npz with an array for each column."""
    inputs: _Names
    questions: Annotated[list[LogQuestion], Field(min_length=1)]
    holdout: Annotated[Fraction, Field(lt=1)] = 0.2
    """The share of the rows, at the end, that is scored and never learned from. 0 scores those that were learned."""
    features: Literal["raw", "tiles"] = "raw"
    """raw is the inputs as they are, with nothing added."""
    tilings: Count = 8
    tiles: Count = 4
    """Across each input's range, in each tiling."""
    together: Annotated[list[_Names], Field(min_length=1)] | None = None
    """Groups of inputs that are tiled as one grid. null is one group for up to two inputs, and else each alone."""
    ranges: dict[str, tuple[Real, Real]] = Field(default={})
    """The least and the most that the tiles span, by input. Others are clipped. By default, those learned from."""
    episode: str | None = None
    """A column whose value changes where an episode begins."""
    behavior: str | None = None
    """For an off-policy log, a column with the behaviour's chance of the action taken in that row."""
    target: str | None = None
    decimal: Literal["point", "comma"] | None = None
    """null finds it from the file. The other mark may part thousands."""
    uneven_rows: bool = False
    """True says that rows of different lengths differ only by empty cells at their ends."""

    @property
    def each_question(self) -> list[OneQuestion]:
        return list(islice((one for question in self.questions for one in question.each()), MOST_QUESTIONS + 1))

    @property
    def is_off_policy(self) -> bool:
        return self.target is not None

    @property
    def error_name(self) -> str:
        return "rmspbe" if self.is_off_policy else "rmsre"

    @property
    def metric(self) -> str:
        return self.error_name if self.literal else f"relative_{self.error_name}"

    @property
    def tiled_together(self) -> list[list[str]]:
        groups = self.together or ([self.inputs] if len(self.inputs) <= 2 else [])
        return groups + [[name] for name in self.inputs if not any(name in group for group in groups)]

    @property
    def feature_count(self) -> int:
        tiled = self.tilings * sum((self.tiles + 1) ** len(group) for group in self.tiled_together)
        return tiled if self.features == "tiles" else len(self.inputs)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.behavior is None) != (self.target is None):
            raise ValueError("env.behavior and env.target go together: an importance ratio needs both")
        for key in ("tilings", "tiles", "together", "ranges"):
            if self.features != "tiles" and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"env.{key} is for env.features=tiles")
        for key in ("decimal", "uneven_rows"):
            if getattr(self, key) and self.path.lower().endswith(".npz"):
                raise ValueError(f"env.{key} is for a CSV")
        if (name := first_of({name for group in self.together or [] for name in group} - set(self.inputs))) is not None:
            raise ValueError(f"env.together has {name}, which is not in env.inputs")
        for name, (least, most) in self.ranges.items():
            if name not in self.inputs or least > most:
                raise ValueError(f"env.ranges.{name} should be [least,most] for one of env.inputs")
        if len(self.each_question) > MOST_QUESTIONS:
            raise ValueError(f"env.questions has more than the limit of {MOST_QUESTIONS:,}")
        if self.feature_count > MOST_LOG_FEATURES:
            raise ValueError(
                f"The log would have {self.feature_count:,} features; the limit is {MOST_LOG_FEATURES:,}. "
                "Use fewer inputs, tiles or tilings"
            )
        return self


TASKS: dict[str, type[PredictionEnv]] = {
    "collision": TaskConfig,
    "rooms": TaskConfig,
    "high_variance_rooms": TaskConfig,
    "baird": TaskConfig,
    "boyan": TaskConfig,
    "random_walk": RandomWalkConfig,
    "mdp": MdpConfig,
    "gym_table": GymTableConfig,
    "stream": StreamConfig,
}
