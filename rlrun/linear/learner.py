"""From an agent's keys to the program that it runs."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from rlrun.core.errors import InputError, suggest
from rlrun.core.imports import import_object
from rlrun.linear.config import PredictionAgent, UsersRule
from rlrun.linear.declaration import Rule
from rlrun.linear.optimizers import with_decay, with_optimizer
from rlrun.linear.program import Program, trace
from rlrun.linear.rules import RULES


def rule_named(name: str) -> Rule:
    if name in RULES:
        return RULES[name]
    found = import_object(name, "agent.rule")
    if not isinstance(found, Rule):
        raise InputError(f'agent.rule={name} is not a rule. Put @rlrun.rule(vectors="z", alpha=0.01) above it.')
    return found


def completed(agent: dict[str, Any], own_keys: Collection[str]) -> dict[str, Any]:
    """With its rule's defaults, and the digest of a user's, so that a run keeps them."""
    name = agent["rule"]
    rule = rule_named(name)
    for key in sorted(agent.keys() - {*own_keys, *rule.parameters}):
        raise InputError(
            f"Unknown key agent.{key} for agent.rule={name}. {suggest(key, {*rule.parameters, *own_keys})}"
        )
    for key in sorted(rule.parameters.keys() & own_keys):
        raise InputError(f"agent.rule={name} has a parameter called {key}, which this agent uses itself. Rename it.")
    digest = None if name in RULES else agent.get("digest") or trace(rule, f"agent.rule={name}").digest
    return {key: float(one.default) for key, one in rule.parameters.items()} | agent | {"digest": digest}


def search_space_of(name: str, usual: Mapping[str, Any]) -> Mapping[str, Any]:
    rule = rule_named(name)
    fitting = {key: axis for key, axis in usual.items() if key in rule.parameters}
    return fitting if rule.search_space is None else rule.search_space


@lru_cache
def _built_in(kind: str) -> Program:
    return trace(RULES[kind], f"agent={kind}")


def program_of(name: str, digest: str | None) -> Program:
    if name in RULES:
        return _built_in(name)
    program = trace(rule_named(name), f"agent.rule={name}")
    if digest != program.digest:
        raise InputError(
            f"agent.rule={name} has been edited since this run or sweep began, so going on would mix two rules. "
            "Undo the edit, or start a new run."
        )
    return program


def program_for(agent: PredictionAgent) -> Program:
    if isinstance(agent, UsersRule):
        program, setting = program_of(agent.rule, agent.digest), f"agent.rule={agent.rule}"
    else:
        program, setting = _built_in(agent.kind), f"agent={agent.kind}"
    if agent.optimizer != "sgd":
        program = with_optimizer(program, agent.optimizer, setting)
    if agent.alpha_decay_steps and "alpha" not in program.parameters:
        raise InputError(f"agent.alpha_decay_steps needs a step size, alpha, and {setting} has none.")
    return with_decay(program) if agent.alpha_decay_steps else program
