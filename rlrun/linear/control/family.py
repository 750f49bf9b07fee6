"""Linear control, as the rest of rlrun sees it."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rlrun.config.envs import GymEnv
from rlrun.config.groups import CONTROL, Chosen, EnvConfig
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, first_of
from rlrun.core.imports import extend_import_path
from rlrun.core.trainer import Policy, Recording, Trainer
from rlrun.core.types import Metrics, State
from rlrun.families.base import Settings
from rlrun.linear.control.config import AGENTS, BUILT_IN_DEFAULTS, GYMNASIUM_IDS, CompiledEnv, ControlAgent, settings_of
from rlrun.linear.env_config import GymTableConfig, TaskConfig
from rlrun.linear.family import FusingFamily
from rlrun.linear.rules import RULES

if TYPE_CHECKING:
    from rlrun.envs.probe import Findings
    from rlrun.linear.control.learners import Design

_IDLE_KEYS = ("trajectory", "weighting", "target", "metrics", "record", "isolate", "copies", "batched", "curriculum")


def _if_python(kind: str, then: object, otherwise: object) -> object:
    return then if kind == "gym" else otherwise


def _tenth_of(episodes: object) -> int:
    return max(1, int(episodes // 10)) if isinstance(episodes, int | float) else 1


class ControlFamily(FusingFamily):
    name = "control"
    title = "Linear control, with discrete actions"
    serves = CONTROL
    schemas: ClassVar = {"agent": AGENTS, "env": dict.fromkeys(GYMNASIUM_IDS, CompiledEnv)}
    default_agent, default_env = "sarsa", "mountain_car"
    rule_agent = "sarsa"
    baselines = tuple(AGENTS)
    resolvers: ClassVar = {"if_python": _if_python, "tenth_of": _tenth_of}

    def takes(self, env: type[EnvConfig]) -> bool:
        return issubclass(env, CompiledEnv | GymEnv | TaskConfig)

    def refuse_conflicts(self, config: RunConfig) -> None:
        if config.episodes != config.steps:
            raise InputError("Linear control counts episodes. Give episodes=N in place of steps.")
        super().refuse_conflicts(config)
        if config.score("return", True) != ("return", True):
            raise InputError("Linear control is scored by its return. Leave out eval.metric and eval.maximize.")
        for env in config.env, config.eval_env:
            defaults = type(env).defaults()
            if key := first_of(key for key in _IDLE_KEYS if key in defaults and getattr(env, key) != defaults[key]):
                raise InputError(f"env.{key} has no effect on linear control.")
        assert isinstance(config.agent, ControlAgent)
        usual = GymTableConfig.defaults()["discount"]
        if config.agent.gamma is not None and getattr(config.env, "discount", usual) not in (usual, config.agent.gamma):
            raise InputError("agent.gamma takes the place of env.discount. Give one of them.")

    def _design(self, config: RunConfig) -> "Design":
        from rlrun.linear.control.learners import Design
        from rlrun.linear.control.worlds import open_world

        assert isinstance(config.agent, ControlAgent)
        extend_import_path(config.import_path)
        with closing(open_world(config.env, config.agent, "training")) as world:
            return Design(config, world)

    def check(self, config: RunConfig) -> None:
        self._design(config)

    def settings_per_job(self, config: RunConfig) -> int:
        return self._design(config).settings_per_job

    def preload(self) -> None:
        import rlrun.linear.control.trainer  # noqa: F401

        super().preload()

    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer:
        from rlrun.linear.control.trainer import ControlTrainer

        return ControlTrainer(config, settings or None)

    def probe_env(self, config: RunConfig) -> "list[Findings]":
        if not isinstance(config.env, GymEnv):
            return []
        from rlrun.envs.episodes import simulator_for
        from rlrun.envs.probe import probe_envs

        return probe_envs(config, partial(simulator_for, by_entry=False), 1)

    def complete(self, agent: dict[str, Any], chosen: Chosen) -> dict[str, Any]:
        from rlrun.linear.learner import completed

        built_in = RULES[agent["rule"]].parameters if agent["rule"] in RULES else {}
        defaults = {name: value for name, value in BUILT_IN_DEFAULTS.items() if name in built_in}
        return completed(defaults | agent, ControlAgent.model_fields)

    def fusable(self, agent: dict[str, Any]) -> list[str]:
        return settings_of(agent)

    def evaluate(self, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
        assert isinstance(config.agent, ControlAgent)
        if config.agent.digest:
            # Acting needs no rule, and so none of the user's code.
            plain = {"rule": "td", "digest": None, "trace": "accumulating", "alpha": 1.0, "lmbda": 0.0}
            config = config.model_copy(update={"agent": config.agent.model_copy(update=plain)})
        return super().evaluate(config, state, recording)

    def policy(self, config: RunConfig, state: State) -> Policy:
        from rlrun.linear.control.policy import ControlPolicy

        return ControlPolicy(config, state)

    def export(self, config: RunConfig, state: State, path: Path) -> None:
        raise InputError(
            "There is no export for linear control. rlrun.load gives the policy, and weights.npy its weights."
        )
