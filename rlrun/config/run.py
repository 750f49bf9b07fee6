"""The whole config of one run."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, WrapValidator

from rlrun.config.groups import AgentConfig, BufferConfig, EnvConfig
from rlrun.config.schema import Count, FilePath, Natural, Positive, Schema


def _threads(value: Any, check: Any) -> Any:
    try:
        return check(value)
    except ValidationError:
        raise ValueError("it should be auto or a whole number from 1 to 1024") from None


# YAML reads a bare `off` as false.
_Mode = Annotated[Literal["episodes", "interleaved", "off"], BeforeValidator(lambda mode: mode or "off")]


class EvalConfig(Schema):
    mode: _Mode = "episodes"
    every: Natural = 1000
    """Training steps between evaluations; 0 turns them off."""
    episodes: Count = 10
    deterministic: bool = True
    seed: Natural | None = None
    """The root of the evaluation episodes' seeds; the run's seed if null."""
    pace: Positive = 2.0
    """Interleaved mode: evaluation steps per training step."""


class CheckpointConfig(Schema):
    every: Natural = 5000
    """Steps between checkpoints; 0 keeps only the last and the best."""
    keep: Count = 3


class RunConfig(Schema):
    agent: SerializeAsAny[AgentConfig]
    env: SerializeAsAny[EnvConfig]
    buffer: SerializeAsAny[BufferConfig]
    seed: Natural = 0
    steps: Count = 50_000
    runs: Count | None = None
    """Prediction only: independent runs to average."""
    eval: EvalConfig = EvalConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    log_every: Natural = 200
    """Steps between diagnostics in TensorBoard; 0 turns them off."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    threads: Annotated[Literal["auto"] | Annotated[Count, Field(le=1024)], WrapValidator(_threads)] = "auto"
    objective: Literal["auto", "auc", "final"] = "auto"
    """What sweeps rank by; auto is auc for prediction and final for the rest."""
    init_from: FilePath | None = None
    """A run folder or checkpoint whose weights this run starts from."""
    import_path: list[FilePath] = Field(default=[])
    """Folders searched for users' own modules, after the installed packages."""

    @property
    def eval_seed(self) -> int:
        return self.seed if self.eval.seed is None else self.eval.seed

    @property
    def eval_mode(self) -> str:
        return self.eval.mode if self.eval.every else "off"

    @property
    def ranked_by(self) -> str:
        return self.agent.usual_objective if self.objective == "auto" else self.objective

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
