"""Writing files so that a crash cannot tear them, and reading them as people save them."""

import csv
import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.errors import InputError

PARTIAL = ".partial"
DEEPEST = 40
"""Levels of lists and mappings in any input."""
TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a path to write; `path` then changes all at once, or not at all."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield partial
        if durable:
            sync(partial)
        partial.replace(path)
        if durable:
            sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, durable: bool = True) -> None:
    with replacing(path, durable) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def _without_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    """Strict JSON, which any tool reads: NaN and infinity become null."""
    write_text(path, json.dumps(_without_nan(value), indent=2, ensure_ascii=False) + "\n", durable)


def write_npy(path: Path, array: Any) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, array)


def write_npz(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return ""
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value
    return value


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: list[str]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.write(csv_lines([columns]))
        file.writelines(csv_lines([[row.get(column) for column in columns]]) for row in rows)


def read_text(path: Path, most_bytes: float = math.inf) -> str:
    """Text with plain newlines, whatever byte-order mark and line ends it was saved with."""
    try:
        if (size := path.stat().st_size) > most_bytes:
            raise InputError(
                f"{path} has {size / 2**20:,.1f} MiB; the limit for such a file is {most_bytes / 2**20:g}."
            )
        data = path.read_bytes()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from error


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key {max(names, key=names.count)!r} appears twice")
    return mapping


def read_json(path: Path, most_bytes: float = math.inf) -> Any:
    text = read_text(path, most_bytes)
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}.") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from error
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}.") from None
