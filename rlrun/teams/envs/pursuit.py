"""Pursuit (Gupta, Egorov and Kochenderfer 2017) with the rules of PettingZoo's v6, in batches."""

import numpy as np
from gymnasium import spaces

from rlrun.core.machine import require_memory
from rlrun.core.seeding import derive_key
from rlrun.core.types import Array, State
from rlrun.envs.spaces import Space
from rlrun.teams.envs import maps, pursuit_rules
from rlrun.teams.envs.base import LARGEST_STATE, Team, TeamEnv
from rlrun.teams.envs.config import PursuitEnv
from rlrun.teams.envs.drawing import draw_pursuit
from rlrun.teams.envs.pursuit_rules import CAUGHT, STAY, WALL, Rules, World


def _team(config: PursuitEnv, state_size: int) -> Team:
    most, count = max(config.n_pursuers, config.n_evaders), config.n_pursuers
    view = spaces.Box(0, most, (config.obs_range, config.obs_range, 3), np.float32)
    names, moves = [f"pursuer_{i}" for i in range(count)], list[Space](spaces.Discrete(5) for _ in range(count))
    return Team(names, [view] * count, moves, state_size=state_size if state_size <= LARGEST_STATE else 0)


def _rules(config: PursuitEnv, walls: Array) -> Rules:
    border = max(1, config.obs_range // 2)
    padded = np.pad(walls, border, constant_values=True)
    board = np.zeros((padded.size, 3), np.uint8)
    board[:, WALL], stride = padded.ravel(), padded.shape[1]
    return Rules(
        width=walls.shape[1],
        height=walls.shape[0],
        border=border,
        obs_range=config.obs_range,
        max_cycles=config.max_cycles,
        surround=config.surround,
        n_catch=config.n_catch,
        window=config.constraint_window,
        tag_reward=config.tag_reward,
        catch_reward=config.catch_reward,
        company_reward=config.company_reward,
        urgency_reward=config.urgency_reward,
        shared_reward=config.shared_reward,
        empty_board=board.ravel(),
        moves=np.array([-1, 1, stride, -stride, 0]),
        is_on_map=np.pad(np.ones(walls.shape, np.uint8), border).ravel(),
        sides_at=np.pad(maps.sides_to_fill(walls, as_pettingzoo=config.map is None), border).ravel(),
    )


class Pursuit(TeamEnv):
    def __init__(self, config: PursuitEnv, copies: int, seed: int, purpose: str, with_state: bool = False) -> None:
        self.walls = maps.make_map(config)
        maps.refuse_crowding(config, self.walls)
        self.rules = rules = _rules(config, self.walls)
        size = len(rules.empty_board) + config.n_pursuers * (3 * config.obs_range**2 + 20) + 16 * config.n_evaders
        require_memory(copies * size, "The envs", "Lower buffer.envs.")
        super().__init__(_team(config, 3 * self.walls.size * with_state), copies, np.uint8)
        self.state_es = self.state_es.astype(np.uint8)
        # A view of even width has its last row and column filled with wall, as in PettingZoo.
        self.observation_eno[..., WALL::3] = 1
        self.world = World(
            board_e=np.zeros((copies, len(rules.empty_board)), np.uint8),
            pursuer_en=np.zeros((copies, config.n_pursuers), np.int64),
            evader_ev=np.zeros((copies, config.n_evaders), np.int64),
            cycles_e=np.zeros(copies, np.int64),
            streams_e=np.zeros(copies, np.uint64),
        )
        self._frozen, self._seed, self._purpose = config.freeze_evaders, seed, purpose
        self._move_ev = np.full((copies, config.n_evaders), STAY)

    def begin(self, copies: Array, episodes: Array) -> None:
        for copy, episode in zip(copies.tolist(), episodes.tolist(), strict=True):
            self.world.streams_e[copy] = derive_key(self._seed, self._purpose, episode)
            pursuit_rules.spawn(self.rules, self.world, copy)
        self.alive_en[copies] = True
        self._observe(copies)

    def _observe(self, copies: Array) -> None:
        pursuit_rules.observe(self.rules, self.world, copies, self.observation_eno)
        if self.team.state_size:
            self.state_es[copies] = self.grid(copies).reshape(len(copies), self.team.state_size)

    def step(self, action_end: Array, move_ev: Array | None = None) -> None:
        """The evaders move at random, unless `move_ev` dictates their moves."""
        action_en = action_end.reshape(action_end.shape[:2])
        # Compiled code does not check its indices.
        if action_en.shape != self.alive_en.shape or action_en.min() < 0 or action_en.max() > STAY:
            raise ValueError(f"Pursuit takes {self.alive_en.shape} actions from 0 to {STAY}.")
        action_en = np.ascontiguousarray(action_en, np.int64)
        playing = np.flatnonzero(self.alive_en[:, 0])
        if move_ev is None and not self._frozen:
            pursuit_rules.draw_evader_moves(self.world, self.alive_en, self._move_ev)
        moves = self._move_ev if move_ev is None else move_ev
        pursuit_rules.step(self.rules, self.world, action_en, moves, self.reward_en, self.alive_en, self.truncated_en)
        self._observe(playing)

    def grid(self, copy: int | Array) -> Array:
        """The whole map, shaped (y, x, 3) like a view."""
        board_e, inside = self.world.board_e, slice(self.rules.border, -self.rules.border)
        return np.asarray(board_e.reshape(len(board_e), -1, self.rules.moves[2], 3)[copy, inside, inside])

    def tallies(self) -> dict[str, Array]:
        return {"caught": (self.world.evader_ev == CAUGHT).sum(axis=1)}

    def render(self, copy: int) -> Array:
        return draw_pursuit(self.grid(copy), self.rules.obs_range)

    def state(self) -> State:
        return {"alive": self.alive_en, **{name: getattr(self.world, name) for name in World._fields[1:]}}

    def restore(self, state: State) -> None:
        self.alive_en[:] = state["alive"]
        for name in World._fields[1:]:
            getattr(self.world, name)[:] = state[name]
        playing = np.flatnonzero(self.alive_en[:, 0])
        for copy in playing.tolist():
            pursuit_rules.lay_board(self.rules, self.world, copy)
        self._observe(playing)
