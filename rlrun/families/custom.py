"""Users' own trainers, named by `agent._target_`."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar

from rlrun.config.groups import CustomAgent
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, explain
from rlrun.core.imports import import_object
from rlrun.core.trainer import Policy, Recording, Trainer
from rlrun.core.types import Metrics, State
from rlrun.families.base import Family, Settings


def _agent(config: RunConfig) -> CustomAgent:
    assert isinstance(config.agent, CustomAgent)
    return config.agent


def _class_of(config: RunConfig) -> type[Trainer]:
    name = _agent(config).target
    target = import_object(name, "agent._target_")
    if not (isinstance(target, type) and issubclass(target, Trainer)):
        raise InputError(f"agent._target_={name} is not a subclass of rlrun.Trainer.")
    return target


def _gives_policy(target: type[Trainer]) -> bool:
    """An ordinary method or attribute called `policy` is the trainer's own affair."""
    member = inspect.getattr_static(target, "policy")
    return isinstance(member, classmethod | staticmethod) and member is not vars(Trainer)["policy"]


class CustomFamily(Family):
    name, title = "custom", "Your own trainers"
    schemas: ClassVar = {"agent": {"custom": CustomAgent}}

    def __init__(self, env_families: Mapping[str, Family]) -> None:
        self._env_families = env_families

    def refuse_conflicts(self, config: RunConfig) -> None:
        """Only the trainer knows what it can take."""

    def check(self, config: RunConfig) -> None:
        _class_of(config)

    def trainer(self, config: RunConfig, settings: Settings | None) -> Trainer:
        target: Callable[..., Trainer] = _class_of(config)
        try:
            return target(config, **_agent(config).arguments)
        except (TypeError, ValueError) as error:
            raise InputError(f"agent._target_={_agent(config).target} cannot be built. {explain(error)}") from error

    def maximizes(self, config: RunConfig) -> bool:
        return _class_of(config).maximize

    def evaluate(self, config: RunConfig, state: State, recording: Recording | None) -> Metrics:
        """By the trainer's own methods if it has them, and else by playing its policy."""
        target = _class_of(config)
        needed = ["adopt", "record"] if recording else ["adopt"]
        if _gives_policy(target) and any(getattr(target, name) is getattr(Trainer, name) for name in needed):
            return self._env_families[config.env.family].play(config, self.policy(config, state), recording)
        return super().evaluate(config, state, recording)

    def user_code(self, config: RunConfig) -> list[str]:
        return [f"agent._target_={_agent(config).target}"]

    def policy(self, config: RunConfig, state: State) -> Policy:
        target = _class_of(config)
        if not _gives_policy(target):
            raise InputError(f"{target.__name__} gives no policy: it has no class method policy(config, state).")
        policy = target.policy(config, state)
        if not all(callable(getattr(policy, name, None)) for name in ("reset", "act")):
            raise InputError(f"{target.__name__}.policy gave {policy!r}; a policy has reset() and act().")
        return policy

    def export(self, config: RunConfig, state: State, path: Path) -> None:
        raise InputError("There is no export for your own trainers. rlrun.load gives their policy.")
