"""The keys that shape any one agent's networks. Importing this loads no PyTorch."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rlrun.config.schema import Count, Positive, Schema, built_in_or_importable

if TYPE_CHECKING:
    from rlrun.envs.layout import Layout
    from rlrun.envs.spaces import ObservationCodec

FEATURES = {name: f"rlrun.networks.features:{name.title()}" for name in ("flat", "grid", "cnn")}
CELLS = {name: f"rlrun.networks.cells:{name.title()}" for name in ("lstm", "gru", "rnn", "ctrnn", "lru")}
CellName = Annotated[str, built_in_or_importable(list(CELLS))]
MEMORY_KEYS = ("cell", "cell_kwargs", "hidden", "timescale", "reward_input", "bypass", "readout")


class NetworkConfig(Schema):
    largest_grid: ClassVar[int] = 16
    features_lr_share: ClassVar[float] = 1.0
    features: Annotated[str, built_in_or_importable(["auto", *FEATURES])] = "auto"
    """What reads an observation: flat, grid, cnn, or module:Class. auto is cnn if there is a picture, and else flat.
    For any agent but SAC, it is grid if no side of a picture is over 16."""
    features_kwargs: dict[str, Any] = Field(default={})
    features_lr: Positive | None = None
    """The step size for the features module; null is `lr`, and for SAC a third of it."""
    layers: list[Count] = Field(default=[128, 128])
    """Hidden layers of each feed-forward network, such as the actor's head."""
    normalize_observations: bool | None = None
    """Standardise Boxes by their running mean and variance. null is true, but false for a user's features module."""
    normalize_rewards: bool = True
    """Divide rewards by their running root mean square, so that one set of values suits any scale."""

    @model_validator(mode="before")
    @classmethod
    def _normalize_unless_users_own(cls, values: Any) -> Any:
        if values.get("normalize_observations") is not None:
            return values
        return {**values, "normalize_observations": values.get("features", "auto") in ("auto", *FEATURES)}

    @property
    def memory(self) -> "MemoryConfig | None":
        """None without a cell."""
        return self if isinstance(self, MemoryConfig) and self.cell else None

    @property
    def is_noisy(self) -> bool:
        """Whether a built-in cell draws noise."""
        return bool(self.memory and self.memory.cell in CELLS and self.memory.cell_kwargs.get("noise"))

    def actor_widths(self, encoded_size: int, outputs: int) -> list[int]:
        return [encoded_size, *self.layers, outputs]

    @property
    def has_built_in_features(self) -> bool:
        return self.features in ("auto", *FEATURES)

    @property
    def normalizes(self) -> bool:
        return bool(self.normalize_observations)

    def features_for(self, observations: "ObservationCodec") -> str:
        if self.features != "auto":
            return self.features
        sides = [
            observations.parts[place].shape[axis] for place, plane in observations.pictures.items() for axis in plane
        ]
        if not sides:
            return "flat"
        return "grid" if max(sides) <= self.largest_grid else "cnn"

    def for_layout(self, layout: "Layout") -> Self:
        """With the job of the env's normalising wrappers taken over."""
        taken_over = {
            "normalize_observations": self.normalize_observations or layout.normalizes_observations,
            "normalize_rewards": self.normalize_rewards or layout.normalizes_rewards,
        }
        return self.model_copy(update=taken_over)


class MemoryConfig(NetworkConfig):
    cell: CellName | None = None
    """lstm, gru, rnn, ctrnn, lru, or module:Class."""
    cell_kwargs: dict[str, Any] = Field(default={})
    hidden: Count = 64
    """Units in each cell."""
    timescale: Count | None = None
    """The slowest units start out remembering for this many steps. null is 64; 1 for rnn; a user's cell's default."""
    encoder_lr: Positive = 1e-3
    """The step size for the cells."""
    reward_input: bool = False
    """Feed the previous reward to the cells. Mind that a reward can leak hidden state."""

    @model_validator(mode="before")
    @classmethod
    def _settle_timescale(cls, values: Any) -> Any:
        cell = str(values.get("cell", cls.model_fields["cell"].default))
        arguments = values.get("cell_kwargs")
        if isinstance(arguments, dict) and "timescale" in arguments:
            # Tuned values say 1 where the timescale is to be left alone.
            if values.get("timescale") not in (None, 1) or cell in CELLS:
                raise ValueError("agent.cell_kwargs.timescale would undo agent.timescale. Set that one alone")
        elif values.get("timescale") is None and cell in CELLS:
            return {**values, "timescale": 1 if cell == "rnn" else 64}
        return values

    @model_validator(mode="after")
    def _keys_have_a_cell(self) -> Self:
        for key in (key for key in (*MEMORY_KEYS, "encoder_lr") if key in type(self).model_fields):
            if self.cell is None and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"agent.{key} needs a cell: add agent.cell=gru")
        return self


class ReadoutConfig(MemoryConfig):
    """For an algorithm whose actor is a head of its own."""

    bypass: bool = True
    """The actor also reads the observation, past the cell. If false, the cell's output alone gives the action."""
    readout: Literal["layers", "linear"] = "layers"
    """The actor has the hidden layers of `layers`, or none."""

    def actor_widths(self, encoded_size: int, outputs: int) -> list[int]:
        layers = self.layers if self.readout == "layers" else []
        return [encoded_size if self.bypass else self.hidden, *layers, outputs]
