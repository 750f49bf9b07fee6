"""An env that steps many copies in one call: a `gymnasium.vector.VectorEnv`, or arrays with a batch axis."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rlrun.config.tree import flatten
from rlrun.core.errors import InputError, SettingError
from rlrun.core.types import Array
from rlrun.envs import masks
from rlrun.envs.building import blaming, closed_if_refused
from rlrun.envs.gym_env import make_batched_env, narrowed_space
from rlrun.envs.habits import FINAL_OBSERVATIONS, layers_of, outermost
from rlrun.envs.info import as_array
from rlrun.envs.layout import Layout
from rlrun.envs.reading import Order, Reading, Seen, Told
from rlrun.envs.screen import frame_of
from rlrun.envs.spaces import Observation, name_of


def _declared_mode(env: Any) -> AutoresetMode | None:
    # Gymnasium's own write their mode into a `metadata` that all envs of a class share.
    mode = outermost(layers_of(env), "autoreset_mode") or (getattr(env, "metadata", None) or {}).get("autoreset_mode")
    return None if mode is None else AutoresetMode(mode)


def _checked(info: Any) -> Mapping[str, Any]:
    if not isinstance(info, Mapping | None):
        raise SettingError(f"A batched env's info should be a dict of arrays, not a {type(info).__name__}.")
    return info or {}


class BatchSimulator(Reading):
    """However the env resets its copies, `step` gives an episode's own end, and `restart` the next one's start."""

    def __init__(self, order: Order) -> None:
        wanted = len(order.renders)
        env = make_batched_env(order.config, wanted, any(order.renders))
        self._mode = _declared_mode(env)
        self._space = getattr(env, "single_observation_space", None) or env.observation_space
        self._keys: set[str] = set()
        self.count = wanted
        super().__init__(env, order)
        self._options: dict[str, Any] = {}
        with closed_if_refused(self):
            self.count = outermost(self.layers, "num_envs") or self._count_by_trying(wanted)
        self._digest_e = np.zeros(self.count, np.int64)
        self._is_over_e = np.zeros(self.count, bool)
        self._restarted_e = np.zeros(self.count, bool)
        made_of_envs = next((one for one in self.layers if isinstance(one, SyncVectorEnv | AsyncVectorEnv)), None)
        has_masks = made_of_envs is not None and all(made_of_envs.call("has_wrapper_attr", "action_masks"))
        self._asked_for_masks = made_of_envs if has_masks else None

    def _own_layout(self, by_entry: bool) -> Layout:
        actions = getattr(self.env, "single_action_space", None) or self.env.action_space
        return Layout.of_spaces(narrowed_space(self._space, self._config), actions, by_entry)

    def _count_by_trying(self, wanted: int) -> int:
        """MotorNet's envs learn the size of their batch from the options of each reset."""
        part = self.observations.parts[0]
        with blaming("The batched env's reset failed"):
            shape = as_array(part.within(self.env.reset(seed=0)[0])).shape
            if shape[:1] == (1,) and wanted > 1:
                self._options = {"options": {"batch_size": wanted}}
                shape = as_array(part.within(self.env.reset(seed=0, **self._options)[0])).shape
        if len(shape) <= len(part.shape):
            raise InputError(
                f"With env.batched=true, the {name_of(part)} should have a batch axis before the shape of its space, "
                f"{part.shape}, but has the shape {shape}. For separate copies, leave that key out."
            )
        return int(shape[0])

    def begin(self, seeds: dict[int, int]) -> Seen:
        """All copies are reset, from the first one's seed."""
        self._reset(seed=seeds[0], **self._options)
        self._restarted_e[:] = True
        return self._take_starts()

    def _reset(self, **arguments: Any) -> None:
        result = self.env.reset(**arguments)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise SettingError("The env's reset() should give (observation, info), as Gymnasium's do.")
        self._observation = result[0]
        self._info = _checked(result[1])

    def restart(self) -> Seen | None:
        """The copies that have begun a new episode since the last call."""
        if self._mode is AutoresetMode.DISABLED and self._is_over_e.any():
            self._restarted_e = self._is_over_e.copy()
            self._reset(options={"reset_mask": self._is_over_e.copy()})
        return self._take_starts() if self._restarted_e.any() else None

    def _take_starts(self) -> Seen:
        copy_c = np.flatnonzero(self._restarted_e)
        self._restarted_e[:] = False
        self._is_over_e[copy_c] = False
        observation = self._parts(self._observation, copy_c)
        return self._begun(copy_c, observation, self._told(self._info, copy_c), self._masks_in(self._info, copy_c))

    def step(self, copy_c: Array, action_ea: Array) -> Seen:
        # An evaluation does not ask for new episodes, but such an env goes on only once they have begun.
        self.restart()
        result = self.env.step(self.actions.together(self._legal_for_all(copy_c, action_ea)))
        if len(result) != 5:
            raise SettingError("The env's step() should give (observation, reward, terminated, truncated, info).")
        self._observation, reward, terminated, truncated, info = result
        self._info = info = _checked(info)
        terminated_e = self._by_copy("terminated", terminated, shared=True).astype(bool)
        truncated_e = self._by_copy("truncated", truncated, shared=True).astype(bool)
        reward_c = self._by_copy("reward", reward).astype(np.float64)[copy_c]
        ended_e = (terminated_e | truncated_e) & ~self._is_over_e
        observation = self._parts(self._observation, copy_c)
        if self._resets_on_the_next_step():
            self._restarted_e = self._is_over_e.copy()
        elif ended_e.any() and self._has_reset_itself(truncated_e & ~terminated_e):
            self._restarted_e = ended_e
            self._put_in_last_observations(observation, copy_c, ended_e[copy_c])
            info = self._with_last_infos(ended_e)
        self._is_over_e |= ended_e
        flags = terminated_e[copy_c], truncated_e[copy_c]
        return self._see(copy_c, observation, reward_c, *flags, self._told(info, copy_c), self._masks_in(info, copy_c))

    def _legal_for_all(self, copy_c: Array, action_ea: Array) -> Array:
        """Copies that an evaluation has done with play on, under masks that nobody else reads."""
        is_spare_e = ~self._is_over_e
        is_spare_e[copy_c] = False
        if not is_spare_e.any():
            return action_ea
        spare_c = np.flatnonzero(is_spare_e)
        always_c = np.ones(len(spare_c), bool)
        observation = self._parts(self._observation, spare_c)
        legal_ca = self._legal(observation, self._masks_in(self._info, spare_c), ~always_c, always_c)
        action_ea = action_ea.copy()
        action_ea[spare_c] = self.actions.random(np.random.default_rng(0), len(spare_c), legal_ca)
        return action_ea

    def _by_copy(self, name: str, value: Any, shared: bool = False) -> Array:
        """With `shared`, one value may stand for all copies."""
        values = as_array(value).ravel()
        if values.dtype.kind not in "biuf" or values.size not in (self.count, 1 if shared else self.count):
            cure = " A wrapper such as rlrun.wrappers.DistanceReward can make one." if value is None else ""
            raise SettingError(
                f"The batched env's {name} should have a number for each of {self.count} copies, "
                f"but is {value!r:.60}.{cure}"
            )
        return np.broadcast_to(values, self.count)

    def _parts(self, observation: Any, copy_c: Array) -> Observation:
        columns = []
        for part in self.observations.parts:
            values = as_array(part.within(observation))
            if values.shape[:1] != (self.count,):
                raise SettingError(f"The {name_of(part)} should have {self.count} rows, not the shape {values.shape}.")
            columns.append(values[copy_c])
        return self._narrowed(columns)

    def _narrowed(self, columns: list[Array]) -> Observation:
        if self._config.observe:
            columns = [columns[0][:, self._config.observe]]
        try:
            return self.observations.read(columns)
        except ValueError as error:
            raise SettingError(f"The batched env's observations do not fit its space. {error}") from None

    def _finals(self) -> Any:
        return next((self._info[key] for key in FINAL_OBSERVATIONS if key in self._info), None)

    def _resets_on_the_next_step(self) -> bool:
        """That is Gymnasium's default, but an env that gives last observations has reset already."""
        if self._mode is None:
            return isinstance(self.env, VectorEnv) and self._finals() is None
        return self._mode is AutoresetMode.NEXT_STEP

    def _has_reset_itself(self, is_cut_e: Array) -> bool:
        if self._finals() is not None:
            return True
        if self._mode is AutoresetMode.SAME_STEP and is_cut_e.any():
            raise SettingError(
                'The env resets a copy at its time limit, and does not give its last observation in info["final_obs"].'
            )
        return self._mode is AutoresetMode.SAME_STEP

    def _put_in_last_observations(self, observation: Observation, copy_c: Array, ended_c: Array) -> None:
        finals = self._finals()
        if finals is None or not ended_c.any():
            return
        if isinstance(finals, list) or getattr(finals, "dtype", None) == np.dtype(object):
            rows = [finals[copy] for copy in copy_c[ended_c]]
            parts = self.observations.parts
            last = self._narrowed([np.array([as_array(part.within(row)) for row in rows]) for part in parts])
        else:
            last = self._parts(finals, copy_c[ended_c])
        for part, values in zip(observation, last, strict=True):
            part[ended_c] = values

    def _with_last_infos(self, ended_e: Array) -> dict[str, Any]:
        """For a copy that has been reset, `info` is the new episode's, and `final_info` that of the one that ended."""
        info = flatten(self._info)
        final = flatten(self._info.get("final_info", {}))
        if not final:
            return info
        merged: dict[str, Any] = {}
        for key in [*self._config.metrics, *self._config.record, masks.KEY]:
            values, has_own_e = self._column(info, key)
            last, has_last_e = self._column(final, key)
            if last is not None:
                # `_column` gives copies.
                values = last if values is None else values
                values[ended_e] = last[ended_e]
            merged[key] = values
            merged[_flag_of(key)] = np.where(ended_e, has_last_e, has_own_e)
        self._keys.update(final)
        return merged

    def _column(self, flat: Mapping[str, Any], key: str) -> tuple[Array | None, Array]:
        """A value for each copy, and which of them have it. One number stands for all."""
        if flat.get(key) is None:
            return None, np.zeros(self.count, bool)
        values = as_array(flat[key])
        if not values.ndim:
            values = np.full(self.count, values)
        if len(values) != self.count:
            raise SettingError(f"info[{key!r}] should have {self.count} rows, not the shape {values.shape}.")
        return values, np.broadcast_to(flat.get(_flag_of(key), True), self.count)

    def _told(self, info: Any, copy_c: Array) -> Told:
        told = Told({}, {})
        flat = flatten(info) if self._config.metrics or self._config.record else {}
        self._keys.update(flat)
        for setting, table in (("metrics", told.metrics), ("record", told.recorded)):
            for key in getattr(self._config, setting):
                values, is_given_e = self._column(flat, key)
                if values is None or not is_given_e[copy_c].any():
                    continue
                values = _numbers(setting, key, values[copy_c], is_given_e[copy_c])
                table[key] = values.ravel() if table is told.metrics else values
        return told

    def _masks_in(self, info: Any, copy_c: Array) -> list[Any] | None:
        if not self._looks_for_mask:
            return None
        offered = {masks.KEY: masks.offered_by(self.layers, info), f"_{masks.KEY}": info.get(f"_{masks.KEY}", True)}
        if offered[masks.KEY] is None and self._asked_for_masks:
            offered[masks.KEY] = self._asked_for_masks.call("action_masks")
        values, is_given_e = self._column(offered, masks.KEY)
        if values is None:
            return None
        # The mask of a copy that has been reset is not its last step's.
        is_given_e = is_given_e & ~(self._restarted_e & (info is self._info or info.get(masks.KEY) is None))
        return [values[copy] if is_given_e[copy] else None for copy in copy_c]

    def first_info(self) -> dict[str, Any]:
        flat = flatten(self._info.get("final_info", self._info) if self._restarted_e[0] else self._info)
        info = {}
        for key in (key for key in flat if not _is_flag(key)):
            with suppress(SettingError, ValueError):
                values, is_given_e = self._column(flat, key)
                if values is not None and is_given_e[0]:
                    info[key] = values[0]
        return info

    @property
    def offered(self) -> set[str]:
        return {key for key in self._keys if not _is_flag(key)}

    def frame(self, copy: int) -> Array:
        frames = frame_of(self.env)
        if frames.ndim == 3 and copy:
            raise InputError("This batched env draws one frame for all its copies, so film one episode.")
        return frames[copy] if frames.ndim == 4 else frames


def _flag_of(key: str) -> str:
    """Where Gymnasium says which copies have this key."""
    parents, dot, name = key.rpartition(".")
    return f"{parents}{dot}_{name}"


def _is_flag(key: str) -> bool:
    return key.rpartition(".")[2].startswith("_")


def _numbers(setting: str, key: str, values: Array, is_given_c: Array) -> Array:
    # Gymnasium keeps values of some types, such as NumPy's flags, as objects.
    given = np.array(values[is_given_c].tolist()) if values.dtype == object else values[is_given_c]
    if given.dtype.kind not in "biuf" or (setting == "metrics" and given[0].size != 1):
        wanted = "one number" if setting == "metrics" else "numbers"
        raise SettingError(f"env.{setting}: info[{key!r}] should hold {wanted} for each copy, not {given[0]!r:.60}.")
    if is_given_c.all():
        return given
    filled = np.full((len(values), *given.shape[1:]), np.nan)
    filled[is_given_c] = given
    return filled
