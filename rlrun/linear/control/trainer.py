"""Linear control: any rule, any number of repetitions and settings. Each of its steps is an episode of them all."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.files import write_npy, write_npz
from rlrun.core.machine import thread_count
from rlrun.core.results import CURVES, SCORES
from rlrun.core.seeding import derive_key, derive_seed
from rlrun.core.stats import summarize
from rlrun.core.trainer import Recording, Trainer
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.spaces import describe_space, in_order_of, rebuild_space
from rlrun.linear.control.coding import Coding
from rlrun.linear.control.config import ControlAgent
from rlrun.linear.control.dynamics import RESET, REWARD, SEEN, Kind
from rlrun.linear.control.kernel import EPSILON, SCALE, Fate, Jobs, Learners, Method, desk_for, kernel_for
from rlrun.linear.control.learners import Design
from rlrun.linear.control.scores import NEVER, Scores
from rlrun.linear.control.values import value_map
from rlrun.linear.control.worlds import Outside, World, open_world
from rlrun.linear.source import shares

EVALUATION_STEPS = 1000
"""The time limit of an evaluation, where the env has none: a greedy policy may go round in a circle."""
_MOST_AT_ONCE = 2**20
"""Episodes, over all the learners."""


def _streams(seed: int, purpose: str, count: int) -> Array:
    return np.array([[derive_key(seed, purpose, part, one) for part in ("env", "policy")] for one in range(count)])


def _jobs(learner_i: Array, streams_i2: Array, episodes: range) -> Jobs:
    score_ie2 = np.full((len(learner_i), len(episodes), 2), np.nan)
    return Jobs(learner_i, streams_i2, episodes.start, score_ie2, np.full((len(learner_i), 2), NEVER))


class ControlTrainer(Trainer):
    def __init__(self, config: RunConfig, settings: dict[str, list[float]] | None = None) -> None:
        """`settings` gives the swept parameters of the points to advance together, as columns."""
        assert isinstance(config.agent, ControlAgent) and config.runs
        self._config = config
        self._agent = config.agent
        self._runs = config.runs
        self._fused = settings is not None
        with ExitStack() as self._open:
            self._world = self._open.enter_context(closing(open_world(config.env, config.agent, "training")))
            self._design = Design(config, self._world)
            self._scored_world = self._world
            if config.eval.env or self._world.kind is Kind.PYTHON:
                self._scored_world = self._open.enter_context(closing(self._world_for_scores(render=False)))
            self._threads = 1 if self._world.kind is Kind.PYTHON else thread_count(config.threads)
            self._pool = self._open.enter_context(ThreadPoolExecutor(self._threads))
            self._open = self._open.pop_all()
        self._kernel = kernel_for(self._design.program, self._design.compiled_shape)
        self._parameters = self._design.parameters(settings or {})
        count = len(self._parameters["epsilon"])
        self._scores = Scores(count, self._runs, config.steps)
        self._learners = self._design.learners(self._parameters, self._scores.lost_at_g)
        self._streams_j2 = np.tile(_streams(config.seed, "training", self._runs), (count, 1))
        self._weight_curves: list[Array] = []
        self._keep_weights()

    def _world_for_scores(self, render: bool) -> World:
        world = open_world(self._config.eval_env, self._agent, "evaluation", render)
        _refuse_other_spaces(world, self._world.observation_space, self._world.action_space)
        return world

    @property
    def _weight_grf(self) -> Array:
        return self._learners.home_jkf[:, 0].reshape(-1, self._runs, self._design.features)

    def _by_action(self, weight_f: Array) -> Array:
        return weight_f.reshape(*weight_f.shape[:-1], -1, self._world.actions).swapaxes(-1, -2)

    def _keep_weights(self) -> None:
        if self._agent.keep_weights:
            self._weight_curves[self.step :] = [self._by_action(self._weight_grf.mean(axis=1))]

    def _play(
        self, world: World, method: Method, learners: Learners, jobs: Jobs, recording: Recording | None = None
    ) -> None:
        env = world.copy()
        seed, purpose = (self._config.seed, "training") if method.learns else (self._config.eval_seed, "evaluation")
        now_y = env[1]

        def move(action: int, job: int, episode: int) -> None:
            number = job % self._runs if method.learns else job
            if recording and action != RESET:
                seen_d = now_y[SEEN:].copy()
                if job < recording.filmed_episodes:
                    frame, recording.frames_per_second = world.frame(now_y)
                    recording.add_frame(job, frame)
            world.move(
                env, action, jobs.streams_i2[job], derive_seed(seed, purpose, number, episode) if action == RESET else 0
            )
            if recording and action != RESET:
                recording.add_step(job, observations=seen_d, actions=action, rewards=now_y[REWARD])

        outside = Outside(move)
        kind = Kind.PYTHON.value if recording else env[0]
        desk = desk_for(method.shape, self._design.features)
        self._kernel(method, self._world.coding, (kind, *env[1:]), outside.pointer, learners, jobs, desk)
        outside.raise_any_error()

    def _learn(self, episodes: range) -> None:
        jobs = _jobs(np.arange(len(self._streams_j2)), self._streams_j2, episodes)
        learners = self._learners._replace(lost_at_g=self._scores.lost_at_g.copy())

        def play(part: slice) -> None:
            own = Jobs._make(one[part] if isinstance(one, np.ndarray) else one for one in jobs)
            self._play(self._world, self._design.method, learners, own)

        if self._threads == 1:
            play(slice(None))
        else:
            # More parts than threads, since some settings take far more steps than others.
            list(self._pool.map(play, shares(len(jobs.learner_i), 4 * self._threads)))
        shape = len(learners.parameter_gp), self._runs, -1
        self._scores.add(jobs.score_ie2[..., 0].reshape(shape), jobs.fate_i2.reshape(shape))

    @np.errstate(all="ignore")
    def advance(self, to_step: int) -> None:
        at_once = 1 if self._agent.keep_weights else max(1, _MOST_AT_ONCE // len(self._streams_j2))
        while self.step < to_step:
            episodes = range(self.step, min(to_step, self.step + at_once))
            self._learn(episodes)
            self.step = episodes.stop
            self._keep_weights()

    def _evaluate(self, world: World, recording: Recording | None) -> Metrics:
        """The repetitions of the first setting play the episodes in turn."""
        config = self._config
        count = config.eval.episodes
        limit = world.time_limit or (self._agent.give_up_after if world.has_time_limit else EVALUATION_STEPS)
        method = self._design.method._replace(learns=False, time_limit=limit, give_up_after=limit)
        parameter_gp = self._learners.parameter_gp.copy()
        parameter_gp[:, EPSILON] *= not config.eval.deterministic
        learners = self._learners._replace(parameter_gp=parameter_gp, lost_at_g=np.full(len(parameter_gp), NEVER))
        jobs = _jobs(np.arange(count) % self._runs, _streams(config.eval_seed, "evaluation", count), range(1))
        self._play(world, method, learners, jobs, recording)
        return_i, length_i = jobs.score_ie2[:, 0].T
        return summarize({"return": np.where(np.isnan(return_i), -np.inf, return_i), "length": length_i})

    def evaluate(self) -> Metrics:
        return self._evaluate(self._scored_world, None)

    def record(self, recording: Recording) -> Metrics:
        with closing(self._world_for_scores(render=recording.filmed_episodes > 0)) as world:
            return self._evaluate(world, recording)

    @np.errstate(all="ignore")
    def scores_so_far(self) -> dict[str, Array]:
        means = self._scores.means()
        return {name: np.where(np.isfinite(means[name]), means[name], np.nan) for name in ("auc", "final")}

    def prune(self, places: list[int]) -> None:
        self._scores.lost_at_g[places] = 0

    @np.errstate(all="ignore")
    def conclude(self, folder: Path) -> dict[str, Any]:
        results = self._scores.results()
        best = int(np.argsort(-results[self._config.ranked_by], kind="stable")[0])
        arrays = results | self._parameters | {"best": np.array(best)} | value_map(self._world, self._weight_grf[best])
        if self._weight_curves:
            each_gafe = np.stack(self._weight_curves, axis=-1)
            arrays["weight_curves"] = each_gafe.reshape(len(each_gafe), 1, self._design.features, -1)
        write_npz(folder / CURVES, arrays)
        if self._fused:
            return {}
        write_npy(folder / "weights.npy", self._by_action(self._weight_grf[0]))
        from rlrun.linear.report.endings import draw_run

        draw_run(folder, self._config, {name: float(values[0]) for name, values in self._parameters.items()}, arrays)
        return {"status": Fate(self._scores.fate_g[0]).name.lower()} | {
            name: float(results[name][0]) for name in SCORES
        }

    def state(self) -> State:
        return {
            "spaces": [describe_space(self._world.observation_space), describe_space(self._world.action_space)],
            "coding": self._world.coding._asdict(),
            "is_fused": self._fused,
            "vectors": self._learners.home_jkf,
            "scalars": self._learners.scalar_jm,
            "streams": self._streams_j2,
            "scores": self._scores.state(),
            "weight_curves": np.array(self._weight_curves),
            "legal": self._world.legal_sa,
        }

    def _take_coding(self, state: State) -> None:
        """A tile means something only in the grid that it was learned in."""
        _refuse_other_spaces(self._world, *map(rebuild_space, state["spaces"]))
        own, stored = self._world.coding, Coding(**state["coding"])
        free = () if self._agent.ranges else ("low_d", "scale_d")
        keys = [key for key in Coding._fields if key not in free]
        if not all(np.array_equal(getattr(own, key), getattr(stored, key)) for key in keys):
            raise InputError(
                "The checkpoint's weights are for other features. Keep its env, tilings, tiles and ranges."
            )
        self._world.coding = stored

    def adopt(self, state: State) -> None:
        self._take_coding(state)
        weight_rf = lone_weights(state)
        self._learners.home_jkf[:, 0] = weight_rf[np.arange(len(self._streams_j2)) % self._runs % len(weight_rf)]
        self._learners.scalar_jm[:, SCALE] = state["scalars"][:, SCALE].max()
        self._keep_weights()

    def restore(self, state: State) -> None:
        self._take_coding(state)
        self._learners.home_jkf[:] = state["vectors"]
        self._learners.scalar_jm[:] = state["scalars"]
        self._streams_j2[:] = state["streams"]
        self._scores.restore(state["scores"])
        self._weight_curves = list(state["weight_curves"])

    def close(self) -> None:
        self._open.close()


def lone_weights(state: State) -> Array:
    """Shaped (repetitions, features)."""
    if state["is_fused"]:
        raise InputError("That checkpoint holds many settings of a sweep. Run the one that you want alone.")
    return np.asarray(state["vectors"][:, 0])


def _refuse_other_spaces(world: World, seen: Any, actions: Any) -> None:
    if in_order_of(seen, world.observation_space) is not world.observation_space:
        raise InputError("The env's observation has its parts in another order than in training.")
    in_order_of(actions, world.action_space, "action")
