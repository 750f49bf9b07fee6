"""The inner loop of soft actor-critic: act, store, update."""

import torch

from rlrun.agents.episodic import EpisodicTrainer
from rlrun.agents.sac.evaluation import Evaluator
from rlrun.agents.sac.exploration import Explorer
from rlrun.agents.sac.inputs import Inputs
from rlrun.agents.sac.learner import Learner
from rlrun.agents.sac.limits import check_sizes, work_per_update
from rlrun.agents.sac.networks import Sizes
from rlrun.agents.sac.player import Player
from rlrun.agents.sac.weights import save_weights
from rlrun.buffers.replay import EpisodeReplay
from rlrun.config.run import RunConfig
from rlrun.config.sac import GymEnv, Sac, TransitionReplay
from rlrun.core.errors import InputError
from rlrun.core.machine import keep_freed_memory
from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.envs.gym import Episodes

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
        self._env = env = Episodes(config.env, config.seed, "training")
        try:
            check_sizes(config, env)
            steps, _, weights = work_per_update(config, env.observations.size)
            device = choose_device(config.device, steps * weights)
        except InputError:
            env.close()
            raise
        # Small networks gain nothing from threads, and one thread gives the same bits in a sweep as alone.
        torch.set_num_threads(1 if config.threads == "auto" else config.threads)
        keep_freed_memory()
        sizes = Sizes(env.observations.size, env.actions.size, env.actions.discrete)
        self._inputs = Inputs(agent, env.observations.is_real)
        self.learner = Learner(agent, sizes, self._inputs, config.seed, device)
        self._player = Player(agent, sizes.discrete, self._inputs, save_weights(self.learner.actor))
        self._on_cpu = device.type == "cpu"
        self._explorer = Explorer(agent, self._player, env, stream(config.seed, "actions"))
        self.replay = EpisodeReplay(
            buffer, sizes.observation, sizes.action, self._explorer.memory.size, stream(config.seed, "replay")
        )
        self._evaluator = Evaluator(config, self._player)

    def advance(self, to_step: int) -> None:
        agent = self._agent
        while self.step < to_step:
            self._interact()
            self.step += 1
            if self.step >= agent.warmup_steps and self.step % agent.update_every == 0:
                for _ in range(agent.updates):
                    self.learner.update(self.replay.sample())
                self._refresh_player()

    def _refresh_player(self) -> None:
        # On the CPU the player's arrays are views of the actor's own weights.
        if not self._on_cpu:
            self._player.weights = save_weights(self.learner.actor)

    def _interact(self) -> None:
        env, explorer = self._env, self._explorer
        if not env.running:
            explorer.begin_episode()
            self.replay.begin(env.observation)
        action, terminated = explorer.take_step(self.step)
        self.replay.add(action, env.reward, env.observation, terminated, explorer.memory[0])
        self._inputs.update(env.observation, env.reward)

    def diagnostics(self) -> Metrics:
        return self.learner.diagnostics()

    def state(self) -> State:
        return {
            "observation_space": self._env.observations.description,
            "action_space": self._env.actions.description,
            "learner": self.learner.state(),
            "inputs": self._inputs.state(),
            "replay": self.replay.state(),
            "env": self._env.state(),
            "explorer": self._explorer.state(),
            "evaluator": self._evaluator.state(),
        }

    def adopt(self, state: State) -> None:
        self.learner.adopt(state["learner"])
        self._inputs.restore(state["inputs"])
        self._refresh_player()

    def restore(self, state: State) -> None:
        self.adopt(state)
        self.learner.restore_optimizers(state["learner"])
        self.replay.restore(state["replay"])
        self._env.restore(state["env"])
        self._explorer.restore(state["explorer"])
        self._evaluator.restore(state["evaluator"])

    def close(self) -> None:
        try:
            self._env.close()
        finally:
            self._evaluator.close()
