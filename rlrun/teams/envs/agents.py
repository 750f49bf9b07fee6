"""One agent of a team: its name, its actions, and which of them are legal."""

import enum
from collections.abc import Hashable
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import InputError
from rlrun.core.types import Array, Rng
from rlrun.envs import masks
from rlrun.envs.spaces import Space, limited_sides, parts_of


def plain_name(name: Any) -> Hashable:
    """The form in which a checkpoint keeps a name: text, a number, or a tuple of those."""
    if isinstance(name, tuple | list):
        return tuple(map(plain_name, name))
    name = name.item() if isinstance(name, np.generic) else name
    return name if isinstance(name, str | int | float) and not isinstance(name, enum.Enum) else str(name)


class Actions:
    """To the networks an action is a row of `width` numbers: indices from 0, or a Box's values scaled to [−1, 1]."""

    def __init__(self, space: Space, name: Any, literal: bool = False) -> None:
        self.space, self.shape = space, space.shape or ()
        self.width, self.is_continuous = int(np.prod(self.shape)), isinstance(space, spaces.Box)
        self.counts: list[int] = []
        """How many values each entry has, unless they are continuous."""
        self.offset, self.scale = np.zeros(self.width), np.ones(self.width)
        if isinstance(space, spaces.Box) and space.dtype.kind == "f":
            self.low, self.high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
            if not literal:
                below, above = limited_sides(space)
                self.low = np.where(below.ravel(), self.low, -np.inf)
                self.high = np.where(above.ravel(), self.high, np.inf)
            # An entry without two bounds is in the env's own units.
            bounded = np.isfinite(self.low) & np.isfinite(self.high)
            low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
            self.offset, self.scale = (high + low) / 2, (high - low) / 2
            if not literal:
                # Were its first actions all clipped to its one bound, it could not learn.
                self.offset = np.clip(self.offset, self.low, self.high)
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self.counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
            self.offset = np.ravel(space.start)
        elif isinstance(space, spaces.MultiBinary):
            self.counts, self.offset = [2] * self.width, np.zeros(self.width, np.int64)
        else:
            raise InputError(
                f"The agent {name} acts in {space}, which is not supported. "
                "Valid for a team: Discrete, MultiDiscrete, MultiBinary, or a Box of floats."
            )
        self._start = int(space.start) if isinstance(space, spaces.Discrete) else None

    def decode(self, row: Any) -> Any:
        """As the env takes it. The row may be padded."""
        if self._start is not None:
            return int(row[0]) + self._start
        values = self.offset + self.scale * row[: self.width]
        if self.is_continuous:
            values = np.minimum(np.maximum(values, self.low), self.high)
        return values.astype(self.space.dtype).reshape(self.shape)

    def encode(self, action: Any) -> Array:
        return np.asarray((np.ravel(action) - self.offset) / np.where(self.scale, self.scale, 1))

    def holds(self, action: Any) -> bool:
        try:
            return bool(self.space.contains(np.asarray(action, self.space.dtype) if self.is_continuous else action))
        except (TypeError, ValueError):
            return False

    def is_legal(self, row: Array, legal_l: Array) -> bool:
        if self.is_continuous or not len(legal_l):
            return True
        return bool(legal_l[np.cumsum([0, *self.counts[:-1]]) + row.astype(np.int64)].all())

    def random(self, rng: Rng, legal_el: Array) -> Array:
        """A row for each of these masks, which may be empty."""
        if self.is_continuous:
            return rng.uniform(-1, 1, (len(legal_el), self.width))
        luck_el = rng.random((len(legal_el), sum(self.counts)))
        luck_el += legal_el[:, : luck_el.shape[1]] if legal_el.size else 0
        return np.stack([one.argmax(axis=1) for one in np.split(luck_el, np.cumsum(self.counts[:-1], dtype=int), 1)], 1)


class Mask:
    """An agent's legal actions: a flag for each value of each entry of its action."""

    def __init__(self, observation_space: Space, actions: Actions, observed: bool) -> None:
        self.width, self._starts = sum(actions.counts), np.cumsum([0, *actions.counts[:-1]])
        columns, offset = list[int](), 0
        for part in parts_of(observation_space):
            size = spaces.flatdim(part.space)
            if masks.KEY in part.path:
                # An index is flattened to one-hot, where the last column of each entry says that it is 1.
                columns += (offset + (np.cumsum(part.counts) - 1 if part.is_index else np.arange(size))).tolist()
            offset += size
        self.entry_width = len(columns)
        self.columns = columns if observed and len(columns) == self.width else []
        """Where the observation's own mask lies, once the observation is flattened."""

    def legal(self, observation_o: Array, mask: Any = None) -> Array:
        """What both the observation's own mask and `mask` allow. The error says what is wrong with them."""
        legal_l = np.ones(self.width, bool)
        for given in ([observation_o[self.columns]] if self.columns else []) + ([] if mask is None else [mask]):
            legal_l &= masks.read_flags(given, [self.width] if self.width else [])
        return legal_l

    def allows_any(self, legal_l: Array) -> bool:
        return not self.width or bool(np.logical_or.reduceat(legal_l[: self.width], self._starts).all())
