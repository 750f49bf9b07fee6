"""The inner loop of soft actor-critic: act, store, update."""

from dataclasses import replace

import torch

from rlrun.agents.sac.algorithm import SoftActorCritic
from rlrun.agents.sac.config import Sac, TransitionReplay
from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.machine import keep_freed_memory
from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.envs.episodes import Episodes, close_envs
from rlrun.envs.info import EpisodeScores, InfoWatch
from rlrun.envs.layout import Layout
from rlrun.experience.collection import Collector
from rlrun.experience.evaluation import Evaluator
from rlrun.experience.replay import EpisodeReplay, row_type
from rlrun.experience.returns import SeenReturns
from rlrun.families.episodic import EpisodicTrainer
from rlrun.networks.features import describe_features
from rlrun.networks.player import Player
from rlrun.solo.limits import (
    check_evaluation_env,
    check_idle_keys,
    check_networks,
    check_replay,
    work_per_update,
)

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


class SacTrainer(EpisodicTrainer):
    _evaluator: Evaluator

    def __init__(self, config: RunConfig) -> None:
        assert isinstance(config.env, GymEnv)
        self._config = config
        self._env_config = config.env
        self.watch = InfoWatch()
        self.episode_columns = ["step", "return", "length", *config.env.metrics]
        self._has_learned = False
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
        copies = self._env_config.copies
        assert isinstance(config.agent, Sac) and isinstance(config.buffer, TransitionReplay)
        self._envs = self._open_envs(layout)
        self._env = env = self._envs[0]
        self._agent = agent = config.agent.for_layout(env.layout)
        try:
            self._evaluation_is_masked = check_evaluation_env(config, env)
            check_networks(config, env)
            device = choose_device(config.device, work_per_update(config, env))
            # Small networks gain nothing from threads, and one thread gives the same bits in a sweep as alone.
            torch.set_num_threads(1 if config.threads == "auto" else config.threads)
            self._returns = SeenReturns(agent.gamma, copies)
            self.learner = SoftActorCritic(agent, env.observations, env.actions, self._returns, config.seed, device)
            state_size = self.learner.actor.encoder.state_size
            check_replay(config, env, state_size)
        except BaseException:
            self._close_training_envs()
            raise
        keep_freed_memory()
        self._scaling = self.learner.actor.scaling
        self._player = Player(agent, self.learner.actor)
        row = row_type(env.observations.parts, env.actions.size, state_size, env.may_be_masked)
        self.replay = EpisodeReplay(config.buffer, row, stream(config.seed, "replay"), copies)
        scores = EpisodeScores(self._env_config.metrics, self._env_config.meanings)
        self._collector = Collector(agent, self._envs, self._player, self.replay, self.watch, self._returns, scores)
        self._evaluator = Evaluator(config, self._player, self.watch, env.layout)
        self._learn_from = agent.steps_before_learning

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
        return self._has_learned

    def introduction(self) -> list[str]:
        check_idle_keys(self._agent, self._env.actions.discrete)
        layout = self._env.layout
        lines = []
        if self._agent.features == "auto":
            lines.append(describe_features(self._env.observations))
        if layout.normalizes_observations or layout.normalizes_rewards:
            lines.append("The agent's running scales take the place of the env's normalising wrappers.")
        return lines

    def advance(self, to_step: int) -> None:
        agent = self._agent
        while self.step < to_step:
            self._collector.collect(self.step)
            self.step += 1
            if self.step >= self._learn_from and self.step % agent.update_every == 0:
                for _ in range(agent.updates):
                    self.update()

    def update(self) -> None:
        self._returns.unit = self._scaling.reward_unit
        batch = self.replay.sample(self._agent.span, self._agent.gamma, self._scaling.reward_unit)
        self.learner.update(batch)
        self._has_learned = True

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
            "learner": self.learner.state(),
            "scaling": self._scaling.state(),
            "returns": self._returns.state(),
            "learn_from": self._learn_from,
            "replay": self.replay.state(),
            **self._collector.state(),
            "evaluator": self._evaluator.state(),
            "watch": self.watch.state(),
        }

    def adopt(self, state: State) -> None:
        self._take_layout(Layout.from_state(state))
        self._collector.has_policy = True
        self.learner.adopt(state["learner"])
        self._scaling.restore(state["scaling"])
        if "returns" in state:
            self._returns.adopt(state["returns"])

    def _take_layout(self, stored: Layout) -> None:
        own = self._env.layout
        if own.normalizes_observations and not stored.is_wide and not stored.normalizes_observations:
            raise InputError(
                "The stored run did not keep the statistics of NormalizeObservation, so its networks would misread "
                "this env. Leave the wrapper out if that run had none, and else set env.literal=true."
            )
        if not own.reads_like(replace(stored, flattened=own.flattened | stored.flattened)):
            self.close()
            self._build(stored)

    def restore(self, state: State) -> None:
        self.adopt(state)
        self._collector.has_policy = state["was_adopted"]
        self._has_learned = state["learner"]["updates"] > 0
        self.learner.restore_optimizers(state["learner"])
        self.replay.restore(state["replay"])
        self._collector.restore(state)
        if "returns" in state:
            self._returns.restore(state["returns"])
        self._evaluator.restore(state["evaluator"])
        self.watch.restore(state.get("watch"))
        self.watch.awaited = [key for key in self.watch.awaited if key not in self._env_config.meanings]
        self._learn_from = max(self._learn_from, state["learn_from"])
        if self.replay.lost:
            # Updates on the first few new steps alone would wreck what was learned.
            lacking = min(self._agent.steps_before_learning, self.replay.capacity) - len(self.replay)
            self._learn_from = max(self._learn_from, self.step + lacking)

    def _close_training_envs(self) -> None:
        envs = self._envs
        self._envs = []
        close_envs(envs)

    def close(self) -> None:
        try:
            self._close_training_envs()
        finally:
            self._evaluator.close()
