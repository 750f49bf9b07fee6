"""A run's replay/ folder: each record of a `Ring` is written once, however many checkpoints refer to it.

Records go to files of raw bytes that only grow. A checkpoint lists the files, how many of their records are its own,
and those records' checksum. So a torn append harms no checkpoint, and a damaged file loses only its own records.
"""

import math
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlrun.core.files import sync
from rlrun.core.ring import Ring
from rlrun.core.types import Array, State

FILES_PER_RING = 20
SPARE_SHARE, LEAST_SPARE_BYTES = 1 / 8, 2**19
"""Records that have left the ring are kept this far back, so that the checkpoint before the latest stays whole."""


class Chunk(NamedTuple):
    start: int
    length: int
    crc32: int

    @property
    def stop(self) -> int:
        return self.start + self.length


@dataclass
class StoredRing:
    """What a checkpoint holds in place of a ring."""

    name: str
    capacity: int
    count: int
    record: dict[str, Any]
    """The layout of a record, as `numpy.dtype` takes it."""
    chunks: list[Chunk]

    def __post_init__(self) -> None:
        self.chunks = [Chunk(*chunk) for chunk in self.chunks]


@dataclass
class Losses:
    files: list[str] = field(default_factory=list)
    records: int = 0
    out_of: int = 0

    @property
    def cause(self) -> str:
        others = f", and {len(self.files) - 1} more could not be read" if len(self.files) > 1 else ""
        return f"{self.files[0]}{others}."


def _describe(record: np.dtype[Any]) -> dict[str, Any]:
    fields = {name: entry[:2] for name, entry in (record.fields or {}).items()}
    return {
        "names": list(fields),
        "formats": [f"{kind.shape or ''}{kind.base.str}" for kind, _ in fields.values()],
        "offsets": [offset for _, offset in fields.values()],
        "itemsize": record.itemsize,
    }


def _swap(node: Any, kind: type, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """`node` with each value of `kind` changed. `change` also gets the keys that lead to it."""
    if isinstance(node, dict):
        return {key: _swap(value, kind, change, f"{path}{key}.") for key, value in node.items()}
    if isinstance(node, list):
        return [_swap(value, kind, change, f"{path}{place}.") for place, value in enumerate(node)]
    return change(path, node) if isinstance(node, kind) else node


def _bytes_of(records: Array) -> memoryview:
    return records.view(np.uint8).data


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: dict[str, StoredRing] = {}
        self._needed_from: dict[str, int] = {}

    def _path(self, name: str, start: int) -> Path:
        return self.folder / f"{Path(name).name}{start:012d}.bin"

    def write(self, state: State) -> State:
        """Put each ring's new records on disk, and give `state` with references in place of the rings."""
        stored: State = _swap(state, Ring, self._write_ring)
        return stored

    def _write_ring(self, name: str, ring: Ring) -> StoredRing:
        self.folder.mkdir(exist_ok=True)
        stored = StoredRing(name, ring.capacity, ring.count, _describe(ring.slots.dtype), [])
        before = self._written.get(name)
        self._prune(stored)
        chunks = [chunk for chunk in (before.chunks if before else []) if chunk.stop > ring.oldest]
        done = max(before.count if before else 0, ring.oldest)
        most = math.ceil(ring.capacity / FILES_PER_RING)
        while done < ring.count:
            has_room = chunks and chunks[-1].stop == done and chunks[-1].length < most
            chunk = chunks.pop() if has_room else Chunk(done, 0, 0)
            done = min(ring.count, chunk.start + most)
            chunks.append(self._append(name, chunk, ring.views(chunk.stop, done)))
        sync(self.folder)
        stored.chunks = chunks
        self._written[name] = stored
        return stored

    def _append(self, name: str, chunk: Chunk, pieces: list[Array]) -> Chunk:
        start, length, crc32 = chunk
        with self._path(name, start).open("ab") as file:
            # A killed run may have written on beyond its last checkpoint.
            file.truncate(length * pieces[0].itemsize)
            for records in pieces:
                file.write(_bytes_of(records))
                length += len(records)
                crc32 = zlib.crc32(_bytes_of(records), crc32)
            file.flush()
            os.fsync(file.fileno())
        return Chunk(start, length, crc32)

    def release(self, stored_state: State) -> None:
        """Call once a checkpoint of `stored_state` is safely on disk: what only older ones need may then go."""
        _swap(stored_state, StoredRing, self._release_ring)

    def _release_ring(self, _: str, stored: StoredRing) -> None:
        self._needed_from[stored.name] = stored.count - stored.capacity
        self._prune(stored)

    def _prune(self, stored: StoredRing) -> None:
        size = stored.record["itemsize"]
        spare = max(SPARE_SHARE * stored.capacity, LEAST_SPARE_BYTES / size)
        kept_from = min(self._needed_from.get(stored.name, -math.inf), stored.count - stored.capacity - spare)
        for path in self.folder.glob(f"{stored.name}{'[0-9]' * 12}.bin"):
            if int(path.stem[-12:]) + path.stat().st_size // size <= kept_from:
                path.unlink()

    def read(self, stored_state: State) -> tuple[State, Losses]:
        """The state with its rings, and what could not be read. The next `write` goes on from here."""
        losses = Losses()
        self._written = {}
        self._needed_from = {}
        return _swap(stored_state, StoredRing, lambda _, stored: self._read_ring(stored, losses)), losses

    def _read_ring(self, stored: StoredRing, losses: Losses) -> Ring:
        ring = Ring.empty(stored.capacity, np.dtype(stored.record))  # type: ignore[call-overload]
        whole = []
        ring.count = stored.count
        for chunk in stored.chunks:
            path = self._path(stored.name, chunk.start)
            first = max(chunk.start, ring.oldest)
            records = np.fromfile(path, ring.slots.dtype, chunk.length) if path.is_file() else None
            if records is None or len(records) < chunk.length or zlib.crc32(_bytes_of(records)) != chunk.crc32:
                losses.files.append(f"{self.folder.name}/{path.name} is {'missing' if records is None else 'damaged'}")
                ring.lost += chunk.stop - first
                continue
            head, tail = ring.views(first, chunk.stop)
            head[:], tail[:] = np.split(records[first - chunk.start :], [len(head)])
            whole.append(chunk)
        self._written[stored.name] = replace(stored, chunks=whole)
        self._needed_from[stored.name] = stored.count - stored.capacity
        losses.records += ring.lost
        losses.out_of += ring.count - ring.oldest
        return ring
