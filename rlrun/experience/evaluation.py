"""Evaluating the networks of one agent."""

from typing import Any, Protocol

import numpy as np

from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.envs.actions import ActionCodec
from rlrun.envs.episodes import Episodes, open_episodes
from rlrun.envs.info import InfoWatch
from rlrun.envs.layout import Layout
from rlrun.envs.reading import Order, Seen
from rlrun.experience.matches import Evaluation, Match, Row, info_columns

ENVS_AT_ONCE = 10
BATCHED_AT_ONCE = 256


class Player(Protocol):
    """The caller keeps the recurrent state."""

    @property
    def heard(self) -> dict[str, Array]:
        """Further columns of a trace, for each copy's latest step."""

    def blank_state(self, count: int = 1) -> Array: ...

    def act_in(self, envs: Episodes, state_em: Array, noise_ea: Array | None) -> tuple[Array, Array]:
        """An action for each copy, and the next state. Without noise, the likeliest."""


def _push_of(config: RunConfig, state_size: int) -> tuple[int, Array] | None:
    if not (push := config.eval.push):
        return None
    given = push.direction
    direction_m = stream(config.eval_seed, "push").normal(size=state_size) if given is None else np.array(given)
    if len(direction_m) != state_size or not direction_m.any():
        raise InputError(f"eval.push.direction should have {state_size} numbers, as the state does, not all zero.")
    return push.step, (push.size * direction_m / np.linalg.norm(direction_m)).astype(np.float32)


class _OneAgent(Match):
    def __init__(self, envs: Episodes, player: Player, push: tuple[int, Array] | None) -> None:
        self.envs = envs
        self._push = push
        self._player = player
        self._state_em = player.blank_state(envs.count)
        self._offered: set[str] = set()
        self._recorded: dict[int, dict[str, Array]] = {}
        self.frames_per_second = envs.frames_per_second
        self.most_episodes = envs.count

    def _take(self, seen: Seen) -> None:
        self._offered = seen.offered
        for row, copy in enumerate(seen.copy_c.tolist()):
            self._recorded[copy] = {key: values[row] for key, values in seen.told.recorded.items()}

    def begin(self, episodes: range) -> None:
        self._state_em = self._player.blank_state(self.envs.count)
        self._take(self.envs.begin(episodes))

    def playing(self) -> list[int]:
        return list(np.flatnonzero(self.envs.running_e).tolist())

    def step(self, rngs: list[Rng] | None, is_traced: bool) -> dict[int, Row]:
        envs = self.envs
        noise_ea = None
        if rngs:
            noise_ea = np.zeros_like(envs.previous_action_ea)
            noise_ea[: len(rngs)] = np.concatenate([envs.actions.noise(rng, 1) for rng in rngs])
        if self._push:
            step, push_m = self._push
            self._state_em = self._state_em + (envs.length_e == step)[:, None] * push_m
        action_ea, self._state_em = self._player.act_in(envs, self._state_em, noise_ea)
        rows = self._rows_before(action_ea) if is_traced else {}
        self._take(envs.step(action_ea))
        for copy, row in rows.items():
            row["rewards"] = float(envs.reward_e[copy])
        return rows

    def _rows_before(self, action_ea: Array) -> dict[int, Row]:
        envs = self.envs
        first, *others = envs.observation
        # As float32, a trace of frames would take four times the memory.
        if not others and first.dtype == np.uint8 and first.ndim > 2:
            observation_eo = first.reshape(envs.count, -1).copy()
        else:
            observation_eo = envs.observations.flatten(envs.observation)
        actions = envs.actions.each(action_ea)
        return {
            copy: {
                "observations": observation_eo[copy],
                **_action_columns(envs.actions, actions[copy]),
                "states": self._state_em[copy],
                **{name: values[copy] for name, values in self._player.heard.items()},
                **info_columns(self._recorded.get(copy, {})),
            }
            for copy in self.playing()
        }

    def frame(self, copy: int) -> Array:
        return self.envs.frame(copy)

    def score(self, copy: int) -> tuple[Metrics, set[str]]:
        return self.envs.score(copy), self._offered

    def state(self) -> State:
        return {"envs": self.envs.state(), "memory": self._state_em}

    def restore(self, state: State) -> None:
        self.envs.restore(state["envs"])
        self._state_em = state["memory"]

    def close(self) -> None:
        self.envs.close()


def _action_columns(codec: ActionCodec, action: Any) -> Row:
    return {part.dotted("actions"): part.within(action) for part in codec.parts}


class Evaluator(Evaluation):
    def __init__(self, config: RunConfig, player: Player, watch: InfoWatch, layout: Layout) -> None:
        push = _push_of(config, player.blank_state().size)

        def open_match(copies: int, filmed: int) -> Match:
            options = config.eval_env
            assert isinstance(options, GymEnv)
            renders = [copy < filmed for copy in range(copies)]
            envs = open_episodes(Order(options, "evaluation", renders, layout), config.eval_seed)
            return _OneAgent(envs, player, push)

        at_once = BATCHED_AT_ONCE if getattr(config.eval_env, "batched", False) else ENVS_AT_ONCE
        super().__init__(config, open_match, at_once, watch)

    @property
    def mask_width(self) -> int:
        return max((match.envs.mask_width for match in self.matches.values()), default=0)
