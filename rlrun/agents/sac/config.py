"""The keys of soft actor-critic, beside those that every algorithm has."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from rlrun.agents.config import AlgorithmConfig, NStep, Optimizer, ReplayingConfig
from rlrun.config.schema import Count, Fraction, Natural, NonNegative, Positive, Real
from rlrun.networks.config import CellName, ReadoutConfig

_PENALTIES = ("activity_penalty", "weight_penalty", "jacobian_penalty")


class SacConfig(ReplayingConfig):
    """What all kinds of soft actor-critic have."""

    built_in = "rlrun.agents.sac.algorithm:Sac"
    largest_grid = 0
    features_lr_share = 1 / 3
    network_keys: ClassVar[tuple[str, ...]] = (
        *AlgorithmConfig.network_keys,
        *("layer_norm", "actor_layer_norm", "unit_weights", "atoms", "dueling", "shared_encoder", "prediction_weight"),
    )
    search_space: ClassVar = {
        "lr": "tag(log,interval(5e-4,6e-3))",
        "gamma": "0.98,0.99,0.995",
        "tau": "tag(log,interval(0.005,0.08))",
    }
    kind: str = "sac"
    gamma: Fraction | None = None
    update_every: Count | None = None
    optimizer: Optimizer = "muon"
    lr: Positive = 2e-3
    lr_decay_updates: Natural = 10_000
    average: Fraction = 0.05
    layer_norm: bool = True
    """Normalise the critics' hidden layers."""
    actor_layer_norm: bool = True
    unit_weights: bool = True
    """Keep the weights of each unit in a normalised layer at a norm of 1."""
    atoms: Count | None = None
    """Critics learn a distribution of returns over this many values; 1 learns the mean, by squared error.
    null is 51 for continuous actions and 1 for discrete ones."""
    lower_twin: bool | None = None
    """Believe the lower of the twin critics, not their mean. null does so for continuous actions."""
    dueling: bool = True
    """Discrete actions: the critics learn a state's value and each action's advantage apart."""
    imitate: bool = True
    """Discrete actions: the actor learns softmax(Q / α) of the target critics. If false, it ascends Q + α H."""
    center_entropy: bool = False
    """Targets pay entropy less its mean over the batch, so that staying alive is no gain or loss in itself."""
    tau: Annotated[Fraction, Field(gt=0)] | None = None
    """How far the target networks move towards the critics at each update.
    null is 0.06. For discrete actions it is 0.04, or 0.02 with memory."""
    temperature: NonNegative = 0.1
    """The weight of entropy: its first value if learned, else its fixed value."""
    learn_temperature: bool = True
    min_temperature: NonNegative | None = None
    """Discrete actions: a floor for the learned temperature, which else falls for as long as all actions look alike,
    and leaves the policy to collapse on noise. null follows the noise: 0.3% of the mean Q, and at least 0.005."""
    temperature_lr: Positive = 3e-3
    entropy_per_dimension: Real | None = None
    """Continuous actions: the entropy target is this times the action's dimension.
    null is −0.5, or 0.3 where replay uses hindsight."""
    entropy_fraction: Annotated[Fraction, Field(lt=1)] = 0.3
    """Discrete actions: the entropy target is this times log n. Near 1 the temperature explodes."""
    actor_every: Count = 2
    """The actor and the temperature learn at one in this many gradient steps."""

    @model_validator(mode="after")
    def _temperature_can_move(self) -> Self:
        if self.learn_temperature and self.temperature == 0:
            raise ValueError("agent.temperature=0 needs agent.learn_temperature=false")
        return self

    @property
    def shares_encoder(self) -> bool:
        return True

    @property
    def penalties(self) -> dict[str, float]:
        """The weight of each that the actor's loss has."""
        return {}

    def for_goals(self) -> Self:
        # A sparse reward leaves Q flat at first, and a narrow policy would then drift off along the critics' errors.
        return self.model_copy(update={"entropy_per_dimension": self.entropy_for(0.3)})

    def entropy_for(self, usual: float = -0.5) -> float:
        return usual if self.entropy_per_dimension is None else self.entropy_per_dimension

    def atoms_for(self, discrete: bool) -> int:
        return self.atoms or (1 if discrete else 51)

    def tau_for(self, discrete: bool) -> float:
        return self.tau or (0.06 if not discrete else 0.02 if self.memory else 0.04)

    def usual_recency(self, discrete: bool) -> float:
        return 1.0 if discrete else 2.5

    def usual_doubling(self, discrete: bool) -> int:
        return 0 if discrete else 600

    def lmbda_for(self, discrete: bool) -> float:
        return 0.0

    def idle_keys(self, continuous: bool, discrete: bool) -> list[str]:
        """To switch off what these actions never have is no mistake."""
        if discrete:
            return ["entropy_per_dimension", *(["lower_twin"] if self.lower_twin else [])]
        return ["entropy_fraction", *(["min_temperature"] if self.min_temperature else [])]


class PlainSacConfig(SacConfig):
    """Without memory."""

    search_space: ClassVar = {**SacConfig.search_space, "n_step": "1,3,5"}
    n_step: NStep = 3
    """A target sums this many rewards before it asks the critics. Exploration within them biases it."""


class RecurrentSacConfig(ReadoutConfig, SacConfig):
    """The actor and the critics read a recurrent cell."""

    buffer_kind = "lstm_replay"
    search_space: ClassVar = {**SacConfig.search_space, "lmbda": "interval(0.0,0.9)"}
    kind: str = "recurrent_sac"
    cell: CellName = "lstm"
    center_entropy: bool = True
    encoder_lr: Positive = 3e-3
    shared_encoder: bool = True
    """One encoder, which the critics train and the actor reads. If false, each trains its own."""
    prediction_weight: NonNegative = 3.0
    """Weight of a loss that asks the critics' memory for the next reward and the next change in the features."""
    lmbda: Fraction | None = None
    """Targets look along the sequence, as in Peng's Q(λ); 0 gives one-step targets.
    null is 0.6 for continuous actions and 0.3 for discrete ones."""

    @property
    def shares_encoder(self) -> bool:
        return self.shared_encoder

    @property
    def critics_have_own_memory(self) -> bool:
        return not (self.shared_encoder or isinstance(self, RnnSacConfig))

    def lmbda_for(self, discrete: bool) -> float:
        if self.lmbda is not None:
            return self.lmbda
        return 0.3 if discrete else 0.6


class RnnSacConfig(RecurrentSacConfig):
    """A recurrent actor with feed-forward critics."""

    buffer_kind = "rnn_replay"
    kind: str = "rnn_sac"
    cell: CellName = "rnn"
    bypass: bool = False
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

    @property
    def penalties(self) -> dict[str, float]:
        return {key: weight for key, weight in self if key in _PENALTIES and weight}
