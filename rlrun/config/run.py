"""The whole config of one run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, WrapValidator, model_validator

from rlrun.config import variables
from rlrun.config.groups import TEAM, AgentConfig, BufferConfig, EnvConfig
from rlrun.config.schema import Count, FilePath, Natural, Player, Positive, Real, Schema, parse
from rlrun.config.tree import flatten, merged


def _none_as_null(name: Any) -> Any:
    return None if name == "none" else name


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


class Push(Schema):
    """Added once to the cell's state, in each evaluation episode."""

    step: Natural
    """Just before this step of the episode."""
    size: Real = 1.0
    """The length of what is added."""
    direction: list[Real] | None = None
    """A number for each entry of the state. null is a random direction, the same in every episode."""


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
    metric: str | None = None
    """What picks the best checkpoint, fills `auc` and `final`, and ranks a sweep. If null, the agent's own."""
    maximize: bool | None = None
    """If null: true, unless the metric is the agent's own and is an error."""
    env: dict[str, Any] = Field(default={})
    """Keys of `env` that evaluation replaces or adds to."""
    opponents: dict[str, Player] | None = None
    """Teams: groups, sides or agents, and who plays each: random, a run, or module:function. If they cover all that
    learn, the run takes each side in turn. null is random for all where there are rivals; {} is the run itself."""
    lesion: list[Natural] = Field(default=[])
    """Units of the cell whose outputs are held at zero, inside the recurrence too."""
    push: Push | None = None


class StopConfig(Schema):
    target: Real | None = None
    """Finish once an evaluation reaches this."""
    seconds: Positive | None = None
    """Finish after this much training time. Start-up, evaluation and saving do not count."""


class CheckpointConfig(Schema):
    every: Natural = 5000
    """Steps between checkpoints; 0 keeps only the last and the best."""
    keep: Count = 3


class RunConfig(Schema):
    agent: SerializeAsAny[AgentConfig]
    env: SerializeAsAny[EnvConfig]
    buffer: SerializeAsAny[BufferConfig]
    label: Annotated[str, Field(max_length=200)] | None = None
    """The run's name in tables and figures."""
    tracker: Annotated[Literal["wandb", "mlflow"] | None, BeforeValidator(_none_as_null)] = None
    seed: Natural = 0
    steps: Count = 50_000
    episodes: Count | None = None
    """Linear agents only: a budget in episodes. `steps`, and every schedule, then count episodes."""
    runs: Count | None = None
    """Linear agents only: independent repetitions to average."""
    eval: EvalConfig = EvalConfig()
    stop: StopConfig = StopConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    log_every: Natural = 200
    """Steps between diagnostics in TensorBoard; 0 turns them off."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    threads: Annotated[Literal["auto"] | Annotated[Count, Field(le=1024)], WrapValidator(_threads)] = "auto"
    objective: Literal["auto", "auc", "final"] = "auto"
    """What sweeps rank by; auto is auc for linear agents and final for the rest."""
    init_from: FilePath | None = None
    """A run folder or checkpoint whose weights this run starts from."""
    import_path: list[FilePath] = Field(default=[])
    """Folders searched for users' own modules, after the installed packages."""
    env_set: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], _Variable] = Field(default={})
    """Environment variables, set whenever the run's env or trainer is built: `hydra.job.env_set`."""
    from_variables: list[variables.Secret] = Field(default=[])
    """Filled in: the values that came from environment variables, which no file outside `.hydra/` may hold."""

    @model_validator(mode="after")
    def _interventions_have_units(self) -> Self:
        units = self.agent.cell_units
        if (self.eval.lesion or self.eval.push) and not units:
            raise ValueError("eval.lesion and eval.push need one agent with a cell, such as agent=rnn_sac")
        if max(self.eval.lesion, default=-1) >= units:
            raise ValueError(f"eval.lesion names the unit {max(self.eval.lesion)}, but the units are 0 to {units - 1}")
        return self

    @model_validator(mode="after")
    def _opponents_have_a_team(self) -> Self:
        if self.eval.opponents and self.agent.needs != TEAM:
            raise ValueError("eval.opponents needs one of the agents for teams, such as agent=ippo")
        return self

    def shown(self) -> dict[str, Any]:
        """For tables, figures and messages."""
        return variables.for_showing(self.plain())

    @property
    def unit(self) -> str:
        """What the run's budget and schedules count."""
        return "episodes" if self.episodes else "steps"

    @property
    def eval_seed(self) -> int:
        return self.seed if self.eval.seed is None else self.eval.seed

    @property
    def eval_mode(self) -> str:
        return self.eval.mode if self.eval.every else "off"

    @property
    def eval_env(self) -> EnvConfig:
        """The env as evaluation builds it: with its training keys at their defaults, and then `eval.env`."""
        schema = type(self.env)
        if not (self.eval.env or schema.training_keys):
            return self.env
        return parse(schema, self._as_evaluated(self.env.plain(), self.eval.env), "eval.env.")

    def _as_evaluated(self, env: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        standard = {key: value for key, value in env.items() if key not in self.env.training_keys}
        evaluated = dict(merged(standard, changes))
        # Mappings merge, so null is the way to shed the training env's.
        for key in ("kwargs", "wrappers"):
            if key in standard and changes.get(key, 0) is None:
                evaluated[key] = type(standard[key])()
        return evaluated

    def score(self, own_metric: str, own_maximize: bool) -> tuple[str, bool]:
        """The metric that the run is judged by, and whether more is better, given the trainer's own."""
        metric = self.eval.metric or own_metric
        return metric, (own_maximize or metric != own_metric) if self.eval.maximize is None else self.eval.maximize

    @property
    def ranked_by(self) -> str:
        return self.agent.usual_objective if self.objective == "auto" else self.objective

    def input_files(self) -> dict[str, str]:
        """The path of each file that the env reads, by key."""
        files = {f"env.{key}": getattr(self.env, key) for key in self.env.file_keys}
        files |= {f"eval.env.{key}": self.eval.env.get(key) for key in self.env.file_keys}
        return {key: str(path) for key, path in files.items() if path and path not in self.env.no_files}

    def with_files(self, files: Mapping[str, Path | str]) -> Self:
        def under(prefix: str) -> dict[str, str]:
            return {key.removeprefix(prefix): str(path) for key, path in files.items() if key.startswith(prefix)}

        evaluation = self.eval.model_copy(update={"env": self.eval.env | under("eval.env.")})
        return self.model_copy(update={"env": self.env.model_copy(update=under("env.")), "eval": evaluation})

    def task_values(self, values: dict[str, Any] | None = None) -> dict[str, Any]:
        """What decides the task that the run is scored on, by key under `env`. `values` stand in for `plain()`."""
        values = values or self.plain()
        evaluated = self._as_evaluated(values["env"], values["eval"]["env"])
        evaluated |= {"budget": "episodes"} if self.episodes else {}
        evaluated |= {key: values["agent"][key] for key in self.agent.task_keys if values["agent"].get(key)}
        if (opponents := values["eval"].get("opponents")) is not None:
            evaluated["opponents"] = opponents or "its own"
        return flatten({key: value for key, value in evaluated.items() if key not in self.env.incidental_keys})
