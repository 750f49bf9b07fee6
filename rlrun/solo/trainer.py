"""The inner loop of any algorithm for one agent: act, store, update."""

import copy
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace

import torch

from rlrun.agents import declaration, saving
from rlrun.agents.config import AlgorithmConfig
from rlrun.agents.learner import Learner
from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.machine import keep_freed_memory
from rlrun.core.trainer import Recording
from rlrun.core.types import Metrics, State
from rlrun.envs.episodes import Episodes, open_episodes
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.envs.layout import Layout
from rlrun.experience.collection import Collector
from rlrun.experience.config import ExploringConfig, TransitionReplay
from rlrun.experience.curriculum import Curriculum
from rlrun.experience.evaluation import Evaluator
from rlrun.experience.exploration import Explorer, Sampler
from rlrun.experience.returns import SeenReturns
from rlrun.experience.rows import RowFormat
from rlrun.families.episodic import EpisodicTrainer
from rlrun.networks.features import describe_features
from rlrun.networks.player import Player, watched_player
from rlrun.solo import limits
from rlrun.solo.first_steps import FirstSteps
from rlrun.solo.learning import learning_for

Shapes = dict[str, tuple[int, ...]]
GPU_WORK = 3e8
"""Multiply-adds in one network's pass over a batch. Smaller updates are mostly the cost of calls."""


def choose_device(name: str, work: float) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if work >= GPU_WORK and torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cpu":
        return device
    present = torch.cuda.device_count() if device.type == "cuda" else int(torch.backends.mps.is_available())
    if (device.index or 0) >= present:
        raise InputError(f"device={name}: PyTorch finds no such device here. Try device=cpu or device=auto.")
    return device


