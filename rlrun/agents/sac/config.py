"""Schemas of the soft actor-critic family."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from rlrun.config.groups import ONE_AGENT, AgentConfig, BufferConfig
from rlrun.config.schema import Count, Fraction, Natural, NonNegative, Positive, Real, built_in_or_importable

if TYPE_CHECKING:
    from rlrun.envs.layout import Layout
    from rlrun.envs.spaces import ObservationCodec

FEATURES = {name: f"rlrun.networks.features:{name.title()}" for name in ("flat", "cnn")}
CELLS = {name: f"rlrun.networks.cells:{name.title()}" for name in ("lstm", "gru", "rnn", "ctrnn", "lru")}


class Sac(AgentConfig):
    """What all kinds of soft actor-critic have."""

    needs = ONE_AGENT
    buffer_kind = "transition_replay"
    network_keys: ClassVar[tuple[str, ...]] = (
        "features",
        "features_kwargs",
        "layers",
        "layer_norm",
        "actor_layer_norm",
        "unit_weights",
        "atoms",
        "dueling",
        "normalize_observations",
        "normalize_rewards",
    )
    kind: str = "sac"
    features: Annotated[str, built_in_or_importable(["auto", *FEATURES])] = "auto"
    """What reads an observation: flat, cnn, or module:Class. auto is cnn if there is a picture, and else flat."""
    features_kwargs: dict[str, Any] = Field(default={})
    features_lr: Positive | None = None
    """Adam's step size for the features module; null is a third of `lr`."""
    layers: list[Count] = Field(default=[128, 128])
    """Hidden layers of the actor's head and of each critic's."""
    layer_norm: bool = True
    """Normalise the critics' hidden layers."""
    actor_layer_norm: bool = True
    unit_weights: bool = True
    """Keep the weights of each unit in a normalised layer at a norm of 1."""
    atoms: Count | None = None
    """Critics learn a distribution of returns over this many values; 1 learns the mean, by squared error.
    null is 51 for continuous actions and 1 for discrete ones."""
    lower_twin: bool | None = None
    """Continuous actions: believe the lower of the twin critics, not their mean.
    null does so once an episode has terminated: a value that is too high is costly where one can fall."""
    dueling: bool = True
    """Discrete actions: the critics learn a state's value and each action's advantage apart."""
    imitate: bool = True
    """Discrete actions: the actor learns softmax(Q / α) of the target critics. If false, it ascends Q + α H."""
    center_entropy: bool = True
    """Targets pay entropy less its mean over the batch, so that staying alive is no gain or loss in itself."""
    gamma: Fraction = 0.99
    """The discount."""
    tau: Annotated[Fraction, Field(gt=0)] | None = None
    """How far the target networks move towards the critics at each update.
    null is 0.01, but 0.04 for discrete actions without memory."""
    lr: Positive = 1e-3
    """Adam's step size for the heads."""
    lr_decay_updates: Natural = 30_000
    """After n updates the networks' step sizes are divided by 1 + n / this, up to 10; 0 keeps them constant."""
    max_grad_norm: Positive | None = 1.0
    """Clips the actor's gradient and the critics', each on its own."""
    temperature: NonNegative = 0.1
    """The weight of entropy: its first value if learned, else its fixed value."""
    learn_temperature: bool = True
    min_temperature: NonNegative | None = None
    """Discrete actions: a floor for the learned temperature, which else falls for as long as all actions look alike,
    and leaves the policy to collapse on noise. null follows the noise: 0.3% of the mean Q, and at least 0.005."""
    temperature_lr: Positive = 3e-3
    entropy_per_dimension: Real = -0.5
    """Continuous actions: the entropy target is this times the action's dimension."""
    entropy_fraction: Annotated[Fraction, Field(lt=1)] = 0.3
    """Discrete actions: the entropy target is this times log n. Near 1 the temperature explodes."""
    warmup_steps: Natural | None = None
    """Steps of random actions before learning starts. They go on until a reward differs or a paid step terminates.
    null is 1,000, with random actions also until 5 rewards are found or 20,000 steps have passed.
    With init_from, the stored policy takes these steps."""
    noise_hold: Count | None = None
    """Each draw of exploration noise is held for a random number of steps, up to this; 1 draws at every step.
    null is 16, and 100 while rewards are sought. It is 1 for continuous actions while no episode has terminated,
    and for discrete ones where most steps change the reward."""
    update_every: Count = 2
    """Env steps between rounds of updates."""
    updates: Count = 1
    """Gradient steps in each round."""
    actor_every: Count = 3
    """The actor and the temperature learn at one in this many gradient steps."""
    normalize_observations: bool | None = None
    """Standardise Boxes by their running mean and variance. null is true, but false for a user's features module."""
    normalize_rewards: bool = True
    """Divide rewards by their running root mean square, so one temperature suits any scale."""

    @model_validator(mode="after")
    def _temperature_can_move(self) -> Self:
        if self.learn_temperature and self.temperature == 0:
            raise ValueError("agent.temperature=0 needs agent.learn_temperature=false")
        return self

    @model_validator(mode="before")
    @classmethod
    def _normalize_unless_users_own(cls, values: Any) -> Any:
        if values.get("normalize_observations") is not None:
            return values
        return {**values, "normalize_observations": values.get("features", "auto") in ("auto", *FEATURES)}

    @property
    def has_built_in_features(self) -> bool:
        return self.features in ("auto", *FEATURES)

    @property
    def user_code(self) -> list[str]:
        return [] if self.has_built_in_features else [f"agent.features={self.features}"]

    @property
    def normalizes(self) -> bool:
        return bool(self.normalize_observations)

    @property
    def steps_before_learning(self) -> int:
        return 1000 if self.warmup_steps is None else self.warmup_steps

    @property
    def shares_encoder(self) -> bool:
        return False

    def atoms_for(self, discrete: bool) -> int:
        return self.atoms or (1 if discrete else 51)

    def tau_for(self, discrete: bool) -> float:
        return self.tau or 0.01

    @property
    def span(self) -> int:
        """The most env steps that a sampled transition covers."""
        return 1

    def lmbda_for(self, discrete: bool) -> float:
        return 0.0

    def features_for(self, observations: "ObservationCodec") -> str:
        if self.features != "auto":
            return self.features
        return "cnn" if observations.pictures else "flat"

    def for_layout(self, layout: "Layout") -> Self:
        """With the job of the env's normalising wrappers taken over."""
        taken_over = {
            "normalize_observations": self.normalize_observations or layout.normalizes_observations,
            "normalize_rewards": self.normalize_rewards or layout.normalizes_rewards,
        }
        return self.model_copy(update=taken_over)


