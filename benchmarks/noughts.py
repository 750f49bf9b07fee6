"""Tic-tac-toe, solved: a perfect player, and whether any perfect player could beat a policy."""

from functools import cache

import numpy as np

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
Board = tuple[int, ...]
"""1 for the mover's marks, and −1 for the other's."""


def after(board: Board, cell: int) -> Board:
    return tuple(-1 if place == cell else -mark for place, mark in enumerate(board))


@cache
def value(board: Board) -> int:
    if any(all(board[cell] == -1 for cell in line) for line in LINES):
        return -1
    return max((-value(after(board, cell)) for cell in range(9) if not board[cell]), default=0)


def best_moves(board: Board) -> list[int]:
    return [cell for cell in range(9) if not board[cell] and -value(after(board, cell)) == value(board)]


def perfect(observation: dict) -> int:
    marks = observation["observation"].reshape(9, 2).astype(int)
    return int(np.random.choice(best_moves(tuple((marks[:, 0] - marks[:, 1]).tolist()))))  # noqa: NPY002


def blunders(policy, side: int) -> tuple[int, int]:
    """The positions in which its likeliest move loses, among those that perfect play can lead it to; and all those."""
    name, seen, lost = f"player_{side + 1}", set(), 0
    waiting = [after((0,) * 9, cell) for cell in range(9)] if side else [(0,) * 9]
    while waiting:
        if (board := waiting.pop()) in seen or all(board):
            continue
        seen.add(board)
        marks = np.array(board)
        planes = np.stack([marks == 1, marks == -1], -1).reshape(3, 3, 2).astype(np.int8)
        cell = policy.act({name: {"observation": planes, "action_mask": np.int8(marks == 0)}}, deterministic=True)[name]
        reached = after(board, cell)
        lost += value(reached) > 0
        waiting += [after(reached, reply) for reply in best_moves(reached)] if value(reached) == 0 else []
    return lost, len(seen)
