"""Learning from a log, in the order of its rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from rlrun.core.errors import InputError
from rlrun.core.types import Array, State
from rlrun.linear.basis import Basis
from rlrun.linear.env_config import StreamConfig
from rlrun.linear.layout import Transitions, moves_of, table_of
from rlrun.linear.program import Program
from rlrun.linear.question import Question
from rlrun.linear.source import DataSource, Size, Work, refuse_other_shape, shares
from rlrun.linear.stream.coding import coder_for
from rlrun.linear.stream.errors import baseline_of, pieces, projected_errors, return_errors
from rlrun.linear.stream.log import Log
from rlrun.linear.stream.online import SQUARES, with_online_error

SHOWN_ROWS = 1000
"""curves.npz keeps the predictions for this many rows, up to the last whose returns are all known."""


def size_of(log: Log) -> Size:
    questions, features = len(log.questions), log.config.feature_count
    return Size(questions, features, 8 * (2 * questions + 6) * features**2 + 24 * questions * len(log.row_x))


def meaning_of(config: StreamConfig) -> State:
    """What each weight is for, but for the tiles' ranges."""
    meaning = config.model_dump(include={"inputs", "features", "tilings", "tiles"})
    meaning["questions"] = [f"{{cumulant:{one.cumulant},discount:{one.discount!r}}}" for one in config.each_question]
    meaning["together"] = config.tiled_together if config.features == "tiles" else []
    return meaning


def _refuse_unless(is_same: bool, key: str, stored: object) -> None:
    if not is_same:
        typed = str(stored).replace("'", "").replace(", ", ",")
        raise InputError(f"The checkpoint's weights are for env.{key}={typed}. Use that, or train a new run.")


def _padded(return_x: Array, length: int) -> Array:
    return np.asarray(np.r_[return_x, np.full(length - len(return_x), np.nan)])


def _order(key: str, own: list[str], stored: list[str]) -> list[int]:
    """Where each of `own` is in `stored`."""
    _refuse_unless(sorted(own) == sorted(stored), key, stored)
    own_rank = np.argsort(np.argsort(own, kind="stable"))
    return list(np.argsort(stored, kind="stable")[own_rank])


