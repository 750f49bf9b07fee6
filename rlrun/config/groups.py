"""What the schemas of the three groups have in common."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import ConfigDict, Field

from rlrun.config.schema import Schema

ONE_AGENT = "episodes for one agent"
TEAM = "episodes for a team"
PREDICTIONS = "values to predict"
CONTROL = "episodes for linear control"
ANYTHING = "anything"


class AgentConfig(Schema):
    needs: ClassVar[str]
    """What its env must offer."""
    buffer_kind: ClassVar[str] = "none"
    """Its usual buffer. `buffer_for` has the last word."""
    usual_objective: ClassVar[str] = "final"
    naming_key: ClassVar[str] = ""
    """A key that names code of the user's, which declares further keys: see `Family.complete`."""
    derived_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that are filled in from that code, and that a rerun fills in afresh."""
    network_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that shape the networks or their inputs. `init_from` takes those that are not typed from its run."""
    task_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that change the task that the run is scored on."""
    search_space: ClassVar[Mapping[str, Any]] = {}
    """What `experiment=compare` tunes: for some of its keys, an axis as on the command line, or a list of values."""
    kind: str

    @property
    def cell_units(self) -> int:
        """How many units `eval.lesion` can silence."""
        return 0

    @classmethod
    def for_values(cls, values: Mapping[str, Any]) -> type["AgentConfig"]:
        """The schema that checks these values of this kind of agent."""
        return cls

    @classmethod
    def buffer_for(cls, values: Mapping[str, Any]) -> str:
        return cls.buffer_kind


class Chosen(NamedTuple):
    """Which of a new run's values the user chose, and so no default may replace."""

    keys: list[str]
    """On the command line, or in files of their own."""
    is_stored: bool
    """Whether the others come from a stored run."""

    @property
    def agent_keys(self) -> set[str]:
        return {key.split(".")[1] for key in self.keys if key.startswith("agent.")}


class EnvConfig(Schema):
    offers: ClassVar[str]
    file_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that name input files, of which a run keeps copies."""
    no_files: ClassVar[tuple[str, ...]] = ()
    """Values of those keys that are words, and name no file."""
    training_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that evaluation leaves at their defaults."""
    incidental_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that say how the env is run or watched, and leave the task as it is."""
    time_limit_key: ClassVar[str] = ""
    """Tuned values still apply when this changes."""
    usual_agent: ClassVar[str] = ""
    """Its partner when it is named alone, if that is not its family's."""
    kind: str


class BufferConfig(Schema):
    kind: str


class NoBuffer(BufferConfig):
    kind: Literal["none"] = "none"


class CustomAgent(AgentConfig):
    """A user's own trainer. Its other keys become keyword arguments."""

    model_config = ConfigDict(extra="allow")
    needs = ANYTHING
    kind: Literal["custom"] = "custom"
    target: str = Field(alias="_target_")

    @property
    def arguments(self) -> dict[str, Any]:
        return copy.deepcopy(self.model_extra or {})
