"""When an algorithm updates, and on what: samples of replay, or passes over its latest rollout."""

from dataclasses import dataclass

from rlrun.agents.config import OnPolicyConfig, ReplayingConfig
from rlrun.agents.learner import Learner
from rlrun.config.run import RunConfig
from rlrun.core.seeding import stream
from rlrun.core.types import State
from rlrun.experience.config import SoloRollout, TransitionReplay
from rlrun.experience.replay import EpisodeReplay
from rlrun.experience.rollouts import Rollouts
from rlrun.experience.rows import RowFormat


@dataclass
class FromReplay:
    agent: ReplayingConfig
    learner: Learner
    buffer: EpisodeReplay
    first_step: int

    def after_step(self, step: int) -> None:
        if step >= self.first_step and step % self.agent.update_every == 0:
            for _ in range(self.agent.updates):
                self.update()

    def update(self) -> None:
        sequences = self.buffer.sample(self.agent.span, self.agent.gamma, self.learner.reward_unit)
        self.learner.update(self.learner.batch_of(sequences))

    def state(self) -> State:
        return {"replay": self.buffer.state(), "learn_from": self.first_step}

    def restore(self, state: State, step: int) -> None:
        self.buffer.restore(state["replay"])
        self.first_step = max(self.first_step, state["learn_from"])
        if self.buffer.lost:
            # Updates on the first few new steps alone would wreck what was learned.
            lacking = min(self.agent.steps_before_learning, self.buffer.capacity) - len(self.buffer)
            self.first_step = max(self.first_step, step + lacking)


@dataclass
class FromRollouts:
    agent: OnPolicyConfig
    learner: Learner
    buffer: Rollouts
    rollout_steps: int
    seed: int

    def after_step(self, step: int) -> None:
        if step % self.rollout_steps:
            return
        learner = self.learner
        rng = stream(self.seed, "minibatches", step)
        prepared = learner.prepare(self.buffer.whole(learner.reward_unit))
        for _ in range(self.agent.epochs):
            for sequences, places in self.buffer.shuffled(self.agent.minibatches, rng, learner.reward_unit):
                batch = learner.batch_of(sequences)
                batch.prepared = {name: values[batch.tensor(places)] for name, values in prepared.items()}
                learner.update(batch)
        self.buffer.clear()

    def state(self) -> State:
        return {"rollout": self.buffer.state()}

    def restore(self, state: State, step: int) -> None:
        self.buffer.restore(state["rollout"])


def learning_for(config: RunConfig, learner: Learner, row_format: RowFormat, copies: int) -> FromReplay | FromRollouts:
    agent, buffer = config.agent, config.buffer
    if isinstance(agent, OnPolicyConfig):
        assert isinstance(buffer, SoloRollout)
        rollouts = Rollouts(buffer.length, buffer.window if agent.memory else 1, row_format, copies)
        return FromRollouts(agent, learner, rollouts, buffer.length * copies, config.seed)
    assert isinstance(agent, ReplayingConfig) and isinstance(buffer, TransitionReplay)
    replay = EpisodeReplay(buffer, row_format, stream(config.seed, "replay"), copies)
    return FromReplay(agent, learner, replay, agent.steps_before_learning)
