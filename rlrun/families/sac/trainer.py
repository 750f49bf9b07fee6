"""The inner loop of soft actor-critic: act, store, update."""

import torch

from rlrun.config.envs import GymEnv
from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError
from rlrun.core.machine import keep_freed_memory
from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.envs.info import InfoWatch
from rlrun.families.episodic import EpisodicTrainer
from rlrun.families.sac import format_1
from rlrun.families.sac.collection import Collector
from rlrun.families.sac.config import Sac, TransitionReplay
from rlrun.families.sac.episodes import Episodes, close_envs
from rlrun.families.sac.evaluation import Evaluator
from rlrun.families.sac.limits import (
    check_evaluation_env,
    check_idle_keys,
    check_networks,
    check_replay,
    work_per_update,
)
from rlrun.families.sac.player import Player
from rlrun.families.sac.replay import EpisodeReplay, row_type
from rlrun.families.sac.returns import SeenReturns
from rlrun.families.sac.update import SoftActorCritic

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
    def __init__(self, config: RunConfig) -> None:
        agent, buffer = config.agent, config.buffer
        assert isinstance(agent, Sac) and isinstance(config.env, GymEnv) and isinstance(buffer, TransitionReplay)
        self._agent = agent
        self._envs = Episodes.open(config.env, config.seed, "training", [False] * config.env.copies)
        self._env = env = self._envs[0]
        try:
            check_evaluation_env(config, env)
            check_networks(config, env)
            device = choose_device(config.device, work_per_update(config, env))
            # Small networks gain nothing from threads, and one thread gives the same bits in a sweep as alone.
            torch.set_num_threads(1 if config.threads == "auto" else config.threads)
            self._returns = SeenReturns(agent.gamma, config.env.copies)
            self.learner = SoftActorCritic(agent, env.observations, env.actions, self._returns, config.seed, device)
            check_replay(config, env, self.learner.actor.encoder.state_size)
        except BaseException:
            close_envs(self._envs)
            raise
        keep_freed_memory()
        self._scaling, self._player = self.learner.actor.scaling, Player(agent, self.learner.actor)
        row = row_type(env.observations.parts, env.actions.size, self.learner.actor.encoder.state_size, env.is_masked)
        self.replay = EpisodeReplay(buffer, row, stream(config.seed, "replay"), config.env.copies)
        self.watch, self.episode_columns = InfoWatch(), ["step", "return", "length", *config.env.metrics]
        self._collector = Collector(agent, self._envs, self._player, self.replay, self.watch, self._returns)
        self._evaluator = Evaluator(config, self._player, self.watch)
        self._learn_from = agent.steps_before_learning

    def introduction(self) -> list[str]:
        check_idle_keys(self._agent, self._env.actions.discrete)
        return []

    def advance(self, to_step: int) -> None:
        agent = self._agent
        while self.step < to_step:
            self._collector.collect(self.step)
            self.step += 1
            if self.step >= self._learn_from and self.step % agent.update_every == 0:
                for _ in range(agent.updates):
                    self.update()

    def update(self) -> None:
        batch = self.replay.sample(self._agent.span, self._agent.gamma)
        self.learner.update(batch)

    def finished_episodes(self) -> list[Metrics]:
        finished, self._collector.finished = self._collector.finished, []
        return finished

    def diagnostics(self) -> Metrics:
        return self.learner.diagnostics()

    def state(self) -> State:
        return {
            "observation_space": self._env.observations.description,
            "action_space": self._env.actions.description,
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
        state = format_1.upgrade_learned(state)
        self.learner.adopt(state["learner"])
        self._scaling.restore(state["scaling"])
        if "returns" in state:
            self._returns.adopt(state["returns"])

    def restore(self, state: State) -> None:
        self.adopt(state)
        state = format_1.upgrade(state, self.replay)
        self.learner.restore_optimizers(state["learner"])
        self.replay.restore(state["replay"])
        self._collector.restore(state)
        if "returns" in state:
            self._returns.restore(state["returns"])
        self._evaluator.restore(state["evaluator"])
        self.watch.restore(state.get("watch"))
        self._learn_from = max(self._learn_from, state["learn_from"])
        if self.replay.lost:
            # Updates on the first few new steps alone would wreck what was learned.
            lacking = min(self._agent.steps_before_learning, self.replay.capacity) - len(self.replay)
            self._learn_from = max(self._learn_from, self.step + lacking)

    def close(self) -> None:
        try:
            close_envs(self._envs)
        finally:
            self._evaluator.close()
