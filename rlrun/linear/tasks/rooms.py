"""The two Rooms tasks of Ghiassian and Sutton (arXiv 2109.05110). State 11y + x, with y = 0 at the bottom."""

import numpy as np

from rlrun.linear.tasks.checks import build_task
from rlrun.linear.tasks.task import Task

Cell = tuple[int, int]

SIDE = 11
_UP, _DOWN, _RIGHT, _LEFT = range(4)
_MOVES = ((0, 1), (0, -1), (1, 0), (-1, 0))
_A, _B, _C, _D = (5, 1), (1, 5), (5, 8), (8, 4)
# Each room's columns, rows and two hallways.
_ROOMS = (
    (range(5), range(5), (_A, _B)),
    (range(5), range(6, 11), (_B, _C)),
    (range(6, 11), range(5, 11), (_C, _D)),
    (range(6, 11), range(4), (_D, _A)),
)
_FLOOR = {(x, y) for xs, ys, _ in _ROOMS for x in xs for y in ys} | {_A, _B, _C, _D}
_SKEWED = {(1, 1): _LEFT, (1, 8): _LEFT, (8, 1): _RIGHT, (8, 8): _RIGHT}


def _state(cell: Cell) -> int:
    return SIDE * cell[1] + cell[0]


def _moved(cell: Cell, action: int) -> Cell:
    reached = cell[0] + _MOVES[action][0], cell[1] + _MOVES[action][1]
    return reached if reached in _FLOOR and cell in _FLOOR else cell


def _distances(goal: Cell, within: set[Cell]) -> dict[Cell, int]:
    distances, frontier = {goal: 0}, [goal]
    for cell in frontier:
        for neighbour in (_moved(cell, action) for action in range(4)):
            if neighbour in within and neighbour not in distances:
                distances[neighbour] = distances[cell] + 1
                frontier.append(neighbour)
    return distances


def rooms(high_variance: bool) -> Task:
    states = SIDE * SIDE
    transitions, features = np.zeros((states, 4, states)), np.zeros((states, 12))
    for y, x in np.ndindex(SIDE, SIDE):
        for action in range(4):
            transitions[_state((x, y)), action, _state(_moved((x, y), action))] = 1
        for tiling, cut in enumerate((10, 7, 4)):
            features[_state((x, y)), 4 * tiling + (x >= cut) + 2 * (y >= cut)] = 1
    behavior = np.full((states, 4), 0.25)
    for cell, favourite in _SKEWED.items() if high_variance else ():
        behavior[_state(cell)] = np.where(np.arange(4) == favourite, 0.97, 0.01)

    target, (rewards, discount) = np.zeros((8, states, 4)), np.zeros((2, 8, states, 4, states))
    questions = [(xs, ys, pair[i], pair[1 - i]) for xs, ys, pair in _ROOMS for i in (0, 1)]
    for question, (xs, ys, goal, entrance) in enumerate(questions):
        active = {(x, y) for x in xs for y in ys} | {entrance}
        distances = _distances(goal, active)
        rewards[question, ..., _state(goal)] = 1
        for cell in active:
            closer = np.array([distances.get(_moved(cell, action)) == distances[cell] - 1 for action in range(4)])
            target[question, _state(cell)] = closer / closer.sum()
            discount[question, ..., _state(cell)] = 0.9
    tables = {"transitions": transitions, "rewards": rewards, "discount": discount, "features": features}
    policies = {"behavior": behavior, "target": target, "start": np.eye(states)[0]}
    return build_task(tables | policies, stated_xi=(1, 4), map_shape=(SIDE, SIDE))
