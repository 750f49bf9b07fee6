"""Type aliases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator
Metrics = dict[str, float]
State = dict[str, Any]
"""Nested dicts and lists whose leaves are NumPy arrays or JSON values."""