class StreamSource(DataSource):
    def __init__(self, log: Log, program: Program, parameters_pg: Array, in_episodes: bool) -> None:
        self._is_online = not (log.config.literal or log.config.is_off_policy)
        self._program = with_online_error(program) if self._is_online else program
        self._parameters_pg = parameters_pg
        self._in_episodes = in_episodes
        self._offsets = np.flatnonzero(np.r_[True, log.ends_x | (not in_episodes)])
        likelier_x = np.maximum(*log.chances_x(slice(log.learned)))
        self._xi = 1 / likelier_x.max(), 1 / likelier_x.min()
        self._code(log)

    def _code(self, log: Log) -> None:
        self._log = log
        self._coder = coder_for(log, unitless=bool(self._program.outer))
        self._bases = (projected_errors if log.config.is_off_policy else return_errors)(log, self._coder)
        self.questions = [
            Question(self._program, self._parameters_pg, 1, basis, np.zeros(basis.size), self._in_episodes)
            for basis in self._bases
        ]

    @cached_property
    def _projected(self) -> list[Basis]:
        return self._bases if self._log.config.is_off_policy else projected_errors(self._log, self._coder)

    def _learn(self, part: slice, path_1t: Array, shared: Transitions, numbers: slice, blocks: slice) -> None:
        log, chances = self._log, self._log.chances_x(part)
        for number in range(len(self.questions))[numbers]:
            gamma_x = log.gamma_x(log.questions[number].discount, part)
            outcome_x = _padded(log.returns[number][part], len(gamma_x)) if self._is_online else 0
            table_xy = table_of(log.reward_x(number, part), gamma_x, *chances, 1, self._xi, outcome_x)
            self.questions[number].advance(path_1t, shared._replace(table_xy=table_xy), slice(None), blocks)

    def work_items(self, start: int, stop: int, threads: int) -> Iterator[Work]:
        by_blocks = [(slice(None), blocks) for blocks in shares(self.questions[0].blocks, threads)]
        by_questions = [(numbers, slice(None)) for numbers in shares(len(self.questions), threads)]
        division = max(by_blocks, by_questions, key=len)
        for piece in pieces(self._offsets[start], self._offsets[stop]):
            # With the transition before, or for the first of all the table's row of zeros.
            part = slice(max(0, piece.start - 1), piece.stop)
            row_x = self._log.row_x[part]
            path_1t = np.arange(-(piece.start == 0), len(row_x))[None] % (len(row_x) + 1)
            features = self._coder(slice(row_x[0], row_x[-1] + 2))
            moves_x5 = moves_of(row_x - row_x[0], row_x - row_x[0] + 1, 1)
            shared = Transitions(np.zeros(0), moves_x5, features.values_tn[None], features.columns_tn)
            yield [partial(self._learn, part, path_1t, shared, *share) for share in division]

    def combined(self, errors: list[Array]) -> Array:
        if self._log.config.literal:
            return super().combined(errors)
        return super().combined([error / basis.baseline for error, basis in zip(errors, self._bases, strict=True)])

    def details(self, errors: list[Array], step: int) -> dict[str, Array]:
        log, name = self._log, self._log.config.error_name
        if log.config.literal:
            return {}
        details = {name: super().combined(errors)}
        if self._is_online and step:
            details[f"online_{log.config.metric}"] = self._online_error(self._offsets[step])
        for question, error_rg, basis in zip(log.questions, errors, self._bases, strict=True):
            details[f"{name}_{question.label}"] = error_rg
            details[f"baseline_{question.label}"] = np.full_like(error_rg, basis.baseline)
        return details

    def _online_error(self, transitions: int) -> Array:
        errors = []
        for number, (question, return_x) in enumerate(zip(self.questions, self._log.returns, strict=True)):
            error_rg = np.sqrt(question.scalar(SQUARES) / min(transitions, len(return_x)))
            errors.append(error_rg / baseline_of(self._log, number, slice(transitions)))
        return super().combined(errors)

    def projected_error(self, weights_rkf: Array) -> Array:
        pairs = zip(self._projected, weights_rkf.swapaxes(0, 1), strict=True)
        return np.asarray(np.mean([basis.error_of(basis.inward(own)[:, None])[:, 0] for basis, own in pairs], axis=0))

    def _predicted(self, weights_kf: Array, start: int, stop: int) -> dict[str, Array]:
        log = self._log
        scaled_kf = np.vstack([self._bases[0].inward(weights_f[None]) for weights_f in weights_kf])
        coded = (self._coder(log.row_x[part]) for part in pieces(start, stop))
        arrays = {
            "rows": log.columns.row_t[log.row_x[start:stop]],
            "predictions": np.hstack([[x.times(weights_f) for weights_f in scaled_kf] for x in coded]),
        }
        if not log.config.is_off_policy:
            arrays["returns"] = np.array([_padded(return_x[start:stop], stop - start) for return_x in log.returns])
        return arrays

    def predictions(self, weights_rkf: Array) -> dict[str, Array]:
        log = self._log
        stop = len(log.row_x) if log.config.is_off_policy else min(map(len, log.returns))
        names = [f"{cumulant}, γ = {str(discount).removesuffix('.0')}" for cumulant, discount in log.questions]
        pairs = zip(self._bases, weights_rkf.swapaxes(0, 1), strict=True)
        return self._predicted(weights_rkf[0], max(log.first_scored, stop - SHOWN_ROWS), stop) | {
            "questions": np.array(names),
            "question_errors": np.array([basis.error_of(basis.inward(own)[:, None]).item() for basis, own in pairs]),
            "question_baselines": np.array([basis.baseline for basis in self._bases]),
        }

    def state(self) -> State:
        return meaning_of(self._log.config) | {"ranges": self._coder.ranges, "learned": self._learned}

    @cached_property
    def _learned(self) -> list[float]:
        return [self._log.learned_rows, self._log.digest(self._log.learned_rows)]

    def take_weights(self, weights_rkf: Array, stored: State) -> Array:
        config = self._log.config
        own = self.state()
        if "ranges" not in stored:
            raise InputError("The checkpoint's weights are for a task's features, not for a log's columns.")
        for key in ("features", "tilings", "tiles"):
            _refuse_unless(own[key] == stored[key], key, stored[key])
        inputs = _order("inputs", own["inputs"], stored["inputs"])
        questions = _order("questions", own["questions"], stored["questions"])
        has_same_groups = sorted(map(sorted, own["together"])) == sorted(map(sorted, stored["together"]))
        _refuse_unless(has_same_groups, "together", stored["together"])
        refuse_other_shape(weights_rkf, (1, len(questions), self._coder.size))
        if config.features == "raw":
            return weights_rkf[:, questions][:, :, inputs]
        _refuse_unless(own["ranges"].keys() == stored["ranges"].keys(), "inputs", list(stored["ranges"]))
        for name, ends in config.ranges.items():
            _refuse_unless(list(ends) == stored["ranges"][name], f"ranges.{name}", stored["ranges"][name])
        # A tile means something only in the grid that it was learned in, so that grid is used.
        grid = {key: stored[key] for key in ("together", "ranges")}
        if any(own[key] != grid[key] for key in grid):
            self._code(replace(self._log, config=config.model_copy(update=grid)))
        return weights_rkf[:, questions]

    def files(self, weights_rkf: Array) -> dict[str, dict[str, Array]]:
        return {"predictions.npz": self._predicted(weights_rkf[0], 0, len(self._log.row_x))}
