"""When an algorithm updates, and on what: samples of replay, or passes over its latest rollout."""

from dataclasses import dataclass

from rlrun.agents.config import AlgorithmConfig, OnPolicyConfig, ReplayingConfig
from rlrun.agents.learner import Learner
from rlrun.config.run import RunConfig
from rlrun.core.seeding import stream
from rlrun.core.types import State
from rlrun.envs.goals import Goals
from rlrun.envs.reading import Seen
from rlrun.experience.config import SoloRollout, TransitionReplay
from rlrun.experience.hindsight import HindsightReplay
from rlrun.experience.replay import EpisodeReplay
from rlrun.experience.rollouts import Rollouts
from rlrun.experience.rows import RowFormat


@dataclass
class FromReplay:
    agent: ReplayingConfig
    learner: Learner
    buffer: EpisodeReplay
    first_step: int

    def after_round(self, seen: Seen, step: int) -> None:
        """`step` counts the round's own."""
        self.learner.returns.add(seen.copy_c, seen.reward_c, seen.terminated_c, seen.is_over_c)
        scaling = self.learner.algorithm.encoder.scaling
        scaling.update(seen.observation, seen.reward_c)
        if isinstance(self.buffer, HindsightReplay) and (imagined := self.buffer.imagined):
            # The networks meet other goals and rewards than the env gives.
            scaling.update(imagined.observation, imagined.reward_c)
            self.learner.returns.allow_for(imagined.reward_c, imagined.terminated_c)
        before = max(step - len(seen.copy_c), self.first_step - 1)
        for _ in range((self.agent.rounds_by(step) - self.agent.rounds_by(before)) * self.agent.updates):
            self.update()

    def update(self) -> None:
        sequences = self.buffer.sample(self.agent.span, self.learner.gamma, self.learner.reward_unit)
        batch = self.learner.batch_of(sequences)
        self.learner.update(batch)
        if self.buffer.priorities and batch.errors is not None:
            assert sequences.slot_b is not None
            self.buffer.priorities.update(sequences.slot_b, batch.error_of_each_sequence())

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

    def after_round(self, seen: Seen, step: int) -> None:
        if len(self.buffer) >= self.rollout_steps:
            self.learn(step)
            self.buffer.clear()

    def learn(self, step: int) -> None:
        learner = self.learner
        rng = stream(self.seed, "minibatches", step)
        # Not during the rollout, which is all one policy's.
        learner.algorithm.encoder.scaling.update(*self.buffer.readings())
        prepared = learner.prepare(self.buffer.whole(learner.reward_unit))
        minibatches = self.agent.minibatches_for(len(self.buffer))
        for _ in range(self.agent.epochs):
            for sequences, places in self.buffer.shuffled(minibatches, rng, learner.reward_unit):
                batch = learner.batch_of(sequences)
                place_j = batch.tensor(places)
                batch.prepared = {name: values.index_select(0, place_j) for name, values in prepared.items()}
                learner.update(batch)

    def state(self) -> State:
        return {"rollout": self.buffer.state()}

    def restore(self, state: State, step: int) -> None:
        self.buffer.restore(state["rollout"])


def learning_for(
    config: RunConfig, agent: AlgorithmConfig, learner: Learner, row_format: RowFormat, copies: int, goals: Goals | None
) -> FromReplay | FromRollouts:
    """`agent` is the config's, with the keys that follow the env settled."""
    buffer = config.buffer
    if isinstance(agent, OnPolicyConfig):
        assert isinstance(buffer, SoloRollout)
        length = buffer.length_for(copies)
        rollouts = Rollouts(length, buffer.window if agent.memory else 1, row_format, copies)
        return FromRollouts(agent, learner, rollouts, length * copies, config.seed)
    assert isinstance(agent, ReplayingConfig) and isinstance(buffer, TransitionReplay)
    recency = buffer.recency or agent.usual_recency(learner.algorithm.discrete)
    buffer = buffer.model_copy(update={"recency": recency})
    given = buffer, row_format, stream(config.seed, "replay"), copies
    replay = HindsightReplay(*given, goals) if goals else EpisodeReplay(*given)
    return FromReplay(agent, learner, replay, agent.steps_before_learning)
