"""Filling in the values that a checkpoint leaves out because they came from environment variables."""

import os
from contextlib import suppress
from typing import Any

from rlrun.config import variables
from rlrun.config.tree import at, escaped, put, updated


def _from_environment(stored: dict[str, Any], secret: variables.Secret) -> Any:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    # One interpolation may read another.
    tree = escaped(stored)
    for other in variables.missing(stored):
        put(tree, other.route, other.text)
    with suppress(OmegaConfBaseException):
        config = OmegaConf.create(tree | {"wanted": [secret.text]})
        return at(OmegaConf.to_container(config.wanted, resolve=True), [0])
    return secret.text


def revealed(stored: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """From `own`, the config in the run's folder, or else from the environment. What neither has stays missing."""
    values = updated(stored, {})
    kept = {(secret.key, secret.text): secret for secret in variables.secrets_in(own)}
    entries = {secret.key: secret for secret in variables.secrets_in(stored)}
    for secret in variables.missing(stored):
        if source := kept.get((secret.key, secret.text)):
            put(values, secret.route, at(own, secret.route))
            entries[secret.key] = source
        elif secret.chooses_hardware:
            del values["env_set"][secret.route[1]]
        elif all(name in os.environ for name in secret.variables):
            put(values, secret.route, _from_environment(stored, secret))
            read = {name: os.environ[name] for name in secret.variables}
            entries[secret.key] = secret.model_copy(update={"variables": read})
    values[variables.KEY] = [secret.plain() for secret in entries.values() if secret.route[0] != "env_set"]
    return values
