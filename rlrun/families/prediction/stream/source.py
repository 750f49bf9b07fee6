"""Learning from a log, in the order of its rows."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array, State
from rlrun.families.prediction.layout import Transitions, moves_of, table_of
from rlrun.families.prediction.program import Program
from rlrun.families.prediction.question import Question
from rlrun.families.prediction.source import DataSource, Size, Work, shares
from rlrun.families.prediction.stream.coding import coder_for
from rlrun.families.prediction.stream.errors import LogBasis, pieces, projected_errors, return_errors
from rlrun.families.prediction.stream.log import Log

SHOWN_ROWS = 1000
"""curves.npz keeps the predictions for this many rows, up to the last whose returns are all known."""


def size_of(log: Log) -> Size:
    questions, features = len(log.config.questions), log.config.feature_count
    return Size(questions, features, 8 * (questions + 6) * features**2 + 24 * questions * len(log.row_x))


class StreamSource(DataSource):
    def __init__(self, log: Log, program: Program, parameters_pg: Array, in_episodes: bool) -> None:
        self._log, self._coder = log, coder_for(log, unitless=bool(program.outer))
        self._offsets = np.flatnonzero(np.r_[True, log.ends_x | (not in_episodes)])
        likelier_x = np.maximum(*log.chances_x(slice(None)))
        self._xi = 1 / likelier_x.max(), 1 / likelier_x.min()
        bases = self._projected if log.config.is_off_policy else return_errors(log, self._coder)
        self.questions = [
            Question(program, parameters_pg, 1, basis, np.zeros(basis.size), in_episodes) for basis in bases
        ]

    @cached_property
    def _projected(self) -> list[LogBasis]:
        return projected_errors(self._log, self._coder)

    def _learn(self, part: slice, path_1t: Array, shared: Transitions, numbers: slice, blocks: slice) -> None:
        log, chances = self._log, self._log.chances_x(part)
        for number in range(len(self.questions))[numbers]:
            table_xy = table_of(log.reward_x(number, part), log.gamma_x(number, part), *chances, 1, self._xi)
            self.questions[number].advance(path_1t, shared._replace(table_xy=table_xy), slice(None), blocks)

    def work_items(self, start: int, stop: int, threads: int) -> Iterator[Work]:
        by_blocks = [(slice(None), blocks) for blocks in shares(self.questions[0].blocks, threads)]
        by_questions = [(numbers, slice(None)) for numbers in shares(len(self.questions), threads)]
        for piece in pieces(self._offsets[start], self._offsets[stop]):
            # With the transition before, or for the first of all the table's row of zeros.
            part = slice(max(0, piece.start - 1), piece.stop)
            row_x = self._log.row_x[part]
            path_1t = np.arange(-(piece.start == 0), len(row_x))[None] % (len(row_x) + 1)
            features = self._coder(slice(row_x[0], row_x[-1] + 2))
            moves_x5 = moves_of(row_x - row_x[0], row_x - row_x[0] + 1, 1)
            shared = Transitions(np.zeros(0), moves_x5, features.values_tn[None], features.columns_tn)
            yield [
                partial(self._learn, part, path_1t, shared, *share) for share in max(by_blocks, by_questions, key=len)
            ]

    def projected_error(self, weights_rkf: Array) -> Array:
        pairs = zip(self._projected, weights_rkf.swapaxes(0, 1), strict=True)
        return np.asarray(np.mean([basis.error_of(basis.inward(own)[:, None])[:, 0] for basis, own in pairs], axis=0))

    def _predicted(self, weights_kf: Array, start: int, stop: int) -> dict[str, Array]:
        log, scaled_kf = self._log, weights_kf * self._coder.unit_f
        coded = (self._coder(log.row_x[part]) for part in pieces(start, stop))
        arrays = {
            "rows": log.columns.row_t[log.row_x[start:stop]],
            "predictions": np.hstack([[x.times(weights_f) for weights_f in scaled_kf] for x in coded]),
        }
        if not log.config.is_off_policy:
            known = (return_x[start:stop] for return_x in log.returns)
            arrays["returns"] = np.array([np.r_[one, np.full(stop - start - len(one), np.nan)] for one in known])
        return arrays

    def predictions(self, weights_rkf: Array) -> dict[str, Array]:
        log = self._log
        stop = len(log.row_x) if log.config.is_off_policy else min(map(len, log.returns))
        names = [f"{question.cumulant}, γ = {question.discount:g}" for question in log.config.questions]
        return self._predicted(weights_rkf[0], max(0, stop - SHOWN_ROWS), stop) | {"questions": np.array(names)}

    def state(self) -> State:
        return {"ranges": self._coder.ranges}

    def refuse_weights_of(self, state: State) -> None:
        if (ranges := state.get("ranges", {})) != self._coder.ranges:
            words = ",".join(f"{name}:[{least!r},{most!r}]" for name, (least, most) in ranges.items())
            raise InputError(
                f"The checkpoint's weights are for other tiles. To use its own, add 'env.ranges={{{words}}}'."
            )

    def files(self, weights_rkf: Array) -> dict[str, dict[str, Array]]:
        return {"predictions.npz": self._predicted(weights_rkf[0], 0, len(self._log.row_x))}
