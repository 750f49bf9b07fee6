"""Linear prediction: any rule, any number of questions, runs and settings, through one path."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.files import replacing
from rlrun.core.machine import thread_count
from rlrun.core.results import CURVES, SCORES
from rlrun.core.seeding import stream
from rlrun.core.stats import summarize
from rlrun.core.trainer import Trainer
from rlrun.core.types import Array, Metrics, State
from rlrun.families.prediction.config import PredictionAgent, TaskConfig
from rlrun.families.prediction.curves import Curves
from rlrun.families.prediction.learner import program_for
from rlrun.families.prediction.limits import check_sizes
from rlrun.families.prediction.projected_error import rmspbe
from rlrun.families.prediction.question import Question
from rlrun.families.prediction.tasks.catalogue import load_problem
from rlrun.families.prediction.tasks.walks import Walks

PIECE = 512
"""The most steps in one call of the kernel: their events then stay in the cache."""


class PredictionTrainer(Trainer):
    metric, maximize = "rmsve", False

    def __init__(self, config: RunConfig, settings: dict[str, list[float]] | None = None) -> None:
        """`settings` gives the swept parameters of the points to advance together, as columns."""
        agent, runs = config.agent, config.runs
        assert isinstance(agent, PredictionAgent) and isinstance(config.env, TaskConfig) and runs
        self._config, self._agent, self._fused = config, agent, settings is not None
        self.task, recorded = load_problem(config.env, config.steps)
        program = program_for(agent)
        check_sizes(config, program, self.task)
        given = {name: (settings or {}).get(f"agent.{name}", [value]) for name, value in agent.parameters.items()}
        self._parameters = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
        draw = self.task.draw_features or (lambda _: self.task.features_sf)
        self._features_rsf = np.array([draw(stream(config.seed, "features", run)) for run in range(runs)])
        self._walks = Walks(self.task, recorded, config.seed, runs)
        parameters_pg = np.empty((len(program.parameters), max(map(len, given.values()), default=1)))
        for row_g, name in zip(parameters_pg, program.parameters, strict=True):
            row_g[:] = given.get(name) or getattr(agent, name)
        self._questions = [
            Question(program, parameters_pg, self.task, question, self._walks, self._features_rsf)
            for question in range(len(self.task.target_ksa))
        ]
        self._curves = Curves(config.steps, agent.bins, self._errors())
        self._adopted_rkf: Array | None = None
        threads = min(runs, thread_count(config.threads))
        self._shares = [slice(*ends) for ends in pairwise(runs * part // threads for part in range(threads + 1))]
        self._pool = ThreadPoolExecutor(threads)

    @np.errstate(all="ignore")
    def advance(self, to_step: int) -> None:
        while self.step < to_step:
            edge = self._curves.next_edge(self.step)
            self._learn_until(min(to_step, edge, self.step + PIECE))
            if self.step == edge:
                areas = [question.close_segment(edge) for question in self._questions]
                self._curves.add(edge, sum(areas[1:], areas[0]) / len(areas))

    def _learn_until(self, stop: int) -> None:
        path_rt = self._walks.take(self.step, stop)

        def learn(runs: slice) -> None:
            for question in self._questions:
                question.advance(runs, path_rt, self.step)

        others = self._pool.map(learn, self._shares[1:])
        learn(self._shares[0])
        list(others)
        self.step = stop

    def _errors(self) -> Array:
        errors = [question.errors() for question in self._questions]
        return np.asarray(sum(errors[1:], errors[0]) / len(errors))

    @np.errstate(all="ignore")
    def weights(self, setting: int = 0) -> Array:
        """Shaped (r, k, f)."""
        return np.stack([question.weights(setting) for question in self._questions], axis=1)

    @np.errstate(all="ignore")
    def evaluate(self) -> Metrics:
        errors = {"rmsve": self._errors()[:, 0]}
        if self._agent.rmspbe:
            errors["rmspbe"] = rmspbe(self.task, self._features_rsf, self.weights())
        return summarize({name: np.where(np.isnan(error_r), np.inf, error_r) for name, error_r in errors.items()})

    @np.errstate(all="ignore")
    def conclude(self, folder: Path) -> dict[str, Any]:
        results = (self._curves if self.step == self._curves.steps else self._shortened_curves()).results()
        best = int(np.where(results["diverged"], np.inf, results[self._config.ranked_by]).argmin())
        weights_rkf = self.weights(best)
        arrays = (
            results
            | self._parameters
            | {
                "best": np.array(best),
                "learned_values": (weights_rkf @ self._features_rsf.mT).mean(axis=0),
                "true_values": self.task.values_ks,
                "active": self.task.active_ks,
                "map_shape": np.array(self.task.map_shape or (), np.int64),
            }
        )
        if self._agent.rmspbe:
            finals = [rmspbe(self.task, self._features_rsf, self.weights(n)).mean() for n in range(len(results["auc"]))]
            arrays["last_rmspbe"] = np.array(finals)
        with replacing(folder / CURVES) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
        if self._fused:
            return {}
        with replacing(folder / "weights.npy") as partial, partial.open("wb") as file:
            np.save(file, weights_rkf)
        scores = {name: float(results[name][0]) for name in SCORES}
        return {"status": "diverged" if results["diverged"][0] else "finished", **scores}

    def _shortened_curves(self) -> Curves:
        """A run that stopped early has other bins and another last 1%. Learning again gives exactly those."""
        steps = max(1, self.step)
        with closing(PredictionTrainer(self._config.model_copy(update={"steps": steps}))) as shorter:
            if self._adopted_rkf is not None:
                shorter.adopt({"weights": self._adopted_rkf})
            shorter.advance(steps)
            return shorter._curves

    def state(self) -> State:
        return {
            "steps": self._curves.steps,
            "weights": None if self._fused else self.weights(),
            "adopted": self._adopted_rkf,
            "walks": self._walks.state(),
            "questions": [question.state() for question in self._questions],
            "curves": self._curves.state(),
        }

    @np.errstate(all="ignore")
    def adopt(self, state: State) -> None:
        weights_rkf = state["weights"]
        shape = (len(self._features_rsf), len(self._questions), self._features_rsf.shape[-1])
        if weights_rkf is None:
            raise InputError("That checkpoint holds many settings of a sweep. Run the one that you want alone.")
        if weights_rkf.shape != shape:
            raise InputError(
                f"The checkpoint's weights are (runs, questions, features) = {weights_rkf.shape}, not {shape}."
            )
        self._adopted_rkf = weights_rkf
        for place, question in enumerate(self._questions):
            question.adopt(weights_rkf[:, place])

    def restore(self, state: State) -> None:
        pairs = list(zip(self._questions, state["questions"], strict=True))
        if state["adopted"] is not None:
            self.adopt({"weights": state["adopted"]})
        if state["steps"] != self._curves.steps or not all(question.has_basis_of(saved) for question, saved in pairs):
            # A longer run has other bins and another last 1%. Learning again gives exactly that run.
            reached, self.step = self.step, 0
            self.advance(reached)
            return
        self._walks.restore(state["walks"])
        self._curves.restore(state["curves"])
        for question, saved in pairs:
            question.restore(saved)

    def close(self) -> None:
        self._pool.shutdown()