class PlainSac(Sac):
    """Soft actor-critic without memory."""

    n_step: Annotated[Count, Field(le=1000)] = 3
    """A target sums this many rewards before it asks the critics. Exploration within them biases it."""

    def tau_for(self, discrete: bool) -> float:
        return self.tau or (0.04 if discrete else 0.01)

    @property
    def span(self) -> int:
        return self.n_step


class RecurrentSac(Sac):
    """The actor and the critics read a recurrent encoder."""

    buffer_kind = "lstm_replay"
    network_keys = (
        *Sac.network_keys,
        "cell",
        "cell_kwargs",
        "hidden",
        "timescale",
        "shared_encoder",
        "prediction_weight",
        "reward_input",
    )
    kind: str = "recurrent_sac"
    update_every: Count = 4
    cell: Annotated[str, built_in_or_importable(list(CELLS))] = "lstm"
    """lstm, gru, rnn, ctrnn, lru, or module:Class."""
    cell_kwargs: dict[str, Any] = Field(default={})
    hidden: Count = 64
    """Units in each encoder."""
    timescale: Count | None = None
    """The slowest units start out remembering for this many steps. null is 64; 1 for rnn; a user's cell's default."""
    shared_encoder: bool = True
    """One encoder, which the critics train and the actor reads. If false, each trains its own."""
    prediction_weight: NonNegative = 3.0
    """Weight of a loss that asks the critics' memory for the next reward and the next change in the features."""
    encoder_lr: Positive = 1e-3
    """Adam's step size for the encoders."""
    lmbda: Fraction | None = None
    """Targets look along the sequence, as in Peng's Q(λ); 0 gives one-step targets.
    null is 0.6 for continuous actions and 0.3 for discrete ones."""
    reward_input: bool = False
    """Feed the previous reward to the encoders. Mind that a reward can leak hidden state."""

    @model_validator(mode="before")
    @classmethod
    def _settle_timescale(cls, values: Any) -> Any:
        cell, arguments = str(values.get("cell", cls.model_fields["cell"].default)), values.get("cell_kwargs")
        if isinstance(arguments, dict) and "timescale" in arguments:
            # Tuned values say 1 where the timescale is to be left alone.
            if values.get("timescale") not in (None, 1) or cell in CELLS:
                raise ValueError("agent.cell_kwargs.timescale would undo agent.timescale. Set that one alone")
        elif values.get("timescale") is None and cell in CELLS:
            return {**values, "timescale": 1 if cell == "rnn" else 64}
        return values

    @property
    def user_code(self) -> list[str]:
        return super().user_code + ([] if self.cell in CELLS else [f"agent.cell={self.cell}"])

    @property
    def shares_encoder(self) -> bool:
        return self.shared_encoder

    def lmbda_for(self, discrete: bool) -> float:
        return (0.3 if discrete else 0.6) if self.lmbda is None else self.lmbda


class RnnSac(RecurrentSac):
    """A recurrent actor with feed-forward critics."""

    buffer_kind = "rnn_replay"
    kind: str = "rnn_sac"
    cell: Annotated[str, built_in_or_importable(list(CELLS))] = "rnn"
    shared_encoder: bool = False
    prediction_weight: NonNegative = 0.0
    activity_penalty: NonNegative = 0.0
    """Weight of the mean squared norm of the actor's recurrent activity."""
    weight_penalty: NonNegative = 0.0
    """Weight of the summed squares of the actor's weight matrices."""
    jacobian_penalty: NonNegative = 0.0
    """Weight of the mean squared Frobenius norm of the Jacobian from one recurrent state to the next."""

    @model_validator(mode="after")
    def _critics_have_no_memory(self) -> Self:
        if self.shared_encoder or self.prediction_weight:
            key = "shared_encoder" if self.shared_encoder else "prediction_weight"
            raise ValueError(f"agent.{key} needs critics with memory: try agent=lstm_sac agent.cell={self.cell}")
        return self


class TransitionReplay(BufferConfig):
    kind: str = "transition_replay"
    capacity: Annotated[Count, Field(ge=2)] = 100_000
    """In steps. Each episode's last observation takes one more."""
    batch_size: Count = 128
    """Transitions, or sequences, in a batch."""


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
