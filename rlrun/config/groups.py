"""What the schemas of the three groups have in common."""

import copy
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from rlrun.config.schema import Schema

ONE_AGENT, TEAM, PREDICTIONS, ANYTHING = (
    "episodes for one agent",
    "episodes for a team",
    "values to predict",
    "anything",
)


class AgentConfig(Schema):
    needs: ClassVar[str]
    """What its env must offer."""
    buffer_kind: ClassVar[str] = "none"
    usual_objective: ClassVar[str] = "final"
    naming_key: ClassVar[str] = ""
    """A key that names code of the user's, which declares further keys: see `Family.complete`."""
    derived_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that are filled in from that code, and that a rerun fills in afresh."""
    network_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that shape the networks or their inputs. `init_from` takes those that are not typed from its run."""
    kind: str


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
