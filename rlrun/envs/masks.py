"""Legal actions. Envs give them in several forms; the networks take one flag for each of their choices."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.types import Array
from rlrun.envs.spaces import ActionCodec, Observation, ObservationCodec, Space

KEY = "action_mask"
OPT_OUT = "With env.observed_mask=false it is just another input."
NOT_ASKED_FOR = "The env offers action masks. To obey them, add env.action_mask=true."


def misfit(width: int, actions: Space) -> str:
    return f"The observation's {KEY} has {width} flags, which do not fit {actions}, so it cannot be obeyed. {OPT_OUT}"


def read_flags(mask: Any, widths: list[int]) -> Array:
    """A mask as one row, of one of these widths. The error says what is wrong with it."""
    if not widths:
        raise ValueError("is for discrete actions, and these are continuous")
    pieces = mask if isinstance(mask, tuple | list) and len(mask) and np.ndim(mask[0]) else [mask]
    flags = np.concatenate([np.ravel(piece) for piece in pieces])
    if len(flags) not in widths:
        raise ValueError(f"should have {' or '.join(map(str, widths))} flags, not {len(flags)}")
    if flags.dtype.kind not in "biuf" or not np.all((flags >= 0) & (flags <= 1)):
        raise ValueError(f"should hold 1 for a legal action and 0 for another, not {flags}")
    return flags.astype(bool)


class Masks:
    def __init__(self, observations: ObservationCodec, actions: ActionCodec, observed: bool = True) -> None:
        space, self.size = actions.space, actions.size
        self._counts = space.nvec.ravel().tolist() if isinstance(space, spaces.MultiDiscrete) else [actions.size]
        self.widths = list(dict.fromkeys([sum(self._counts), self.size])) if actions.discrete else []
        """The lengths that a mask may have: a flag for each value of each dimension, or for each combination."""
        entry = {place: part for place, part in enumerate(observations.parts) if KEY in part.path}
        self.entry_width = sum(math.prod(part.shape) for part in entry.values())
        self.places = list(entry) if observed and self.entry_width in self.widths else []
        """The parts of an observation that make up its own mask."""

    @cached_property
    def _by_dimension(self) -> Array:
        choices = np.unravel_index(np.arange(self.size), self._counts)
        return np.asarray(np.stack(choices, axis=1) + np.cumsum([0, *self._counts[:-1]]))

    def columns(self, width: int) -> Array:
        """For each choice, the flags of a mask of this width that must all be set."""
        return self._by_dimension if width == self.widths[0] else np.arange(self.size)[:, None]

    def flags(self, mask: Any) -> Array:
        return read_flags(mask, self.widths)

    def legal(self, observation: Observation, mask: Any = None) -> Array | None:
        """What both the observation's own mask and `mask` allow; None if there is neither."""
        given = [[observation[place].ravel() for place in self.places]] if self.places else []
        rows = [self.flags(one) for one in given + ([] if mask is None else [mask])]
        return np.all([flags[self.columns(len(flags))].all(axis=1) for flags in rows], axis=0) if rows else None


def offered_by(layers: list[Any], info: Any) -> Any:
    """The mask in `info`, or else that of the outermost of an env's layers that has `action_masks`; or None."""
    if (mask := info.get(KEY)) is not None:
        return mask
    return next((layer.action_masks() for layer in layers if hasattr(layer, "action_masks")), None)
