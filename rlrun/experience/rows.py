"""How experience is held: a row for each observation, and sequences of rows to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rlrun.core.errors import SettingError
from rlrun.core.types import Array
from rlrun.envs.episodes import Episodes
from rlrun.envs.reading import Seen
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
    has_states: bool = True
    """False if hindsight may have changed the goal, so that the stored states do not belong to these rows."""
    slot_b: Array | None = None
    """From replay: where each sequence's priority is kept."""
    weight_b: Array | None = None
    """From prioritised replay: what makes up for how often each sequence is drawn."""


class RowFormat:
    """`position` counts an episode's rows from 1, so that a row of zeros is known to be lost."""

    def __init__(
        self,
        parts: list[Part],
        action_size: int,
        state_size: int,
        is_masked: bool = False,
        recorded: Mapping[str, tuple[int, ...]] | None = None,
        copies: int = 1,
    ) -> None:
        """`recorded` has the shape of each key of `env.record`."""
        self.parts = [f"observation{place}" for place in range(len(parts))]
        self._is_masked = is_masked
        self._names_copies = copies > 1
        self._recorded = recorded or {}
        fields: list[Any] = [(name, part.dtype, part.shape) for name, part in zip(self.parts, parts, strict=True)]
        # The reward is a float64 that is laid out as plain bytes, so that it needs no padding.
        fields += [("previous_action", "f4", (action_size,)), ("previous_reward", "V8"), ("state", "f4", (state_size,))]
        fields += [("position", "u4"), ("terminated", "?")]
        if copies > 1:
            fields.append(("copy", "u2"))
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

    @classmethod
    def of(cls, envs: Episodes, state_size: int, recorded: Mapping[str, tuple[int, ...]]) -> Self:
        return cls(envs.observations.parts, envs.actions.size, state_size, envs.may_be_masked, recorded, envs.count)

    def rows(self, seen: Seen, action_ca: Any, state_cm: Any, position_c: Any) -> Array:
        """The actions led to `seen`, and the states are the actor's after choosing them."""
        rows = np.zeros(len(seen.copy_c), self.dtype)
        for name, part in zip(self.parts, seen.observation, strict=True):
            rows[name] = part
        rows["previous_action"] = action_ca
        rows["previous_reward"] = seen.reward_c
        rows["state"] = state_cm
        rows["position"] = position_c
        rows["terminated"] = seen.terminated_c
        if self._names_copies:
            rows["copy"] = seen.copy_c
        if self._is_masked:
            rows["legal"] = True if seen.legal_ca is None else seen.legal_ca
        for key, shape in self._recorded.items():
            values = seen.told.recorded.get(key)
            if values is not None and values.shape[1:] != shape:
                raise SettingError(f"env.record: info[{key!r}] had the shape {shape}, and now has {values.shape[1:]}.")
            rows[_INFO + key] = np.nan if values is None else values
        return rows

    def copies_of(self, rows: Array) -> Array:
        return rows["copy"].astype(np.int64) if self._names_copies else np.zeros(len(rows), np.int64)

    def observation_of(self, rows: Array) -> Observation:
        return [rows[name] for name in self.parts]

    def info_of(self, rows: Array) -> dict[str, Array]:
        return {key: rows[_INFO + key] for key in self._recorded}

    def sequences(self, row_bt: Array, mask_bt: Array, reward_unit: float, **others: Any) -> Sequences:
        """Rewards come as float32, in multiples of `reward_unit`."""
        is_masked = self._is_masked and not row_bt["legal"].all()
        return Sequences(
            observation=self.observation_of(row_bt),
            previous_action_bta=row_bt["previous_action"],
            previous_reward_bt=(row_bt["previous_reward"] / reward_unit).astype(np.float32),
            terminated_bt=row_bt["terminated"],
            state_btm=row_bt["state"],
            time_bt=row_bt["position"] - 1,
            info=self.info_of(row_bt),
            legal_bta=row_bt["legal"] if is_masked else None,
            mask_bt=mask_bt,
            **others,
        )
