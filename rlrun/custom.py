"""Users' own trainers, named by `agent._target_`."""

import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ClassVar

from rlrun.config.envs import EpisodicEnv, OutsideEnv
from rlrun.config.groups import ANYTHING, CustomAgent
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, explain_in_place, warn
from rlrun.core.imports import import_object
from rlrun.core.trainer import Policy, Recording, Trainer
from rlrun.core.types import Metrics, State
from rlrun.families.base import Family, Settings

_asked_for_envs = ContextVar("asked_for_envs", default=False)


def _agent(config: RunConfig) -> CustomAgent:
    assert isinstance(config.agent, CustomAgent)
    return config.agent


def _class_of(config: RunConfig) -> type[Trainer]:
    name = _agent(config).target
    target = import_object(name, "agent._target_")
    if not (isinstance(target, type) and issubclass(target, Trainer)):
        raise InputError(f"agent._target_={name} is not a subclass of rlrun.Trainer.")
    return target


def _has_own(target: type[Trainer], name: str) -> bool:
    return inspect.getattr_static(target, name) is not vars(Trainer)[name]


def make_env(config: RunConfig, evaluation: bool) -> Any:
    from rlrun.envs import gym_env

    options = config.eval_env if evaluation else config.env
    if not (isinstance(options, OutsideEnv) and options.is_gymnasium):
        raise InputError(f"rlrun.make_env makes Gymnasium envs, not env={options.kind}.")
    _asked_for_envs.set(True)
    if isinstance(config.agent, CustomAgent):
        return gym_env.make_env_for_users_agent(options, for_scores=evaluation)
    return gym_env.make_env(options, for_scores=evaluation)


def _warn_of_unread_keys(config: RunConfig) -> None:
    unread = ["metrics", "isolate", "copies", "batched", "action_mask"]
    if not _asked_for_envs.get():
        unread += ["wrappers", "observe"]
    defaults = type(config.env).defaults()
    if getattr(config.env, "copies", None) == 1:
        unread.remove("copies")
    keys = [f"env.{name}" for name in unread if getattr(config.env, name, None) not in (False, defaults.get(name))]
    if config.eval.env and not _asked_for_envs.get():
        keys.append("eval.env")
    if keys:
        warn(
            f"{', '.join(keys)} will take effect only if {_agent(config).target} sees to it: it builds its own envs. "
            "rlrun.make_env(config) applies env.observe, env.wrappers and eval.env."
        )


class CustomFamily(Family):
    name = "custom"
    title = "Your own trainers"
    serves = ANYTHING
    schemas: ClassVar = {"agent": {"custom": CustomAgent}}

    def __init__(self, env_families: Mapping[str, Family]) -> None:
        self._env_families = env_families

    def refuse_conflicts(self, config: RunConfig) -> None:
        """Only the trainer knows what it can take. Asking for the evaluation's env checks its keys."""
        _ = config.eval_env

    def check(self, config: RunConfig) -> None:
        _class_of(config)
        if isinstance(config.env, EpisodicEnv) and config.env.curriculum:
            raise InputError("env.curriculum would have no effect on a trainer of your own, which steps its own envs.")

    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer:
        target: Callable[..., Trainer] = _class_of(config)
        _asked_for_envs.set(False)
        try:
            trainer = target(config, **_agent(config).arguments)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"agent._target_={_agent(config).target} cannot be built. {explain_in_place(error)}"
            ) from error
        _warn_of_unread_keys(config)
        return trainer

    def maximizes(self, config: RunConfig) -> bool:
        target = _class_of(config)
        return config.score(target.metric, target.maximize)[1]

    def evaluate(self, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
        """By the trainer's own methods if it has them, and else by playing its policy."""
        target = _class_of(config)
        needed = ["adopt", "record"] if recording else ["adopt"]
        if _has_own(target, "policy") and not all(_has_own(target, name) for name in needed):
            return self._env_families[config.env.offers].play(config, self.policy(config, state), recording)
        return super().evaluate(config, state, recording)

    def user_code(self, config: RunConfig) -> list[str]:
        return [f"agent._target_={_agent(config).target}"]

    def policy(self, config: RunConfig, state: State) -> Policy:
        target = _class_of(config)
        policy = target.policy(config, state)
        if not all(callable(getattr(policy, name, None)) for name in ("reset", "act")):
            raise InputError(f"{target.__name__}.policy gave {policy!r}; a policy has reset() and act().")
        return policy

    def export(self, config: RunConfig, state: State, path: Path) -> None:
        raise InputError("There is no export for your own trainers. rlrun.load gives their policy.")
