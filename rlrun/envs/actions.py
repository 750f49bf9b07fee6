"""Actions as the networks hold them, and as an env takes them."""

import math
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import MisfitError
from rlrun.core.types import Array, Rng
from rlrun.envs.spaces import BOUND_ACTION, MAX_CHOICES, SIMPLE, Part, Space, has_limits, nest, parts_of


def range_of(part: Part) -> tuple[Array, Array]:
    """Each entry's least and greatest value."""
    space = part.space
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return np.ravel(space.start), np.ravel(space.start + part.counts - 1)
    if isinstance(space, spaces.Box):
        return space.low.ravel(), space.high.ravel()
    return np.zeros(part.shape, int).ravel(), np.ones(part.shape, int).ravel()


def is_continuous(part: Part) -> bool:
    return isinstance(part.space, spaces.Box) and part.space.dtype.kind == "f"


def is_one_entry_or_continuous(space: Space) -> bool:
    """Such actions are held in one way, whether or not they are taken by entry."""
    return isinstance(space, spaces.Discrete) or is_continuous(Part((), space))


def _counts_of(part: Part) -> list[int]:
    least, greatest = range_of(part)
    return [int(high) - int(low) + 1 for low, high in zip(least, greatest, strict=True)]


def _is_supported(part: Part) -> bool:
    if isinstance(part.space, spaces.Box):
        return part.space.is_bounded() and (is_continuous(part) or max(_counts_of(part)) <= MAX_CHOICES)
    return isinstance(part.space, SIMPLE)


def _cure(space: Space) -> str:
    if isinstance(space, spaces.Box) and not has_limits(space):
        return BOUND_ACTION
    if not all(isinstance(part.space, SIMPLE) for part in parts_of(space)):
        return "a wrapper such as gymnasium.wrappers.TransformAction in env.wrappers"
    bounding = "" if has_limits(space) else "{_target_:rlrun.wrappers.BoundAction,low:-1,high:1},"
    team = ". If each entry is an agent's, use env=gym_team" if isinstance(space, spaces.Tuple) else ""
    return f"env.wrappers=[{bounding}rlrun.wrappers.FlattenAction]{team}"


def _refuse_unsupported(space: Space, by_entry: bool) -> None:
    fits_by_entry = all(map(_is_supported, parts_of(space)))
    is_small = isinstance(space, spaces.MultiDiscrete) and math.prod(space.nvec.ravel().tolist()) <= MAX_CHOICES
    if fits_by_entry and (by_entry or is_small or is_one_entry_or_continuous(space)):
        return
    valid = f"a Box of floats with finite bounds, Discrete, or MultiDiscrete with up to {MAX_CHOICES} combinations"
    if by_entry:
        valid = "Discrete, MultiDiscrete, MultiBinary, a Box with finite bounds, and Dicts or Tuples of those"
    other = " agent=ppo takes it as it is." if fits_by_entry else ""
    raise MisfitError(f"The action space {space} is not supported. Valid: {valid}. Add {_cure(space)}.{other}")


