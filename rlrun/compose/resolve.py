"""Interpolations, and Hydra's errors in our words."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.run import RunConfig
from rlrun.config.tree import flatten, updated
from rlrun.core.errors import InputError, missing_extra, suggest
from rlrun.families.registry import FAMILIES, parse_run

_EXTRAS = {"joblib": "joblib", "ray": "ray", "submitit_local": "slurm", "submitit_slurm": "slurm", "optuna": "optuna"}

for _family in FAMILIES.values():
    for _name, _resolver in _family.resolvers.items():
        OmegaConf.register_new_resolver(f"rlrun.{_name}", _resolver, replace=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if group.startswith("hydra/") and name in _EXTRAS:
            raise missing_extra(f"{group}={name}", _EXTRAS[name]) from error
        raise InputError(f"Unknown {group or 'config'}={name}. {suggest(name, error.options or [])}") from error
    except (HydraException, OmegaConfBaseException) as error:
        cause: BaseException | None = error
        while cause := cause and (cause.__cause__ or cause.__context__):
            if isinstance(cause, InputError):
                raise cause from None
        where = f"{error.full_key}: " if isinstance(error, OmegaConfBaseException) and error.full_key else ""
        reason = str(error).partition("\n    full_key")[0].strip() or str(error.__cause__)
        raise InputError(where + reason) from error


def unresolved(config: DictConfig) -> dict[str, Any]:
    """A composed config as plain values, without Hydra's own node."""
    values = OmegaConf.to_container(OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]))
    assert isinstance(values, dict)
    return {str(key): value for key, value in values.items()}


def interpolations(values: Mapping[str, Any]) -> list[str]:
    return [str(value) for value in flatten(values).values() if "${" in str(value)]


def resolve(values: Mapping[str, Any], changes: Mapping[str, Any] | None = None) -> RunConfig:
    """Make the changes, fill in the interpolations, and check the result."""
    changed: Any = updated(values, changes or {})
    if interpolations(changed):
        with plain_errors():
            changed = OmegaConf.to_container(OmegaConf.create(changed), resolve=True)
    return parse_run(changed)