class SoloTrainer(EpisodicTrainer):
    _evaluator: Evaluator

    def __init__(self, config: RunConfig) -> None:
        assert isinstance(config.env, GymEnv)
        self._config = config
        self._env_config = config.env
        self.watch = InfoWatch()
        self._curriculum = Curriculum(config.env.curriculum, *config.score("return", True), limits.copies_of(config))
        self.episode_columns = self._curriculum.columns(["step", "return", "length", *config.env.metrics])
        self._build(None)

    def _open_envs(self, layout: Layout | None, also_recorded: Iterable[str] = ()) -> Episodes:
        config = self._config
        order = limits.order_for(config, limits.copies_of(config), layout)
        env = order.config.at_stage(self._curriculum.stage)
        env = env.model_copy(update={"record": list(dict.fromkeys([*env.record, *also_recorded]))})
        envs = open_episodes(order._replace(config=env), config.seed)
        if config.device == "mps" and envs.layout.is_wide:
            # That device has no float64.
            envs.close()
            return self._open_envs(replace(envs.layout, is_wide=False))
        return envs

    def _build(self, layout: Layout | None, recorded: Shapes | None = None) -> None:
        """The envs and all that depends on how they are read: by `layout`, or else by their own.

        `recorded` has what a stored replay keeps of `info`.
        """
        config = self._config
        assert isinstance(config.agent, AlgorithmConfig)
        found: Shapes = {}
        if config.agent.algorithm or config.agent.active_terms:
            first_steps = FirstSteps(limits.order_for(config, 1, layout), config.seed)
            is_prioritized = isinstance(config.buffer, TransitionReplay) and config.buffer.priority > 0
            first_steps.rehearse(config.agent, is_prioritized)
            found = first_steps.recorded if config.agent.active_terms else {}
        self.envs = self._open_envs(layout)
        self._agent = config.agent.for_layout(self.envs.layout)
        self._goals = None
        try:
            self._goals = limits.goals_of(config, self.envs.layout)
            if self._goals:
                self._agent = self._agent.for_goals()
                found = self._goals.info_shapes | found
            self._recorded = found if recorded is None else recorded
            if self._recorded.keys() - self._env_config.record:
                self.envs.close()
                self.envs = self._open_envs(self.envs.layout, self._recorded)
            self._build_learning()
        except BaseException:
            self._close_envs()
            raise

    def _build_learning(self) -> None:
        config, agent, envs = self._config, self._agent, self.envs
        limits.check_copies(config, envs)
        self._evaluation_is_masked = limits.check_evaluation_env(config, envs)
        limits.check_networks(config, envs)
        limits.check_stages(config, envs)
        device = choose_device(config.device, limits.work_per_update(config, envs))
        # Small networks gain nothing from threads, and one thread gives the same bits in a sweep as alone.
        torch.set_num_threads(1 if config.threads == "auto" else config.threads)
        keep_freed_memory()
        self.algorithm = declaration.build(agent, envs.observations, envs.actions, config.seed)
        # Rollouts never add to it.
        self._returns = SeenReturns(
            agent.gamma_for(envs.actions.discrete), 0 if self.algorithm.on_policy else envs.count
        )
        self.learner = Learner(self.algorithm, self._returns, config.seed, device)
        row_format = RowFormat.of(envs, self.algorithm.encoder.state_size, self._recorded)
        limits.check_buffer(config, row_format, envs.count)
        self.learning = learning_for(config, agent, self.learner, row_format, envs.count, self._goals)
        player = Player(self.algorithm, agent.may_draw_noise)
        sampler = Sampler(player, envs)
        if isinstance(agent, ExploringConfig):
            sampler = Explorer(agent, player, envs, self._goals is not None)
        scores = EpisodeScores(self._env_config.metrics, self._env_config.meanings)
        self._collector = Collector(envs, sampler, self.learning.buffer, self.watch, scores)
        watched = watched_player(self.algorithm, agent.may_draw_noise, config.eval.lesion)
        self._evaluator = Evaluator(config, watched, self.watch, envs.layout)

    @property
    def is_masked(self) -> bool:
        if self._evaluation_is_masked is not None:
            return self._evaluation_is_masked
        return self.envs.is_masked or self._mask_width > 0

    @property
    def _mask_width(self) -> int:
        """Of the mask that comes beside the observation. Before training's first step, only evaluation has met it."""
        return self.envs.mask_width if self._collector.steps else self._evaluator.mask_width

    @property
    def has_learned(self) -> bool:
        return self.algorithm.update_count > 0

    def introduction(self) -> list[str]:
        assert isinstance(self._config.agent, AlgorithmConfig)
        limits.check_idle_keys(self._config.agent, self.envs.actions)
        layout = self.envs.layout
        lines = []
        if self._agent.features == "auto":
            lines.append(describe_features(self._agent.features_for(layout.observations), layout.observations))
        if self._goals:
            lines.append("This is a goal env, so replay uses hindsight. buffer.hindsight=0 does without.")
        if layout.normalizes_observations or layout.normalizes_rewards:
            lines.append("The agent's running scales take the place of the env's normalising wrappers.")
        return lines

    def advance(self, to_step: int) -> None:
        """In whole rounds, so the last few steps may wait for the next call."""
        collector = self._collector
        self.step = collector.steps
        while collector.steps + self.envs.count <= to_step:
            known = len(collector.finished)
            seen = collector.collect()
            self.step = self.algorithm.step = collector.steps
            self.learning.after_round(seen, self.step)
            self._curriculum.note(collector.finished[known:])
            if self._curriculum.moves_on(self.step):
                self._enter_stage()
        self.step = to_step

    def _enter_stage(self) -> None:
        self.envs.take_over(self._open_envs(self.envs.layout, self._recorded))

    def evaluate(self) -> Metrics:
        with self.learner.average.in_place():
            return super().evaluate()

    def evaluate_steps(self, count: int) -> list[Metrics]:
        with self.learner.average.in_place():
            return super().evaluate_steps(count)

    def record(self, recording: Recording) -> Metrics:
        with self.learner.average.in_place():
            return super().record(recording)

    def finished_episodes(self) -> list[Metrics]:
        finished, self._collector.finished = self._collector.finished, []
        return finished

    def diagnostics(self) -> Metrics:
        return self.learner.diagnostics() | self._curriculum.diagnostics()

    def state(self) -> State:
        with self.learner.average.in_place():
            algorithm = copy.deepcopy(saving.state_of(self.algorithm))
        return {
            **self.envs.layout.state(),
            "mask_width": self._mask_width,
            "recorded": [[key, *shape] for key, shape in self._recorded.items()],
            "steps_waiting": self.step - self._collector.steps,
            "algorithm": algorithm,
            "learner": self.learner.state(),
            "scaling": self.algorithm.encoder.scaling.state(),
            "returns": self._returns.state(),
            **self.learning.state(),
            **self._collector.state(),
            "evaluator": self._evaluator.state(),
            "watch": self.watch.state(),
            **({"curriculum": self._curriculum.state()} if self._env_config.curriculum else {}),
        }

    def adopt(self, state: State) -> None:
        self._take_layout(Layout.from_state(state))
        self._collector.sampler.has_policy = True
        # A new run's keys are its own, even those that the algorithm changes as it goes.
        own = self._agent.plain() if self._config.init_from else {}
        saving.restore(self.algorithm, state["algorithm"], but=[*own, "update_count"])
        self.algorithm.began_trained = bool(self._config.init_from)
        self.algorithm.encoder.scaling.restore(state["scaling"])
        self._returns.adopt(state["returns"])

    def _take_layout(self, stored: Layout) -> None:
        own = self.envs.layout
        if own.normalizes_observations and not stored.is_wide and not stored.normalizes_observations:
            raise InputError(
                "The stored run did not keep the statistics of NormalizeObservation, so its networks would misread "
                "this env. Leave the wrapper out if that run had none, and else extend it with `rlrun resume`."
            )
        if own.by_entry != stored.by_entry:
            raise InputError(
                "The stored run and this agent do not both have a distribution for each entry of an action."
            )
        if not own.reads_like(replace(stored, flattened=own.flattened | stored.flattened)):
            self.close()
            self._build(stored)

    def restore(self, state: State) -> None:
        recorded = {key: tuple(shape) for key, *shape in state["recorded"]}
        if list(recorded.items()) != list(self._recorded.items()):
            # An env that ignores its seed may have shown other keys this time.
            self.close()
            self._build(Layout.from_state(state), recorded)
        self.adopt(state)
        if self._env_config.curriculum and self._curriculum.restore(state["curriculum"]):
            self._enter_stage()
        self._collector.steps = self.step - state["steps_waiting"]
        saving.restore(self.algorithm, state["algorithm"])
        self.learner.restore(state["learner"])
        self.learning.restore(state, self.step)
        self._collector.restore(state)
        self._returns.restore(state["returns"])
        self._evaluator.restore(state["evaluator"])
        self.watch.restore(state["watch"])
        self.watch.awaited = [key for key in self.watch.awaited if key not in self._env_config.meanings]

    def _close_envs(self) -> None:
        with closing(self.envs):
            if self._goals:
                self._goals.judge.close()

    def close(self) -> None:
        with closing(self._evaluator):
            self._close_envs()
