"""From an agent's keys to the program that it runs."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from rlrun.core.errors import InputError, suggest
from rlrun.core.imports import import_object
from rlrun.linear.config import PredictionAgent, UsersRule
from rlrun.linear.declaration import Rule
from rlrun.linear.optimizers import with_decay, with_optimizer
from rlrun.linear.program import Program, trace
from rlrun.linear.rules import RULES


def _users_rule(name: str) -> Rule:
    found = import_object(name, "agent.rule")
    if not isinstance(found, Rule):
        raise InputError(f'agent.rule={name} is not a rule. Put @rlrun.rule(vectors="z", alpha=0.01) above it.')
    return found


def _refuse_other_keys(rule: Rule, name: str, keys: set[str]) -> None:
    for key in sorted(keys - rule.parameters.keys()):
        valid = [*rule.parameters, *UsersRule.model_fields]
        raise InputError(f"Unknown key agent.{key} for agent.rule={name}. {suggest(key, valid)}")


def completed(agent: dict[str, Any]) -> dict[str, Any]:
    """The keys of a user's rule, with its parameters' defaults and its digest, so that a run keeps them."""
    rule, name = _users_rule(agent["rule"]), agent["rule"]
    digest = agent.get("digest") or trace(rule, f"agent.rule={name}").digest
    _refuse_other_keys(rule, name, agent.keys() - UsersRule.model_fields.keys())
    return {key: float(one.default) for key, one in rule.parameters.items()} | agent | {"digest": digest}


def search_space_of(agent: PredictionAgent) -> Mapping[str, Any]:
    rule = _users_rule(agent.rule) if isinstance(agent, UsersRule) else RULES[agent.kind]
    usual = {name: axis for name, axis in agent.search_space.items() if name in rule.parameters}
    return usual if rule.search_space is None else rule.search_space


@lru_cache
def _built_in(kind: str) -> Program:
    return trace(RULES[kind], f"agent={kind}")


def program_for(agent: PredictionAgent) -> Program:
    if isinstance(agent, UsersRule):
        setting = f"agent.rule={agent.rule}"
        program = trace(_users_rule(agent.rule), setting)
        if agent.digest != program.digest:
            raise InputError(
                f"{setting} has been edited since this run or sweep began, so going on would mix two rules. "
                "Undo the edit, or start a new run."
            )
    else:
        program, setting = _built_in(agent.kind), f"agent={agent.kind}"
    if agent.optimizer != "sgd":
        program = with_optimizer(program, agent.optimizer, setting)
    if agent.alpha_decay_steps and "alpha" not in program.parameters:
        raise InputError(f"agent.alpha_decay_steps needs a step size, alpha, and {setting} has none.")
    return with_decay(program) if agent.alpha_decay_steps else program
