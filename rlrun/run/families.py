"""Where each family keeps its parts. They are named, not imported, so that only the one in use loads."""

import pkgutil
from collections.abc import Callable
from typing import Any

from rlrun.config.groups import CustomAgent
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, explain
from rlrun.core.imports import extend_import_path, import_object
from rlrun.core.trainer import Trainer

_PARTS = {
    "sac": {
        "check": "limits:check",
        "trainer": "trainer:SacTrainer",
        "policy": "policy:SacPolicy",
        "export": "export:export",
        "export name": "export:NAME",
    },
    "pursuit": {
        "check": "limits:check",
        "trainer": "trainer:TeamTrainer",
        "policy": "policy:TeamPolicy",
        "export": "export:export",
        "export name": "export:NAME",
    },
    "prediction": {
        "check": "limits:check",
        "trainer": "trainer:PredictionTrainer",
        "chunk size": "limits:settings_per_chunk",
    },
}


def has_part(config: RunConfig, name: str) -> bool:
    return name in _PARTS.get(config.agent.family, {})


def part(config: RunConfig, name: str) -> Any:
    family = config.agent.family
    if not has_part(config, name):
        hint = " What they learned is in weights.npy." if family == "prediction" else ""
        raise InputError(f"There is no {name} for {family} agents.{hint}")
    return pkgutil.resolve_name(f"rlrun.agents.{family}.{_PARTS[family][name]}")


def _custom_class(agent: CustomAgent) -> type[Trainer]:
    target = import_object(agent.target, "agent._target_")
    if not (isinstance(target, type) and issubclass(target, Trainer)):
        raise InputError(f"agent._target_={agent.target} is not a subclass of rlrun.Trainer.")
    return target


def check(config: RunConfig) -> None:
    """Refuse what the schemas cannot see, such as a missing env or file, without loading a framework."""
    extend_import_path(config.import_path)
    if isinstance(config.agent, CustomAgent):
        _custom_class(config.agent)
    else:
        part(config, "check")(config)


def maximizes(config: RunConfig) -> bool:
    if isinstance(config.agent, CustomAgent):
        extend_import_path(config.import_path)
        return _custom_class(config.agent).maximize
    return config.agent.family != "prediction"


def build_trainer(config: RunConfig, settings: dict[str, list[float]] | None = None) -> Trainer:
    """`settings` are the points of a sweep that one trainer advances together, by parameter."""
    extend_import_path(config.import_path)
    if not isinstance(config.agent, CustomAgent):
        trainer: Trainer = part(config, "trainer")(config, *([settings] if settings else []))
        return trainer
    target: Callable[..., Trainer] = _custom_class(config.agent)
    try:
        trainer = target(config, **config.agent.arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"agent._target_={config.agent.target} cannot be built. {explain(error)}") from error
    return trainer
