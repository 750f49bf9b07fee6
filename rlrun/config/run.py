"""The whole config of one run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, WrapValidator

from rlrun.config.groups import AgentConfig, BufferConfig, EnvConfig
from rlrun.config.schema import Count, FilePath, Natural, Positive, Schema
from rlrun.config.tree import flatten


def _threads(value: Any, check: Any) -> Any:
    try:
        return check(value)
    except ValidationError:
        raise ValueError("it should be auto or a whole number from 1 to 1024") from None


# YAML reads a bare `off` as false.
_Mode = Annotated[Literal["episodes", "interleaved", "off"], BeforeValidator(lambda mode: mode or "off")]
_Variable = Annotated[
    str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)
]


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
    env_set: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], _Variable] = Field(default={})
    """Environment variables, set whenever the run's env or trainer is built: `hydra.job.env_set`."""

    @property
    def eval_seed(self) -> int:
        return self.seed if self.eval.seed is None else self.eval.seed

    @property
    def eval_mode(self) -> str:
        return self.eval.mode if self.eval.every else "off"

    @property
    def ranked_by(self) -> str:
        return self.agent.usual_objective if self.objective == "auto" else self.objective

    def input_files(self) -> dict[str, str]:
        """The path of each file that the env reads, by key."""
        return {f"env.{key}": path for key in self.env.file_keys if (path := getattr(self.env, key))}

    def with_files(self, files: Mapping[str, Path | str]) -> Self:
        paths = {key.removeprefix("env."): str(path) for key, path in files.items()}
        return self.model_copy(update={"env": self.env.model_copy(update=paths)})

    def task_values(self, values: dict[str, Any] | None = None) -> dict[str, Any]:
        """What decides the task that the run is scored on, by key under `env`. `values` stand in for `plain()`."""
        left_out = (*self.env.training_keys, *self.env.incidental_keys)
        return flatten({key: value for key, value in (values or self.plain())["env"].items() if key not in left_out})
