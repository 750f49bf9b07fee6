"""Linear prediction: any rule, any number of questions, repetitions and settings, through one path."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.files import write_npy, write_npz
from rlrun.core.machine import thread_count
from rlrun.core.results import CURVES, SCORES
from rlrun.core.stats import summarize
from rlrun.core.trainer import Trainer
from rlrun.core.types import Array, Metrics, State
from rlrun.linear.config import PredictionAgent
from rlrun.linear.curves import Curves
from rlrun.linear.env_config import PredictionEnv
from rlrun.linear.problem import Problem
from rlrun.linear.question import Question


class PredictionTrainer(Trainer):
    """With a budget in episodes, each of its steps is an episode of every repetition."""

    maximize = False

    @np.errstate(all="ignore")
    def __init__(
        self, config: RunConfig, settings: dict[str, list[float]] | None = None, scored: State | None = None
    ) -> None:
        """`settings` gives the swept parameters of the points to advance together. `scored` is as in `Problem`."""
        agent = config.agent
        assert isinstance(agent, PredictionAgent) and isinstance(config.env, PredictionEnv)
        self._config = config
        self._agent = agent
        self._fused = settings is not None
        self.metric = config.env.metric
        problem = Problem(config, scored)
        given = {name: (settings or {}).get(f"agent.{name}", [value]) for name, value in agent.parameters.items()}
        self._parameters = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
        parameters_pg = np.empty((len(problem.program.parameters), max(map(len, given.values()), default=1)))
        for row_g, name in zip(parameters_pg, problem.program.parameters, strict=True):
            row_g[:] = given.get(name) or getattr(agent, name)
        self.source = problem.source_for(parameters_pg)
        self._curves = Curves(config.steps, agent.bins, self._errors(), agent.keep_runs)
        self._keep_weights(0)
        self._adopted_rkf: Array | None = None
        self._pruned: list[int] = []
        self._threads = thread_count(config.threads)
        self._pool = ThreadPoolExecutor(self._threads)

    @property
    def _questions(self) -> list[Question]:
        return self.source.questions

    def _keep_weights(self, step: int) -> None:
        if self._agent.keep_weights:
            self._curves.add_weights(step, self._weights(slice(None)).mean(axis=0))

    @np.errstate(all="ignore")
    def advance(self, to_step: int) -> None:
        while self.step < to_step:
            edge = self._curves.next_edge(self.step)
            for first, *rest in self.source.work_items(self.step, min(to_step, edge), self._threads):
                others = [self._pool.submit(call) for call in rest]
                first()
                for other in others:
                    other.result()
            self.step = min(to_step, edge)
            if self.step == edge:
                areas = [question.close_segment(edge - self._curves.last_edge(edge)) for question in self._questions]
                self._curves.add(edge, self.source.combined(areas))
                self._keep_weights(edge)
                for question in self._questions:
                    question.retire_overflowed(in_every_run=self._agent.keep_runs)

    def _errors(self) -> Array:
        return self.source.combined([question.errors() for question in self._questions])

    def _metrics(self) -> dict[str, Array]:
        """Each is shaped (r, g)."""
        errors = [question.errors() for question in self._questions]
        return {self.metric: self.source.combined(errors)} | self.source.details(errors, self.step)

    def _weights(self, settings: slice) -> Array:
        """Shaped (r, g, k, f)."""
        return np.stack([question.weights(settings) for question in self._questions], axis=2)

    @np.errstate(all="ignore")
    def weights(self, setting: int = 0) -> Array:
        """Shaped (r, k, f)."""
        return self._weights(slice(setting, setting + 1))[:, 0]

    @np.errstate(all="ignore")
    def evaluate(self) -> Metrics:
        errors = {name: error_rg[:, 0] for name, error_rg in self._metrics().items()}
        if self._agent.rmspbe:
            errors["rmspbe"] = self.source.projected_error(self.weights())
        return summarize({name: np.where(np.isnan(error_r), np.inf, error_r) for name, error_r in errors.items()})

    @np.errstate(all="ignore")
    def scores_so_far(self) -> dict[str, Array]:
        final_g = np.where(self._curves.diverged_g, np.nan, self._errors().mean(axis=0))
        final_g[self._pruned] = np.nan
        auc_g = self._curves.auc_so_far(self.step)
        return {"auc": np.where(np.isnan(auc_g), final_g, auc_g), "final": final_g}

    def prune(self, places: list[int]) -> None:
        self._pruned = places
        for question in self._questions:
            question.retire(np.array(places))

    def _results(self) -> dict[str, Array]:
        results = (self._curves if self.step == self._curves.steps else self._shortened_curves()).results()
        for name in results.keys() - {"edges", "first_error"}:
            results[name][self._pruned] = False if name == "diverged" else np.nan
        return results

    @np.errstate(all="ignore")
    def conclude(self, folder: Path) -> dict[str, Any]:
        results = self._results()
        score_g = results[self._config.ranked_by]
        best = int(np.lexsort([score_g, results["diverged"], np.isnan(score_g)])[0])
        weights_rkf = self.weights(best)
        arrays = results | self._parameters | {"best": np.array(best)} | self.source.predictions(weights_rkf)
        if (online_rg := self._metrics().get(f"online_{self.metric}")) is not None:
            arrays["online"] = online_rg[0]
            arrays["online"][self._pruned] = np.nan
        if self._agent.rmspbe:
            each_grkf = self._weights(slice(None)).swapaxes(0, 1)
            arrays["last_rmspbe"] = np.array([self.source.projected_error(own).mean() for own in each_grkf])
            arrays["last_rmspbe"][self._pruned] = np.nan
        write_npz(folder / CURVES, arrays)
        if self._fused:
            return {}
        write_npy(folder / "weights.npy", weights_rkf)
        for name, further in self.source.files(weights_rkf).items():
            write_npz(folder / name, further)
        if "predictions" in arrays or self._agent.keep_weights:
            from rlrun.linear.report.endings import draw_run

            draw_run(folder, self._config, self._agent.parameters, arrays)
        scores = {name: float(results[name][0]) for name in SCORES}
        return {"status": "diverged" if results["diverged"][0] else "finished", **scores}

    def _shortened_curves(self) -> Curves:
        """A run that stopped early has other bins and another last 1%. Learning again gives exactly those."""
        steps = max(1, self.step)
        with closing(PredictionTrainer(self._config.model_copy(update={"steps": steps}))) as shorter:
            if self._adopted_rkf is not None:
                shorter.adopt({"weights": self._adopted_rkf, "walks": self.source.state()})
            shorter.advance(steps)
            return shorter._curves

    def state(self) -> State:
        return {
            "steps": self._curves.steps,
            "weights": None if self._fused else self.weights(),
            "adopted": self._adopted_rkf,
            "walks": self.source.state(),
            "questions": [question.state(self.step) for question in self._questions],
            "curves": self._curves.state(),
        }

    @np.errstate(all="ignore")
    def adopt(self, state: State) -> None:
        if state["weights"] is None:
            raise InputError("That checkpoint holds many settings of a sweep. Run the one that you want alone.")
        weights_rkf = self.source.take_weights(state["weights"], state["walks"])
        self._adopted_rkf = weights_rkf
        for place, question in enumerate(self._questions):
            question.adopt(weights_rkf[:, place])
        self._keep_weights(0)

    def restore(self, state: State) -> None:
        if state["adopted"] is not None:
            self.adopt({"weights": state["adopted"], "walks": state["walks"]})
        pairs = list(zip(self._questions, state["questions"], strict=True))
        if state["steps"] != self._curves.steps or not all(question.has_basis_of(saved) for question, saved in pairs):
            # A longer run has other bins and another last 1%. Learning again gives exactly that run.
            reached, self.step = self.step, 0
            self.advance(reached)
            return
        self.source.restore(state["walks"])
        self._curves.restore(state["curves"])
        for question, saved in pairs:
            question.restore(saved, self.step)

    def close(self) -> None:
        self._pool.shutdown()
