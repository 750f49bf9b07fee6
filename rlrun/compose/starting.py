"""`init_from`: a new run takes the shape of the networks that it starts from."""

from typing import Any

from rlrun.config import variables
from rlrun.config.tree import overlap
from rlrun.core.errors import InputError
from rlrun.registry import schema_of


def _names_code(value: Any) -> bool:
    return isinstance(value, str) and (":" in value or "." in value)


def with_networks_of(source: dict[str, Any], values: dict[str, Any], chosen: list[str]) -> dict[str, Any]:
    """`values`, with the `source` run's network keys, but for those that the user has `chosen`."""
    agent, stored = dict(values["agent"]), source["agent"]
    schema: Any = schema_of("agent", agent)
    stored_schema: Any = schema_of("agent", stored)
    if schema.needs != stored_schema.needs:
        return values
    taken = []
    for key in schema.network_keys:
        if key not in stored or key not in schema.model_fields or f"agent.{key}" in chosen:
            continue
        if _names_code(stored[key]) and stored[key] != agent.get(key):
            raise InputError(
                f"init_from={values['init_from']} needs code that the run names. Importing that runs it. "
                f"If you trust the run, add agent.{key}={stored[key]}."
            )
        taken.append(f"agent.{key}")
        if not any(overlap(f"agent.{key}", name) for name in chosen):
            agent[key] = stored[key]
        elif isinstance(stored[key], dict) and isinstance(agent.get(key), dict):
            agent[key] = stored[key] | agent[key]
    secrets = [entry for entry in source[variables.KEY] if ".".join(map(str, entry["route"][:2])) in taken]
    return values | {"agent": agent, variables.KEY: values[variables.KEY] + secrets}
