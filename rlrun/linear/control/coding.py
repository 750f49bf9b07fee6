"""An observation as the few features that are on."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError, MisfitError
from rlrun.core.jit import borrowing
from rlrun.core.machine import require_memory
from rlrun.core.seeding import stream
from rlrun.core.types import Array
from rlrun.envs import masks
from rlrun.envs.actions import range_of
from rlrun.envs.spaces import Part, Space, limited_sides, parts_of
from rlrun.linear.control.config import ControlAgent
from rlrun.linear.tasks.chains import Sparse
from rlrun.linear.tiles import tile_along

MOST_ENTRIES = 64
HASHED_ABOVE = 2**15
"""Tiles in one tiling."""
_USUAL_CELLS = 4096


class Coding(NamedTuple):
    """Each entry of the observation picks a row of `lookup_rn`, and the features that are on are those rows' sum."""

    low_d: Array
    scale_d: Array
    row_d2: Array
    """Each entry's first row, and its last."""
    lookup_rn: Array
    value_rn: Array
    """The features' values, by the last entry's row; or one row for all."""
    bits: int
    """Those of the sum that count, for hashing."""
    first_n: Array
    """Added after that."""
    size: int
    active: int
    """The most features that are on at once."""


@borrowing
def set_features(column_n: Array, listed: int, seen_d: Array, entries: int, coding: Coding) -> int:
    """Gives the row of their values."""
    row = 0
    for place in range(listed):
        column_n[place] = 0
    for entry in range(entries):
        first, last = coding.row_d2[entry, 0], coding.row_d2[entry, 1]
        row = first + int(min(max((seen_d[entry] - coding.low_d[entry]) * coding.scale_d[entry], 0), last - first))
        for place in range(listed):
            column_n[place] += coding.lookup_rn[np.uint64(row), place]
    for place in range(listed):
        column_n[place] = (column_n[place] & coding.bits) + coding.first_n[place]
    return min(row, len(coding.value_rn) - 1)


def values_at(coding: Coding, seen_d: Array, weight_fa: Array) -> Array:
    column_n = np.zeros(len(coding.first_n), np.int64)
    row = set_features(column_n, len(column_n), seen_d, len(seen_d), coding)
    return np.asarray((coding.value_rn[row, :, None] * weight_fa[column_n]).sum(axis=0))


def of_table(features_sf: Sparse) -> Coding:
    count_s = np.diff(features_sf.indptr)
    states, most = len(count_s), max(1, int(count_s.max()))
    lookup_sn, value_sn = np.zeros((states, most), np.int64), np.zeros((states, most))
    is_on_sn = np.arange(most) < count_s[:, None]
    lookup_sn[is_on_sn], value_sn[is_on_sn] = features_sf.indices, features_sf.data
    rows = np.array([[0, states - 1]])
    return Coding(np.zeros(1), np.ones(1), rows, lookup_sn, value_sn, -1, 0 * lookup_sn[0], features_sf.shape[1], most)


def coded_places(space: Space) -> list[int]:
    """Among its parts. A mask says what is legal, and is no feature."""
    return [place for place, part in enumerate(parts_of(space)) if masks.KEY not in part.path]


def _entries(part: Part) -> Iterator[tuple[bool, float, float]]:
    """Whether each is tiled, and its range. A side without a limit is NaN."""
    low, high = (np.array(side, np.float64) for side in range_of(part))
    if is_box := isinstance(part.space, spaces.Box):
        below, above = limited_sides(part.space)
        low[~below.ravel()] = high[~above.ravel()] = np.nan
    return ((is_box, least, most) for least, most in zip(low.tolist(), high.tolist(), strict=True))


def _ranges(agent: ControlAgent, own: list[tuple[float, float]]) -> list[tuple[float, float]]:
    listed = agent.ranges or {}
    given = listed if isinstance(listed, dict) else dict(enumerate(listed))
    if max(given, default=0) >= len(own) or (isinstance(listed, list) and len(listed) != len(own)):
        raise InputError(f"agent.ranges should have a range, or null, for each of the {len(own)} entries of the Box.")
    ranges = [given.get(entry) or ends for entry, ends in enumerate(own)]
    if open_ones := [entry for entry, ends in enumerate(ranges) if math.isnan(sum(ends))]:
        example = ",".join("[LEAST,MOST]" if entry in open_ones else "null" for entry in range(len(own)))
        raise InputError(
            f"Tiles need a range, and the observation has none for its entries {open_ones}. "
            f"Add agent.ranges=[{example}], where null keeps the space's own. Values beyond a range are clipped."
        )
    if any(ends and ends[0] >= ends[1] for ends in given.values()):
        raise InputError("Each of agent.ranges should be [least,most], with the least first.")
    return ranges


def refuse_tile_keys(agent: ControlAgent) -> None:
    for key in ControlAgent.network_keys:
        if getattr(agent, key) != ControlAgent.model_fields[key].default:
            raise InputError(f"agent.{key} is for observations in a Box. This env's are discrete, and need no tiles.")


def of_space(space: Space, agent: ControlAgent) -> Coding:
    """One grid over all the entries, in which a discrete one has a cell for each value."""
    parts = [parts_of(space)[place] for place in coded_places(space)]
    if not 0 < (count := sum(math.prod(part.shape) for part in parts)) <= MOST_ENTRIES:
        raise MisfitError(f"Linear control takes observations of 1 to {MOST_ENTRIES} numbers, not {count:,}.")
    entries = [entry for part in parts for entry in _entries(part)]
    boxes = [(low, high) for is_tiled, low, high in entries if is_tiled]
    if not boxes:
        refuse_tile_keys(agent)
    tilings = agent.tilings if boxes else 1
    tiles = agent.tiles or next((many for many in range(8, 2, -1) if (many + 1) ** len(boxes) <= _USUAL_CELLS), 2)
    cells = [tiles + 1 if is_tiled else int(high - low) + 1 for is_tiled, low, high in entries]
    is_hashed = bool(boxes) and math.prod(cells) > HASHED_ABOVE
    each = HASHED_ABOVE if is_hashed else math.prod(cells)
    needed = 8 * tilings * (each + sum(cells) * tilings)
    require_memory(needed, "The features", "Lower agent.tiles or agent.tilings, or observe less.")
    ranges = enumerate(_ranges(agent, boxes) if boxes else [])
    low_d, scale_d, lookups = np.zeros(count), np.ones(count), []
    for entry, (is_tiled, low_d[entry], _) in enumerate(entries):
        tile_rn = np.repeat(np.arange(cells[entry])[:, None], tilings, axis=1)
        if is_tiled:
            axis, (low_d[entry], high) = next(ranges)
            scale_d[entry] = tiles * tilings / (high - low_d[entry] or 1)
            tile_rn = tile_along(axis, np.arange(tiles * tilings + 1), tilings)
        if is_hashed:
            lookups.append(
                np.take_along_axis(stream(0, "tiles", entry).integers(each, size=(cells[entry], tilings)), tile_rn, 0)
            )
        else:
            lookups.append(tile_rn * math.prod(cells[entry + 1 :]))
    end_d = np.cumsum(list(map(len, lookups)))
    row_d2 = np.column_stack([np.r_[0, end_d[:-1]], end_d - 1])
    bits, first_n = each - 1 if is_hashed else -1, each * np.arange(tilings)
    return Coding(
        low_d, scale_d, row_d2, np.vstack(lookups), np.ones((1, tilings)), bits, first_n, each * tilings, tilings
    )
