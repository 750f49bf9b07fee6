"""The whole config of one run."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, ValidationError, WrapValidator

from rlrun.config.groups import AgentConfig, BufferConfig, CustomAgent, EnvConfig
from rlrun.config.kinds import FAMILIES, KINDS, schema_of
from rlrun.config.schema import Count, FilePath, Natural, Positive, Schema, parse
from rlrun.core.errors import InputError, nearest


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
        if self.objective != "auto":
            return self.objective
        return "auc" if self.agent.family == "prediction" else "final"

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


def parse_run(values: Mapping[str, Any]) -> RunConfig:
    _hint_at_other_agents(values.get("agent"))
    groups = {
        group: parse(schema_of(group, values.get(group)), values[group], f"{group}.")
        for group in ("agent", "env", "buffer")
    }
    config = parse(RunConfig, {**values, **groups})
    _check_together(config)
    return config


def _hint_at_other_agents(agent: Any) -> None:
    """A key that this agent lacks may have been meant for another."""
    schema = schema_of("agent", agent)
    for key in [] if schema is CustomAgent else agent.keys() - schema.model_fields.keys():
        every_key = {name for other in KINDS["agent"].values() for name in other.model_fields}
        for meant in set(nearest(str(key), every_key)) - set(schema.model_fields):
            owners = [kind for kind, other in KINDS["agent"].items() if meant in other.model_fields]
            guess = "It" if meant == key else f"Did you mean agent.{meant}? That"
            raise InputError(
                f"Unknown key agent.{key} for {agent['kind']}. {guess} belongs to: {', '.join(owners)}. "
                f"Valid here: {', '.join(sorted(schema.model_fields))}."
            )


def _check_together(config: RunConfig) -> None:
    agent, name = config.agent, config.agent.family
    if name == "custom":
        return
    if config.env.family != name or config.buffer.kind != agent.buffer_kind:
        raise InputError(
            f"A {agent.kind} agent needs an env of the {name} family and the {agent.buffer_kind} buffer, "
            f"not {config.env.kind} and {config.buffer.kind}. `rlrun list` shows what goes together."
        )
    family = FAMILIES[name]
    if (config.runs is None) == family.averages_runs:
        raise InputError("runs is for prediction agents, which require it. For others, sweep over seed.")
    if config.eval_mode == "interleaved" and family.averages_runs:
        raise InputError(f"eval.mode=interleaved needs episodes to play; {name} has episodes or off.")
    if config.device not in ("auto", "cpu") and not family.uses_gpu:
        raise InputError(f"device={config.device}: {name} agents run on the CPU. Valid: auto, cpu.")
