"""What a family declares. The runner, the sweeper and the report ask it, and know no family by name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import closing
from typing import TYPE_CHECKING, Any, ClassVar, cast

from rlrun.config.envs import EpisodicEnv
from rlrun.core.errors import InputError, first_of, suggest

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from pathlib import Path

    from rlrun.analysis.parts import ReportStyle, Section
    from rlrun.analysis.runs import Run
    from rlrun.config.groups import Chosen, EnvConfig
    from rlrun.config.run import RunConfig
    from rlrun.config.schema import Schema
    from rlrun.core.trainer import Policy, Recording, Trainer
    from rlrun.core.types import Metrics, State
    from rlrun.envs.probe import Findings
    from rlrun.families.episodic import EpisodicTrainer

Settings = dict[str, list[float]]
"""The points of a sweep that one trainer advances together, by key."""


class Family(ABC):
    """A subclass imports its parts inside its methods, so that a framework loads only when its family runs."""

    name: ClassVar[str]
    title: ClassVar[str]
    serves: ClassVar[str]
    """What its agents need of an env."""
    schemas: ClassVar[Mapping[str, Mapping[str, type[Schema]]]]
    """By group, then by the `kind` that selects each. Stored runs name kinds, not classes, so code can move."""
    default_agent: ClassVar[str]
    """The partner of an env that is named alone."""
    default_env: ClassVar[str]
    """The partner of an agent that is named alone."""
    baselines: ClassVar[tuple[str, ...]] = ()
    """The agents that `experiment=compare` tries, unless others are named."""
    rule_agent: ClassVar[str] = "rule"
    """The one that such a comparison gives a user's `agent.rule` to."""
    compared_steps: ClassVar[int | None] = None
    """The most steps that such a comparison gives a run, unless told otherwise."""
    resolvers: ClassVar[Mapping[str, Callable[..., Any]]] = {}
    """Interpolations that its YAML files use, as `${rlrun.NAME:...}`."""
    uses_gpu: ClassVar[bool] = False
    plays_episodes: ClassVar[bool] = True
    """If not, its score is the mean of `runs` repetitions, whether or not it is evaluated."""
    export_name: ClassVar[str] = ""

    # Configs

    def complete(self, agent: dict[str, Any], chosen: Chosen) -> dict[str, Any]:
        """A new run's agent, with the keys that the code under its `naming_key` declares."""
        return agent

    def takes(self, env: type[EnvConfig]) -> bool:
        return env.offers == self.serves

    def refuse_conflicts(self, config: RunConfig) -> None:
        """Refuse values that are each valid, but not together."""
        agent, name = config.agent, self.title.lower()
        buffer = agent.buffer_for(agent.plain())
        if not self.takes(type(config.env)) or config.buffer.kind != buffer:
            raise InputError(
                f"A {agent.kind} agent needs {agent.needs} and the {buffer} buffer, "
                f"not {config.env.kind} and {config.buffer.kind}. `rlrun list` shows what goes together."
            )
        if (config.runs is None) != self.plays_episodes:
            raise InputError("runs is for linear agents, which require it. For others, sweep over seed.")
        if config.episodes and self.plays_episodes:
            raise InputError("A budget in episodes is for linear agents. Set steps, or for evaluation eval.episodes.")
        if config.episodes not in (None, config.steps):
            raise InputError(f"episodes={config.episodes} takes the place of steps={config.steps}. Give one of them.")
        if config.eval_mode == "interleaved" and not self.plays_episodes:
            raise InputError(f"eval.mode=interleaved is not for {name}. Valid: episodes, off.")
        if (key := first_of(config.eval.env.keys() & {"kind", "copies", "curriculum"})) is not None:
            raise InputError(f"eval.env.{key} means nothing to an evaluation.")
        self._refuse_unknown_score(config)
        if config.device not in ("auto", "cpu") and not self.uses_gpu:
            raise InputError(f"device={config.device}: {name} agents run on the CPU. Valid: auto, cpu.")

    def _refuse_unknown_score(self, config: RunConfig) -> None:
        env, metric = config.eval_env, config.eval.metric
        if isinstance(env, EpisodicEnv) and metric not in (None, *env.scores) and not self.may_report(str(metric)):
            key = str(metric).removesuffix("_mean")
            cure = f"Write eval.metric={key}" if key in env.scores else f"For a key of info, add env.metrics=[{key}]"
            raise InputError(f"Unknown eval.metric={metric}. {suggest(key, env.scores)} {cure}.")

    def search_space(self, config: RunConfig) -> Mapping[str, Any]:
        """As in `AgentConfig`. A user's code may declare its own."""
        return config.agent.search_space

    def may_report(self, metric: str) -> bool:
        """True for a metric that only `check` can tell, since the env decides it."""
        return False

    @abstractmethod
    def check(self, config: RunConfig) -> None:
        """Refuse what the schemas cannot see, such as a missing env or file, before a sweep starts."""

    # Training

    def preload(self) -> None:  # noqa: B027
        """Import what every run needs, in a process that will fork. It must start no work on threads or devices."""

    @abstractmethod
    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer: ...

    def probe_env(self, config: RunConfig) -> list[Findings]:
        """What short probes of the training env and the evaluation env find."""
        return []

    def announce_probes(self, config: RunConfig) -> list[str]:
        """Gives the keys of `env.metrics` that they did not meet."""
        return [key for findings in self.probe_env(config) for key in findings.announce()]

    def new_trainer(self, config: RunConfig, settings: Settings | None = None) -> Trainer:
        """For a run from its start, or an evaluation: the env is probed first."""
        awaited = self.announce_probes(config)
        trainer = self.trainer(config, settings)
        if awaited:
            cast("EpisodicTrainer", trainer).watch.awaited = awaited
        return trainer

    def maximizes(self, config: RunConfig) -> bool:
        return config.score("return", True)[1]

    def fusable(self, agent: dict[str, Any]) -> list[str]:
        """Those keys of an agent whose values one trainer can advance together."""
        return []

    def depends_on_seed(self, config: RunConfig) -> bool:
        """If not, a rerun on a fresh seed would only repeat its score."""
        return True

    def settings_per_job(self, config: RunConfig) -> int:
        return 1

    # After training

    def evaluate(self, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
        """Score what a checkpoint learned."""
        with closing(self.trainer(config, None)) as trainer:
            trainer.adopt(state)
            return trainer.record(recording) if recording else trainer.evaluate()

    def user_code(self, config: RunConfig) -> list[str]:
        """The settings, as `key=value`, that name code which `policy` and `export` would import."""
        return []

    @abstractmethod
    def policy(self, config: RunConfig, state: State) -> Policy: ...

    @abstractmethod
    def export(self, config: RunConfig, state: State, path: Path) -> None: ...

    def play(self, config: RunConfig, policy: Policy, recording: Recording | None) -> Metrics:
        """Evaluate anyone's policy on one of this family's envs."""
        raise InputError(f"env={config.env.kind} has no episodes to play.")

    # Reports

    def file_content(self, key: str, path: Path) -> bytes:
        """Equal for two input files that mean the same. `key` is one of the env's `file_keys`."""
        return path.read_bytes()

    def report(self, title: str, runs: list[Run], look: ReportStyle) -> Section:
        """The section on one task."""
        from rlrun.analysis.control import control_section

        return control_section(title, runs, look)

    def draw_sweep(self, sweep: Path, runs: list[Run]) -> None:  # noqa: B027
        """Write the figures that a sweep over `fusable` keys ends with."""
