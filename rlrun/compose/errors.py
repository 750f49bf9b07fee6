"""Hydra's errors in our words."""

from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException

from rlrun.core.errors import InputError, missing_extra, suggest

_EXTRAS = {"joblib": "joblib", "ray": "ray", "submitit_local": "slurm", "submitit_slurm": "slurm"}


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
