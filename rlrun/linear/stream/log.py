"""A log as transitions: rows t and t + 1 make one, unless an episode ends between them."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from pathlib import Path

import numpy as np

from rlrun.core.errors import InputError, first_of
from rlrun.core.jit import compiled
from rlrun.core.types import Array
from rlrun.linear.env_config import OneQuestion, StreamConfig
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
    learned_rows: int
    """The rest are held out."""
    first_scored_row: int

    @cached_property
    def questions(self) -> list[OneQuestion]:
        return self.config.each_question

    @cached_property
    def learned(self) -> int:
        """How many transitions lie within the learned rows."""
        return int(np.searchsorted(self.row_x, self.learned_rows - 1))

    @cached_property
    def first_scored(self) -> int:
        return int(np.searchsorted(self.row_x, self.first_scored_row))

    def digest(self, rows: int) -> int:
        """Of the inputs and the cumulants in the first rows."""
        names = {*self.config.inputs, *(question.cumulant for question in self.questions)}
        numbers = (np.ascontiguousarray(self.columns.numbers[name][:rows]) for name in sorted(names))
        return reduce(lambda digest, input_t: zlib.crc32(input_t.data, digest), numbers, 0)

    def unseen_by(self, rows: int, digest: int) -> "Log":
        """To score weights that learned from such rows: all of another log, and else what comes after them."""
        is_continued = rows < len(self.columns.label_t) and self.digest(rows) == digest
        return replace(self, first_scored_row=rows * is_continued)

    def reward_x(self, question: int, part: slice) -> Array:
        return np.asarray(self.columns.numbers[self.questions[question].cumulant][self.row_x[part] + 1])

    def gamma_x(self, discount: float | str, part: slice) -> Array:
        given = self.columns.numbers[discount][self.row_x[part] + 1] if isinstance(discount, str) else discount
        return np.asarray(given * ~self.ends_x[part], float)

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
        for number, question in enumerate(self.questions):
            return_x, known = _returns(self.reward_x(number, slice(None)), self.gamma_x(question.discount, slice(None)))
            returns.append(return_x[:known])
        return returns

    def refuse_unscorable(self) -> None:
        count = len(self.row_x) - self.first_scored
        where = f"the {count:,} held-out" if self.first_scored_row else f"the log's {count:,}"
        cure = (
            "Raise env.holdout, or set it to 0 to score the learned rows. Or else lower"
            if self.first_scored_row
            else "Lower"
        )
        if not count:
            raise InputError(
                f"env.holdout={self.config.holdout:g} leaves no transition to score. Raise it, or set it to 0."
            )
        for question, return_x in zip(self.questions, [] if self.config.is_off_policy else self.returns, strict=False):
            if len(return_x) <= self.first_scored:
                raise InputError(
                    f"With a discount of {question.discount}, {where} transitions are too few to know any return of "
                    f"{question.cumulant}. {cure} the discount, or name env.episode."
                )


@lru_cache(maxsize=1)
def _columns(path: Path, request: Request, _version: object) -> Columns:
    return read_columns(path, request)


def read_log(config: StreamConfig) -> Log:
    path = Path(config.path)
    chances = [name for name in (config.behavior, config.target) if name is not None]
    if not path.is_file():
        raise InputError(f"env.path: there is no file {path}.")
    cumulants, discounts = zip(*config.each_question, strict=True)
    discounts = tuple(name for name in discounts if isinstance(name, str))
    names = tuple(dict.fromkeys([*config.inputs, *cumulants, *discounts, *chances]))
    request = Request(names, config.episode, config.decimal, config.uneven_rows)
    columns = _columns(path, request, (path.stat().st_mtime_ns, path.stat().st_size))
    changes_t = columns.label_t[1:] != columns.label_t[:-1]
    row_x = np.flatnonzero(~changes_t)
    if not len(row_x):
        raise InputError(f"{path}: a transition needs two rows in a row{' with one episode' * bool(config.episode)}.")
    shares = [(name, row_x + 1, 0.0, "a discount") for name in dict.fromkeys(discounts)]
    for name, least in zip(chances, (float(np.finfo(float).tiny), 0.0), strict=False):
        shares.append((name, row_x, least, "the chance of the action that was taken"))
    for name, rows, least, meaning in shares:
        share_t = columns.numbers[name]
        if (row := first_of(rows[(share_t[rows] < least) | (share_t[rows] > 1)])) is not None:
            raise InputError(
                f"{path}: Row {columns.row_t[row]}, column {name}, holds {share_t[row]:g}, which cannot be {meaning}."
            )
    learned = len(columns.label_t) - math.ceil(round(config.holdout * len(columns.label_t), 6))
    log = Log(config, columns, row_x, np.r_[changes_t, False][row_x + 1], learned, learned if config.holdout else 0)
    if not log.learned:
        raise InputError(f"env.holdout={config.holdout:g} leaves no transition of {path} to learn from. Lower it.")
    return log
