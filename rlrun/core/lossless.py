"""Config values in strict JSON, which by itself has only text keys and finite numbers."""

import json
import math
from typing import Any


def encode(value: Any) -> Any:
    """What JSON lacks becomes an object whose one key is `$pairs`, `$float` or `$bytes`."""
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {"$pairs": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    return {"$bytes": value.hex()} if isinstance(value, bytes) else value


def decode(value: Any) -> Any:
    match value:
        case {"$pairs": pairs}:
            return {decode(key): decode(item) for key, item in pairs}
        case {"$float": text}:
            return float(text)
        case {"$bytes": text}:
            return bytes.fromhex(text)
        case dict():
            return {key: decode(item) for key, item in value.items()}
        case list():
            return [decode(item) for item in value]
    return value


def identity(value: Any) -> str:
    """Equal for equal values: NaN is itself, and 1, 1.0, true and '1' are four things."""
    return json.dumps(encode(value), sort_keys=True)
