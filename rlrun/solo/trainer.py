"""The inner loop of any algorithm for one agent: act, store, update."""

from dataclasses import replace

import torch

from rlrun.agents import declaration, saving
from rlrun.agents.config import AlgorithmConfig
from rlrun.agents.learner import Learner
from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.machine import keep_freed_memory
from rlrun.core.types import Metrics, State
from rlrun.envs.episodes import Episodes, close_envs
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.envs.layout import Layout
from rlrun.experience.collection import Collector
from rlrun.experience.config import ExploringConfig
from rlrun.experience.evaluation import Evaluator
from rlrun.experience.returns import SeenReturns
from rlrun.experience.rows import RowFormat
from rlrun.families.episodic import EpisodicTrainer
from rlrun.networks.features import describe_features
from rlrun.networks.player import Player
from rlrun.solo import limits
from rlrun.solo.first_steps import FirstSteps
from rlrun.solo.learning import learning_for

_ON_POLICY = ExploringConfig(warmup_steps=0, noise_hold=1)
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
        self.episode_columns = ["step", "return", "length", *config.env.metrics]
        self._build(None)

    def _open_envs(self, layout: Layout | None) -> list[Episodes]:
        config = self._config
        envs = Episodes.open(self._env_config, config.seed, "training", [False] * self._env_config.copies, layout)
        if config.device == "mps" and envs[0].layout.is_wide:
            # That device has no float64.
            close_envs(envs)
            return self._open_envs(replace(envs[0].layout, is_wide=False))
        return envs

    def _build(self, layout: Layout | None) -> None:
        """The envs and all that depends on how they are read: by `layout`, or else by their own."""
        config = self._config
        assert isinstance(config.agent, AlgorithmConfig)
        recorded = {}
        if config.agent.algorithm or config.agent.active_terms:
            first_steps = FirstSteps(self._env_config, config.seed, layout)
            first_steps.rehearse(config.agent)
            recorded = first_steps.recorded if config.agent.active_terms else {}
        self._envs = self._open_envs(layout)
        self._env = self._envs[0]
        self._agent = config.agent.for_layout(self._env.layout)
        try:
            self._build_learning(recorded)
        except BaseException:
            self._close_training_envs()
            raise

    def _build_learning(self, recorded: dict[str, tuple[int, ...]]) -> None:
        config, agent, env = self._config, self._agent, self._env
        self._evaluation_is_masked = limits.check_evaluation_env(config, env)
        limits.check_networks(config, env)
        device = choose_device(config.device, limits.work_per_update(config, env))
        # Small networks gain nothing from threads, and one thread gives the same bits in a sweep as alone.
        torch.set_num_threads(1 if config.threads == "auto" else config.threads)
        keep_freed_memory()
        self.algorithm = declaration.build(agent, env.observations, env.actions, config.seed)
        self._returns = SeenReturns(agent.gamma, len(self._envs))
        self.learner = Learner(self.algorithm, self._returns, config.seed, device)
        state_size = self.algorithm.encoder.state_size
        row_format = RowFormat(env.observations.parts, env.actions.size, state_size, env.may_be_masked, recorded)
        limits.check_buffer(config, row_format)
        self.learning = learning_for(config, self.learner, row_format, len(self._envs))
        player = Player(self.algorithm, bool(agent.user_code))
        exploring = agent if isinstance(agent, ExploringConfig) else _ON_POLICY
        scores = EpisodeScores(self._env_config.metrics, self._env_config.meanings)
        buffer = self.learning.buffer
        self._collector = Collector(exploring, self._envs, player, buffer, self.watch, self._returns, scores)
        self._collector.has_policy = self.algorithm.on_policy
        self._evaluator = Evaluator(config, player, self.watch, env.layout)

    @property
    def is_masked(self) -> bool:
        if self._evaluation_is_masked is not None:
            return self._evaluation_is_masked
        return self._env.is_masked or self._mask_width > 0

    @property
    def _mask_width(self) -> int:
        """Of the mask that comes beside the observation. Before training's first step, only evaluation has met it."""
        if self.step == 0:
            return self._evaluator.mask_width
        return max(env.mask_width for env in self._envs)

    @property
    def has_learned(self) -> bool:
        return self.algorithm.update_count > 0

    def introduction(self) -> list[str]:
        limits.check_idle_keys(self._agent, self._env.actions.discrete)
        layout = self._env.layout
        lines = []
        if self._agent.features == "auto":
            lines.append(describe_features(self._env.observations))
        if layout.normalizes_observations or layout.normalizes_rewards:
            lines.append("The agent's running scales take the place of the env's normalising wrappers.")
        return lines

    def advance(self, to_step: int) -> None:
        scaling = self.algorithm.encoder.scaling
        while self.step < to_step:
            seen = self._collector.collect(self.step)
            scaling.update(seen.observation, seen.reward)
            self.step += 1
            self.algorithm.step = self.step
            self.learning.after_step(self.step)

    def finished_episodes(self) -> list[Metrics]:
        finished, self._collector.finished = self._collector.finished, []
        return finished

    def diagnostics(self) -> Metrics:
        return self.learner.diagnostics()

    def state(self) -> State:
        return {
            **self._env.layout.state(),
            "mask_width": self._mask_width,
            "was_adopted": self._collector.has_policy,
            "algorithm": saving.state_of(self.algorithm),
            "learner": self.learner.state(),
            "scaling": self.algorithm.encoder.scaling.state(),
            "returns": self._returns.state(),
            **self.learning.state(),
            **self._collector.state(),
            "evaluator": self._evaluator.state(),
            "watch": self.watch.state(),
        }

    def adopt(self, state: State) -> None:
        self._take_layout(Layout.from_state(state))
        self._collector.has_policy = True
        # A new run's keys are its own, even those that the algorithm changes as it goes.
        own = self._agent.plain() if self._config.init_from else {}
        saving.restore(self.algorithm, state["algorithm"], but=[*own, "update_count"])
        self.algorithm.encoder.scaling.restore(state["scaling"])
        self._returns.adopt(state["returns"])

    def _take_layout(self, stored: Layout) -> None:
        own = self._env.layout
        if own.normalizes_observations and not stored.is_wide and not stored.normalizes_observations:
            raise InputError(
                "The stored run did not keep the statistics of NormalizeObservation, so its networks would misread "
                "this env. Leave the wrapper out if that run had none, and else extend it with `rlrun resume`."
            )
        if not own.reads_like(replace(stored, flattened=own.flattened | stored.flattened)):
            self.close()
            self._build(stored)

    def restore(self, state: State) -> None:
        self.adopt(state)
        self._collector.has_policy = state["was_adopted"]
        saving.restore(self.algorithm, state["algorithm"])
        self.learner.restore(state["learner"])
        self.learning.restore(state, self.step)
        self._collector.restore(state)
        self._returns.restore(state["returns"])
        self._evaluator.restore(state["evaluator"])
        self.watch.restore(state["watch"])
        self.watch.awaited = [key for key in self.watch.awaited if key not in self._env_config.meanings]

    def _close_training_envs(self) -> None:
        envs = self._envs
        self._envs = []
        close_envs(envs)

    def close(self) -> None:
        try:
            self._close_training_envs()
        finally:
            self._evaluator.close()
