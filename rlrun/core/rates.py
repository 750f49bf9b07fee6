"""Reading recorded neurons' rates."""

import math
import zipfile
from pathlib import Path

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array

AXES = ("condition", "time", "neuron")
_MOST_BYTES = 2**31


def read_rates(path: str | Path) -> tuple[Array, Array]:
    """The rates by condition, time and neuron, with NaN where there are none; and each condition's value."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
                raise InputError(f"{path} holds more than 2 GiB. Average its trials by condition first.")
        with np.load(path) as file:
            arrays = {name.lower(): file[name] for name in file.files}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as an .npz of numbers: {error}") from None
    conditions = arrays.pop("conditions", None)
    if "rates" not in arrays and len(arrays) != 1:
        raise InputError(f"{path} should have an array called rates, but has: {', '.join(arrays) or 'none'}.")
    rate_ktn = arrays["rates"] if "rates" in arrays else next(iter(arrays.values()))
    if rate_ktn.ndim != len(AXES) or rate_ktn.dtype.kind not in "biuf" or not math.prod(rate_ktn.shape):
        raise InputError(
            f"{path}: the rates should be numbers with the axes ({', '.join(AXES)}), "
            f"not {rate_ktn.dtype} of shape {rate_ktn.shape}."
        )
    if np.isinf(rate_ktn).any() or np.isnan(rate_ktn).all():
        raise InputError(f"{path}: the rates should be finite, with NaN only where one is missing.")
    conditions = np.arange(len(rate_ktn)) if conditions is None else conditions.ravel()
    if conditions.dtype.kind not in "biuf" or not len(np.unique(conditions)) == len(conditions) == len(rate_ktn):
        raise InputError(
            f"{path}: the condition axis has {len(rate_ktn)} entries, so conditions needs as many numbers."
        )
    return rate_ktn.astype(np.float64), conditions.astype(np.float32)
