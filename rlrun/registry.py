"""Every family, and the way from plain values to a checked config and its trainer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import Any

from rlrun.config import variables
from rlrun.config.groups import ANYTHING, AgentConfig, Chosen, NoBuffer
from rlrun.config.run import RunConfig
from rlrun.config.schema import Schema, parse
from rlrun.core.environment import variables_set
from rlrun.core.errors import InputError, MissingValueError, nearest, suggest
from rlrun.core.imports import extend_import_path
from rlrun.core.trainer import Trainer
from rlrun.custom import CustomFamily
from rlrun.families.base import Family, Settings
from rlrun.linear.control.family import ControlFamily
from rlrun.linear.family import LinearFamily
from rlrun.solo.family import SoloFamily
from rlrun.teams.family import TeamsFamily

BUILT_IN_FAMILIES: dict[str, Family] = {
    family.serves: family for family in (SoloFamily(), TeamsFamily(), LinearFamily(), ControlFamily())
}
FAMILIES = BUILT_IN_FAMILIES | {ANYTHING: CustomFamily(BUILT_IN_FAMILIES)}
"""By what their agents need."""

KINDS: dict[str, dict[str, type[Schema]]] = {
    group: {kind: schema for family in FAMILIES.values() for kind, schema in family.schemas.get(group, {}).items()}
    for group in ("agent", "env", "buffer")
}
KINDS["buffer"]["none"] = NoBuffer


def family_of(config: RunConfig) -> Family:
    return FAMILIES[config.agent.needs]


def family_of_kind(agent_kind: Any) -> Family:
    """For stored values, which may not parse. An agent that no built-in family knows is a user's own."""
    known = (family for family in BUILT_IN_FAMILIES.values() if str(agent_kind) in family.schemas["agent"])
    return next(known, FAMILIES[ANYTHING])


def schema_of(group: str, values: Any) -> type[Schema]:
    if not isinstance(values, Mapping):
        raise InputError(f"The config has no {group}.")
    kind = values.get("kind", "custom" if "_target_" in values else None)
    if kind is None:
        raise InputError(
            f"This {group} does not say what it builds on. Start its file with `defaults: [NAME, _self_]`, "
            f"where NAME is a built-in {group}; `rlrun list` shows them."
        )
    if str(kind) not in KINDS[group]:
        raise InputError(f"Unknown {group}.kind={kind}. {suggest(str(kind), KINDS[group])}")
    schema = KINDS[group][kind]
    return schema.for_values(values) if issubclass(schema, AgentConfig) else schema


def completed_agent(agent: Any, import_path: Any, chosen: Chosen) -> Any:
    """For a new run. What is wrong with the values is left for `parse_run` to name."""
    schema: Any = KINDS["agent"].get(str(agent.get("kind"))) if isinstance(agent, dict) else None
    if not (schema and isinstance(agent.get(schema.naming_key), str)):
        return agent
    extend_import_path(import_path if isinstance(import_path, list) else [])
    return FAMILIES[schema.needs].complete(agent, chosen)


def parse_run(values: Mapping[str, Any]) -> RunConfig:
    _hint_at_other_agents(values.get("agent"))
    groups, missing = {}, []
    for group in KINDS:
        schema = schema_of(group, values.get(group))
        try:
            groups[group] = parse(schema, values[group], f"{group}.")
        except MissingValueError as error:
            # A wrong value elsewhere is reported first.
            groups[group] = schema.model_construct()
            missing.append(error)
    config = parse(RunConfig, {**values, **groups})
    if missing:
        raise missing[0]
    if config.stop.target is not None and config.eval_mode == "off":
        raise InputError("stop.target needs evaluations, but they are off.")
    variables.remember(config.plain())
    family_of(config).refuse_conflicts(config)
    return config


def _hint_at_other_agents(agent: Any) -> None:
    """A key that this agent lacks may have been meant for another."""
    schema = schema_of("agent", agent)
    for key in [] if schema.model_config.get("extra") == "allow" else agent.keys() - schema.model_fields.keys():
        every_key = {name for other in KINDS["agent"].values() for name in other.model_fields}
        for meant in set(nearest(str(key), every_key)) - set(schema.model_fields):
            owners = [kind for kind, other in KINDS["agent"].items() if meant in other.model_fields]
            guess = "It" if meant == key else f"Did you mean agent.{meant}? That"
            raise InputError(
                f"Unknown key agent.{key} for {agent['kind']}. {guess} belongs to: {', '.join(owners)}. "
                f"Valid here: {', '.join(sorted(schema.model_fields))}."
            )


@contextmanager
def running(config: RunConfig, needed: Sequence[str] = (*KINDS, "eval", "env_set")) -> Iterator[Family]:
    """The family, ready to import the code that `config` names, and with its environment variables set.

    Values under the `needed` keys must not still be waiting for a variable.
    """
    variables.refuse_missing(config.plain(), needed)
    extend_import_path(config.import_path)
    absent = {secret.key for secret in variables.missing(config.plain())}
    with variables_set({name: value for name, value in config.env_set.items() if f"env_set.{name}" not in absent}):
        yield family_of(config)


def trusting(config: RunConfig, trust_code: bool, how: str) -> AbstractContextManager[Family]:
    """The family, for a stored policy that may be a stranger's. `how` is the way to give trust."""
    named = family_of(config).user_code(config)
    if not named:
        return nullcontext(family_of(config))
    if trust_code is not True:
        raise InputError(
            f"This policy needs code that the run names: {', '.join(named)}. Importing that runs it. "
            f"If you trust the run, add {how}."
        )
    return running(config, needed=["agent"])


@contextmanager
def open_trainer(config: RunConfig, settings: Settings | None = None, is_new: bool = True) -> Iterator[Trainer]:
    with (
        running(config) as family,
        closing((family.new_trainer if is_new else family.trainer)(config, settings)) as trainer,
    ):
        yield trainer