class ActionCodec:
    """An action is a vector: the continuous entries on the scale −1 to 1, then a one-hot for each choice.

    With `by_entry`, each discrete entry is a choice of its own. Otherwise there is one, among their combinations.
    """

    def __init__(self, space: Space, by_entry: bool = False) -> None:
        _refuse_unsupported(space, by_entry)
        self.space = space
        self.parts = parts_of(space)
        ranges = [range_of(part) for part in self.parts if is_continuous(part)]
        self.low = np.concatenate([[], *(low for low, _ in ranges)])
        self.high = np.concatenate([[], *(high for _, high in ranges)])
        self.centre = (self.high + self.low) / 2
        self.radius = (self.high - self.low) / 2
        self.continuous = len(self.low)
        self.discrete = not self.continuous
        self.discrete_parts = [part for part in self.parts if not is_continuous(part)]
        self.entry_counts = [count for part in self.discrete_parts for count in _counts_of(part)]
        self.starts = np.concatenate([np.zeros(0, int), *(range_of(part)[0] for part in self.discrete_parts)])
        self.combines = len(self.entry_counts) > 1 and not by_entry
        self.counts = [math.prod(self.entry_counts)] if self.combines else self.entry_counts
        """The values that each choice has."""
        self.size = self.continuous + sum(self.counts)
        self._edges = list(accumulate(self.counts, initial=0))[:-1]
        self._values = np.concatenate([np.zeros(0, int), *map(np.arange, self.counts)])

    def split(self, continuous_ci: Any, discrete_ci: Any) -> list[Any]:
        """Arrays or tensors of entries, as a batch for each part."""
        entries = {True: continuous_ci, False: discrete_ci}
        values = []
        for part in self.parts:
            kind = is_continuous(part)
            size = math.prod(part.shape)
            values.append(entries[kind][:, :size].reshape(-1, *part.shape))
            entries[kind] = entries[kind][:, size:]
        return values

    def _decode(self, action_ca: Array) -> list[Array]:
        continuous_ci = discrete_ci = None
        if self.continuous:
            scaled_ci = self.centre + self.radius * action_ca[:, : self.continuous]
            continuous_ci = np.minimum(np.maximum(scaled_ci, self.low), self.high)
        if self.counts:
            discrete_ci = np.add.reduceat((action_ca[:, self.continuous :] > 0) * self._values, self._edges, axis=1)
            if self.combines:
                discrete_ci = np.stack(np.unravel_index(discrete_ci[:, 0], self.entry_counts), axis=1)
            discrete_ci = discrete_ci + self.starts
        values = self.split(continuous_ci, discrete_ci)
        return [value.astype(part.space.dtype) for part, value in zip(self.parts, values, strict=True)]

    def together(self, action_ca: Array) -> Any:
        """For a batched env."""
        return nest(self.space, self._decode(action_ca))

    def each(self, action_ca: Array) -> list[Any]:
        """An action in the env's form for each row."""
        if isinstance(self.space, spaces.Discrete):
            # The commonest case, at a tenth of the cost.
            return list((action_ca.argmax(axis=1) + self.starts).tolist())
        columns: list[list[Any]] = []
        for part, values in zip(self.parts, self._decode(action_ca), strict=True):
            if isinstance(part.space, spaces.Discrete):
                columns.append(values.tolist())
            else:
                # The dots keep a Box without axes an array.
                columns.append([values[row, ...] for row in range(len(values))])
        if isinstance(self.space, SIMPLE):
            return columns[0]
        return [nest(self.space, list(row)) for row in zip(*columns, strict=True)]

    def random(self, rng: Rng, count: int, legal_ca: Array | None = None) -> Array:
        """Uniform over what is legal."""
        action_ca = np.zeros((count, self.size), np.float32)
        action_ca[:, : self.continuous] = rng.uniform(-1, 1, (count, self.continuous))
        for edge, values in zip(self._edges, self.counts, strict=True):
            first = self.continuous + edge
            legal_ck = np.ones((count, values), bool) if legal_ca is None else legal_ca[:, first : first + values]
            rank_c1 = rng.integers(legal_ck.sum(axis=1, keepdims=True))
            action_ca[np.arange(count), first + (legal_ck.cumsum(axis=1) > rank_c1).argmax(axis=1)] = 1
        return action_ca

    def noise(self, rng: Rng, count: int) -> Array:
        """Standard normal for continuous entries, and Gumbel for the values of a choice."""
        noise_ca = np.empty((count, self.size), np.float32)
        if self.continuous:
            noise_ca[:, : self.continuous] = rng.standard_normal((count, self.continuous))
        if self.counts:
            noise_ca[:, self.continuous :] = rng.gumbel(size=(count, self.size - self.continuous))
        return noise_ca
