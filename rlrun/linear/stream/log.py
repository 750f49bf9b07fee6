"""A log as transitions: rows t and t + 1 make one, unless an episode ends between them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from rlrun.core.errors import InputError, first_of
from rlrun.core.jit import compiled
from rlrun.core.types import Array
from rlrun.linear.env_config import StreamConfig
from rlrun.linear.stream.columns import Columns, Request, read_columns

UNKNOWN_SHARE = 1e-3
"""A return counts as known if what lies beyond the file's end is discounted to this, or less."""


@compiled
def _returns(reward_x: Array, gamma_x: Array) -> tuple[Array, int]:
    return_x, ahead, beyond, known = np.empty_like(reward_x), 0.0, 1.0, len(reward_x)
    for time in range(len(reward_x) - 1, -1, -1):
        return_x[time] = ahead = reward_x[time] + gamma_x[time] * ahead
        if known == time + 1:
            beyond *= gamma_x[time]
            known -= beyond > UNKNOWN_SHARE
    return return_x, known


@dataclass(frozen=True, eq=False)
class Log:
    config: StreamConfig
    columns: Columns
    row_x: Array
    """Where each transition starts."""
    ends_x: Array

    def reward_x(self, question: int, part: slice) -> Array:
        return np.asarray(self.columns.numbers[self.config.questions[question].cumulant][self.row_x[part] + 1])

    def gamma_x(self, question: int, part: slice) -> Array:
        return np.asarray(self.config.questions[question].discount * ~self.ends_x[part], float)

    def chances_x(self, part: slice) -> tuple[Array, Array]:
        """Of the action taken: the target's, and the behaviour's."""
        row_x, config = self.row_x[part], self.config
        if config.target is None or config.behavior is None:
            return np.ones(len(row_x)), np.ones(len(row_x))
        return self.columns.numbers[config.target][row_x], self.columns.numbers[config.behavior][row_x]

    @cached_property
    def returns(self) -> list[Array]:
        """For each question, the return of each transition up to the last for which it is known."""
        returns = []
        for number, question in enumerate(self.config.questions):
            return_x, known = _returns(self.reward_x(number, slice(None)), self.gamma_x(number, slice(None)))
            if not known:
                raise InputError(
                    f"With a discount of {question.discount:g}, the log's {len(self.row_x):,} transitions are too few "
                    f"to know any return of {question.cumulant}. Lower the discount, or name env.episode."
                )
            returns.append(return_x[:known])
        return returns


@lru_cache(maxsize=1)
def _columns(path: Path, request: Request, _version: object) -> Columns:
    return read_columns(path, request)


def read_log(config: StreamConfig) -> Log:
    path = Path(config.path)
    chances = [name for name in (config.behavior, config.target) if name is not None]
    if not path.is_file():
        raise InputError(f"env.path: there is no file {path}.")
    names = tuple(dict.fromkeys([*config.inputs, *(question.cumulant for question in config.questions), *chances]))
    request = Request(names, config.episode, config.decimal, config.uneven_rows)
    columns = _columns(path, request, (path.stat().st_mtime_ns, path.stat().st_size))
    changes_t = columns.label_t[1:] != columns.label_t[:-1]
    row_x = np.flatnonzero(~changes_t)
    if not len(row_x):
        raise InputError(f"{path}: a transition needs two rows in a row{' with one episode' * bool(config.episode)}.")
    for name, least in zip(chances, (np.finfo(float).tiny, 0), strict=False):
        chance_t = columns.numbers[name]
        if (row := first_of(row_x[(chance_t[row_x] < least) | (chance_t[row_x] > 1)])) is not None:
            raise InputError(
                f"{path}: Row {columns.row_t[row]}, column {name}, holds {chance_t[row]:g}, which cannot be the chance "
                "of the action that was taken."
            )
    return Log(config, columns, row_x, np.r_[changes_t, False][row_x + 1])
