"""Schemas of the prediction family. A learner has only the parameters that its rule uses."""

from typing import ClassVar, Literal

from rlrun.config.groups import AgentConfig, EnvConfig
from rlrun.config.schema import Count, FilePath, Fraction, NonNegative, Positive


class PredictionAgent(AgentConfig):
    """`kind` names a function in `rlrun.families.prediction.rules`; each real-valued key is its parameter."""

    family = "prediction"
    usual_objective = "auc"
    rmspbe: bool = False
    """Also report the root mean squared projected Bellman error."""
    bins: Count = 100
    """Points on the learning curve that is kept for each setting."""

    @classmethod
    def parameters(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if field.annotation is float]


class Stepped(PredictionAgent):
    alpha: Positive = 2**-7
    """The step size."""


class Traced(PredictionAgent):
    lmbda: Fraction = 0.0
    """The trace decay."""


class Td(Traced, Stepped):
    pass


class Gtd(Td):
    eta: NonNegative = 1.0
    """The second step size is alpha times eta."""


class Tdrc(Gtd):
    beta: NonNegative = 1.0
    """How strongly the second weights are regularised."""


class Lsetd(Traced):
    beta: Fraction = 0.5
    """The decay of the follow-on trace."""


class EtdBeta(Lsetd, Stepped):
    pass


class Abtd(Stepped):
    zeta: Fraction = 0.5
    """How far action-dependent bootstrapping goes from one-step updates."""


class GemEtd(Stepped):
    eta: NonNegative = 1.0
    """The emphasis learns at alpha times eta."""
    beta: NonNegative = 0.001
    """How strongly the emphasis weights are regularised."""


LEARNERS: dict[str, type[PredictionAgent]] = {
    "td": Td,
    "gtd": Gtd,
    "gtd2": Gtd,
    "htd": Gtd,
    "pgtd2": Gtd,
    "tdrc": Tdrc,
    "etd": Td,
    "etd_beta": EtdBeta,
    "tree_backup": Td,
    "vtrace": Td,
    "abtd": Abtd,
    "lstd": Traced,
    "lsetd": Lsetd,
    "gem_etd": GemEtd,
}


class TaskConfig(EnvConfig):
    family = "prediction"
    file_keys: ClassVar[tuple[str, ...]] = ("trajectory",)
    incidental_keys = ("strict_files",)
    trajectory: FilePath | None = None
    """A recorded trajectory to learn from, in place of sampling."""
    strict_files: bool = True
    """False reads files as format 1 did: numbers by YAML 1.1, and a trajectory's unknown keys with only a warning."""


class RandomWalkConfig(TaskConfig):
    features: Literal["tabular", "inverted", "dependent"] = "tabular"


class MdpConfig(TaskConfig):
    file_keys = ("path", "trajectory")
    path: FilePath
    """The task's tables, as .npz, .json or .yaml."""


TASKS: dict[str, type[TaskConfig]] = {
    "collision": TaskConfig,
    "rooms": TaskConfig,
    "high_variance_rooms": TaskConfig,
    "baird": TaskConfig,
    "boyan": TaskConfig,
    "random_walk": RandomWalkConfig,
    "mdp": MdpConfig,
}
