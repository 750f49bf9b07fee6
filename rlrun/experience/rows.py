"""How experience is held: a row for each observation, and sequences of rows to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.errors import SettingError
from rlrun.core.types import Array
from rlrun.envs.simulator import Seen
from rlrun.envs.spaces import Observation, Part

_INFO = "info."


@dataclass(frozen=True)
class Sequences:
    """A row is what the agent knew at one moment, so a step leads from row t to row t + 1.

    That step took `previous_action_bta[:, t + 1]` and earned `previous_reward_bt[:, t + 1]`. Short sequences are
    padded with copies of their last row.
    """

    observation: Observation
    """Each part is (b, t, ...), in its own type."""
    previous_action_bta: Array
    previous_reward_bt: Array
    terminated_bt: Array
    state_btm: Array
    """The actor's recurrent state just before it read the row."""
    time_bt: Array
    """The steps that the episode had taken."""
    info: dict[str, Array]
    """The values of `env.record`; NaN where the env gave none."""
    legal_bta: Array | None
    """The actions that were legal at each row, unless all were."""
    mask_bt: Array
    """The rows where a step to learn from starts: neither burn-in, nor a last row, nor padding."""
    span_b: Array | int = 1
    """For n-step transitions: the env steps from one row to the other. The reward is their discounted sum."""
    goes_on_b: Array | None = None
    """For a whole rollout: whether the next sequence takes up where this one ends."""


class RowFormat:
    """`position` counts an episode's rows from 1, so that a row of zeros is known to be lost."""

    def __init__(
        self,
        parts: list[Part],
        action_size: int,
        state_size: int,
        is_masked: bool = False,
        recorded: Mapping[str, tuple[int, ...]] | None = None,
    ) -> None:
        """`recorded` has the shape of each key of `env.record`."""
        self._parts = [f"observation{place}" for place in range(len(parts))]
        self._is_masked = is_masked
        self._recorded = recorded or {}
        fields: list[Any] = [(name, part.dtype, part.shape) for name, part in zip(self._parts, parts, strict=True)]
        # The reward is a float64 that is laid out as plain bytes, so that it needs no padding.
        fields += [("previous_action", "f4", (action_size,)), ("previous_reward", "V8"), ("state", "f4", (state_size,))]
        fields += [("position", "u4"), ("terminated", "?")]
        if is_masked:
            fields.append(("legal", "?", (action_size,)))
        fields += [(_INFO + key, "f4", shape) for key, shape in self._recorded.items()]
        aligned = np.dtype(fields, align=True)
        layout: Any = dict(aligned.fields or {})
        layout["previous_reward"] = np.dtype("f8"), layout["previous_reward"][1]
        formats, offsets = zip(*layout.values(), strict=True)
        self.dtype = np.dtype(
            {"names": list(layout), "formats": formats, "offsets": offsets, "itemsize": aligned.itemsize}
        )

    def row(self, seen: Seen, action: Any, state: Any, position: int) -> tuple[Any, ...]:
        """`action` led to `seen`, and `state` is the actor's after choosing it."""
        row = [*seen.observation, action, seen.reward, state, position, seen.terminated]
        if self._is_masked:
            row.append(True if seen.legal is None else seen.legal)
        for key, shape in self._recorded.items():
            value = seen.recorded.get(key)
            if value is not None and value.shape != shape:
                raise SettingError(f"env.record: info[{key!r}] had the shape {shape}, and now has {value.shape}.")
            row.append(np.nan if value is None else value)
        return tuple(row)

    def sequences(self, row_bt: Array, mask_bt: Array, reward_unit: float, **others: Any) -> Sequences:
        """Rewards come as float32, in multiples of `reward_unit`."""
        is_masked = self._is_masked and not row_bt["legal"].all()
        return Sequences(
            observation=[row_bt[name] for name in self._parts],
            previous_action_bta=row_bt["previous_action"],
            previous_reward_bt=(row_bt["previous_reward"] / reward_unit).astype(np.float32),
            terminated_bt=row_bt["terminated"],
            state_btm=row_bt["state"],
            time_bt=row_bt["position"] - 1,
            info={key: row_bt[_INFO + key] for key in self._recorded},
            legal_bta=row_bt["legal"] if is_masked else None,
            mask_bt=mask_bt,
            **others,
        )
