"""Pursuit's maps. A map is indexed [y, x], and is true where there is a wall."""

from pathlib import Path

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.files import read_text
from rlrun.core.types import Array
from rlrun.teams.envs.config import PursuitEnv

MAX_SIDE, _LARGEST_FILE = 1024, 2**23


def read_map(path: Path) -> Array:
    rows = {
        number: line.rstrip()
        for number, line in enumerate(read_text(path, _LARGEST_FILE).split("\n"), 1)
        if line.strip()
    }
    width = len(next(iter(rows.values()), ""))
    for number, row in rows.items():
        for column, mark in enumerate(row, 1):
            if mark not in ".#":
                raise InputError(f"{path}, line {number}, column {column}: {mark!r} is not . (floor) or # (wall).")
        if len(row) != width:
            raise InputError(f"{path}, line {number}: this row has {len(row)} cells, but the first has {width}.")
    if not (2 <= width <= MAX_SIDE and 2 <= len(rows) <= MAX_SIDE):
        raise InputError(f"{path}: the map is {width} by {len(rows)}; each side should be 2 to {MAX_SIDE}.")
    return np.array([[mark == "#" for mark in row] for row in rows.values()])


def make_map(config: PursuitEnv) -> Array:
    if config.map:
        return read_map(Path(config.map))
    y, x = np.ogrid[: config.y_size, : config.x_size]
    if config.center_box_size is None:
        across, down = x / config.x_size, y / config.y_size
        return np.asarray((across > 0.3) & (across < 0.7) & (down > 0.2) & (down < 0.8))
    width, height = config.center_box_size
    if width > config.x_size or height > config.y_size:
        raise InputError(
            f"env.center_box_size={[width, height]} is larger than the {config.x_size} by {config.y_size} map."
        )
    left, top = (config.x_size - width) // 2, (config.y_size - height) // 2
    return np.asarray((x >= left) & (x < left + width) & (y >= top) & (y < top + height))


def sides_to_fill(walls: Array, as_pettingzoo: bool) -> Array:
    """For each cell, how many sides pursuers must take to catch an evader there."""
    blocking = walls.copy()
    if as_pettingzoo:
        # There, an obstacle in the first row or column does not count as closing a side.
        blocking[0] = blocking[:, 0] = False
    is_open = np.pad(~blocking, 1).astype(np.uint8)
    return np.asarray(is_open[:-2, 1:-1] + is_open[2:, 1:-1] + is_open[1:-1, :-2] + is_open[1:-1, 2:])


def refuse_crowding(config: PursuitEnv, walls: Array) -> None:
    """Agents of a kind never start side by side, so a window holds as many as one colour of its chessboard."""
    height, width = (int(side * config.constraint_window) for side in walls.shape)
    room = np.zeros((), np.int64)
    for colour in (0, 1) if height and width else ():
        free = ~walls & (np.indices(walls.shape).sum(axis=0) % 2 == colour)
        sums = np.pad(free.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
        in_window = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
        room = np.maximum(room, in_window)
    for key, crowd in (("n_pursuers", config.n_pursuers), ("n_evaders", config.n_evaders)):
        if crowd > room.min():
            raise InputError(
                f"env.{key}={crowd} cannot fit: agents of a kind never start side by side, and the tightest "
                f"{width} by {height} starting window holds {room.min()}. Use fewer, a larger map, "
                "or a larger env.constraint_window."
            )
