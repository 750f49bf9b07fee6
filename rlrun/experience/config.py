"""The keys of one agent's buffers, and of how it explores."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rlrun.config.groups import BufferConfig
from rlrun.config.schema import Count, Fraction, Natural, Real, Schema


class ExploringConfig(Schema):
    warmup_steps: Natural | None = None
    """Steps of random actions before learning starts. They go on until a reward differs or a paid step terminates.
    null is 1,000, with random actions also for 5 episodes (up to 5,000 steps) and until 5 rewards are found (20,000).
    With init_from, the stored policy takes these steps."""
    noise_hold: Count | None = None
    """Each draw of exploration noise is held for a random number of steps, up to this; 1 draws at every step.
    null is 16, and 100 while rewards are sought. It is 1 for continuous actions, and for discrete ones where most
    steps change the reward."""

    @property
    def steps_before_learning(self) -> int:
        return 1000 if self.warmup_steps is None else self.warmup_steps


class TransitionReplay(BufferConfig):
    kind: str = "transition_replay"
    capacity: Annotated[Count, Field(ge=2)] = 100_000
    """In steps. Each episode's last observation takes one more."""
    batch_size: Count = 256
    """Transitions, or sequences, in a batch."""
    recency: Annotated[Real, Field(ge=1, le=10)] | None = None
    """A draw's age, as a share of all that is stored, is a uniform number to this power; 1 draws evenly.
    null is 2.5 for SAC with continuous actions and no priorities, and else 1."""
    priority: Fraction = 0.0
    """α of prioritised replay: a step is drawn in proportion to this power of its latest error. 0 draws evenly."""
    correction: Fraction = 0.5
    """β of prioritised replay: a step's loss is weighed by its chance of being drawn, to the power of minus this."""
    hindsight: Fraction | None = None
    """The share of a batch whose goal is swapped for one achieved later. null is 0.8 for a goal env, and else 0."""

    @model_validator(mode="after")
    def _draws_one_way(self) -> Self:
        if not self.priority and self.correction != TransitionReplay.model_fields["correction"].default:
            raise ValueError("buffer.correction needs prioritised replay: add buffer.priority=0.5")
        if self.priority and self.recency not in (None, 1):
            raise ValueError("buffer.recency and buffer.priority are two ways to draw steps: leave one out")
        return self


class LstmReplay(TransitionReplay):
    kind: str = "lstm_replay"
    batch_size: Count = 10
    window: Count | None = 16
    """Steps learned from in each sequence; null for whole episodes."""
    burn_in: Natural | None = None
    """Steps before a window that add no loss, but carry the state and its gradient. null is 48, or what fits."""

    @model_validator(mode="before")
    @classmethod
    def _settle_burn_in(cls, values: Any) -> Any:
        given = cls.defaults() | values
        if given["burn_in"] is not None:
            return values
        capacity, window = given["capacity"], given["window"] or 0
        is_readable = all(isinstance(number, int | float) and abs(number) < 2**53 for number in (capacity, window))
        return values | {"burn_in": max(0, min(48, int(capacity - window) // 4)) if is_readable else 0}

    @property
    def history(self) -> int:
        """`burn_in`, which validation has settled."""
        assert self.burn_in is not None
        return self.burn_in

    @model_validator(mode="after")
    def _window_fits(self) -> Self:
        if self.window is not None and self.window + self.history >= self.capacity:
            raise ValueError("buffer.capacity should be more than buffer.window + buffer.burn_in")
        return self


class RnnReplay(LstmReplay):
    kind: str = "rnn_replay"
    batch_size: Count = 4
    window: Count | None = None
    burn_in: Natural | None = 0


class SoloRollout(BufferConfig):
    kind: str = "solo_rollout"
    length: Count | None = None
    """Steps of each copy of the env between rounds of updates. null is 2,048 shared among them, and at least 16."""
    window: Count = 16
    """With a cell: the steps in each sequence, which starts from the state that the cell had when it acted."""

    def length_for(self, copies: int) -> int:
        return self.length or max(16, 2048 // copies)
