"""The rules of pursuit, compiled.

A board is the map with a border of walls as wide as the view, flattened, with three bytes for each
cell: wall, pursuers, evaders. A view is then a few contiguous runs of it.
Axes: e copy, c cell, n pursuer, v evader, o observation.
"""

from typing import NamedTuple

import numpy as np

from rlrun.core.jit import compiled
from rlrun.core.splitmix import uniform
from rlrun.core.types import Array

WALL, PURSUERS, EVADERS = range(3)
STAY = 4
CAUGHT = -1
_PLACING_ATTEMPTS = 20


class Rules(NamedTuple):
    width: int
    height: int
    border: int
    obs_range: int
    max_cycles: int
    surround: bool
    n_catch: int
    window: float
    tag_reward: float
    catch_reward: float
    company_reward: float
    urgency_reward: float
    shared_reward: bool
    empty_board: Array
    moves: Array
    """How each action changes the cell: left, right, up, down, stay."""
    is_on_map: Array
    sides_at: Array


class World(NamedTuple):
    board_e: Array
    pursuer_en: Array
    evader_ev: Array
    cycles_e: Array
    streams_e: Array


@compiled
def _scatter(rules: Rules, window: Array, streams_e: Array, copy: int, cell_n: Array) -> None:
    """Place a crowd uniformly on the window's cells, none beside another."""
    for attempt in range(_PLACING_ATTEMPTS + 1):
        free = window.copy()
        if attempt == _PLACING_ATTEMPTS:
            # So dense that chance keeps jamming it. One colour of the chessboard is known to hold it.
            colour = (free % rules.moves[2] + free // rules.moves[2]) % 2
            free = free[colour == int(2 * colour.sum() > len(free))]
        is_taken = np.zeros(len(rules.sides_at), np.bool_)
        placed, left = 0, len(free)
        while left and placed < len(cell_n):
            pick = int(uniform(streams_e, copy) * left)
            cell, left = free[pick], left - 1
            free[pick] = free[left]
            if not is_taken[cell]:
                cell_n[placed], placed = cell, placed + 1
                for move in rules.moves:
                    is_taken[cell + move] = True
        if placed == len(cell_n):
            return


@compiled
def _span(side: int, share: float, draw: float) -> tuple[int, int]:
    start = draw * (1 - share)
    first = int(side * start)
    return first, min(side, max(int(side * (start + share)), first + int(side * share)))


@compiled
def spawn(rules: Rules, world: World, copy: int) -> None:
    left, right = _span(rules.width, rules.window, uniform(world.streams_e, copy))
    top, bottom = _span(rules.height, rules.window, uniform(world.streams_e, copy))
    window, count = np.empty((right - left) * (bottom - top), np.int64), 0
    for y in range(top, bottom):
        for x in range(left, right):
            cell = (y + rules.border) * rules.moves[2] + x + rules.border
            if not rules.empty_board[3 * cell + WALL]:
                window[count], count = cell, count + 1
    _scatter(rules, window[:count], world.streams_e, copy, world.pursuer_en[copy])
    _scatter(rules, window[:count], world.streams_e, copy, world.evader_ev[copy])
    world.cycles_e[copy] = 0
    lay_board(rules, world, copy)


@compiled
def lay_board(rules: Rules, world: World, copy: int) -> None:
    for place in range(len(rules.empty_board)):
        world.board_e[copy, place] = rules.empty_board[place]
    for cell in world.pursuer_en[copy]:
        world.board_e[copy, 3 * cell + PURSUERS] += 1
    for cell in world.evader_ev[copy]:
        if cell != CAUGHT:
            world.board_e[copy, 3 * cell + EVADERS] += 1


@compiled
def draw_evader_moves(world: World, alive_en: Array, move_ev: Array) -> None:
    evader_ev, streams_e = world.evader_ev, world.streams_e
    for copy in range(len(move_ev)):
        for evader in range(move_ev.shape[1] if alive_en[copy, 0] else 0):
            if evader_ev[copy, evader] != CAUGHT:
                move_ev[copy, evader] = int(5 * uniform(streams_e, copy))


@compiled
def step(
    rules: Rules, world: World, action_en: Array, move_ev: Array, reward_en: Array, alive_en: Array, truncated_en: Array
) -> None:
    board_e, pursuer_en, evader_ev = world.board_e, world.pursuer_en, world.evader_ev
    moves, is_on_map, sides_at = rules.moves, rules.is_on_map, rules.sides_at
    team = pursuer_en.shape[1]
    helped_n = np.zeros(team, np.bool_)

    def moved(copy: int, cell: int, action: int, kind: int) -> int:
        reached: int = cell + moves[action]
        if board_e[copy, 3 * reached + WALL]:
            return cell
        board_e[copy, 3 * cell + kind] -= 1
        board_e[copy, 3 * reached + kind] += 1
        return reached

    def tags(copy: int, cell: int) -> int:
        # Beyond the map's edge, a pursuer's own cell counts as its neighbour.
        count = 0
        for side in range(4):
            count += board_e[copy, 3 * (cell + moves[side] * is_on_map[cell + moves[side]]) + EVADERS]
        return count

    def is_caught(copy: int, cell: int) -> bool:
        if not rules.surround:
            return bool(board_e[copy, 3 * cell + PURSUERS] >= rules.n_catch)
        filled = 0
        for side in range(4):
            filled += board_e[copy, 3 * (cell + moves[side]) + PURSUERS] > 0
        return bool(filled == sides_at[cell])

    for copy in range(len(board_e)):
        reward_en[copy], truncated_en[copy] = 0, False
        if not alive_en[copy, 0]:
            continue
        # Pursuers move in turn, and after each turn all get 1/n of their tags from where they then stand.
        for turn in range(team):
            before = tags(copy, pursuer_en[copy, turn])
            pursuer_en[copy, turn] = moved(copy, pursuer_en[copy, turn], action_en[copy, turn], PURSUERS)
            after = tags(copy, pursuer_en[copy, turn])
            reward_en[copy, turn] = rules.tag_reward * (turn * before + (team - turn) * after) / team
            helped_n[turn] = False
        remaining = 0
        for evader in range(evader_ev.shape[1]):
            cell = evader_ev[copy, evader]
            if cell == CAUGHT:
                continue
            if is_caught(copy, cell):
                board_e[copy, 3 * cell + EVADERS] -= 1
                evader_ev[copy, evader] = CAUGHT
                for pursuer in range(team):
                    gap = abs(pursuer_en[copy, pursuer] - cell)
                    helped_n[pursuer] |= (gap == 1 or gap == moves[2]) if rules.surround else gap == 0
            else:
                evader_ev[copy, evader] = moved(copy, cell, move_ev[copy, evader], EVADERS)
                remaining += 1
        total, prize = 0.0, rules.catch_reward + rules.company_reward * helped_n.sum()
        for pursuer in range(team):
            # One catch reward a step, however many evaders it helped to catch.
            reward_en[copy, pursuer] += prize * helped_n[pursuer] + rules.urgency_reward
            total += reward_en[copy, pursuer]
        if rules.shared_reward:
            reward_en[copy] = total / team
        world.cycles_e[copy] += 1
        truncated_en[copy] = world.cycles_e[copy] >= rules.max_cycles
        alive_en[copy] = remaining > 0 and not truncated_en[copy, 0]


@compiled
def observe(rules: Rules, world: World, copies: Array, observation_eno: Array) -> None:
    reach, stride, board_e = (rules.obs_range - 1) // 2, rules.moves[2], world.board_e
    seen = 2 * reach + 1
    for copy in copies:
        for pursuer in range(world.pursuer_en.shape[1]):
            corner = world.pursuer_en[copy, pursuer] - reach * stride - reach
            for row in range(seen):
                # Unsigned, so that there is no check for negative indices to keep this from vectorising.
                source, target = np.uint64(3 * (corner + row * stride)), np.uint64(3 * row * rules.obs_range)
                for byte in range(np.uint64(3 * seen)):
                    observation_eno[copy, pursuer, target + np.uint64(byte)] = board_e[copy, source + np.uint64(byte)]
