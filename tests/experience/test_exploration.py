"""How training chooses its actions."""

from itertools import groupby

import numpy as np
import pytest
from support import trainer_for

IDLE = "agent=sac env=gym agent.warmup_steps=1e9"


def actions_of(line, steps):
    trainer = trainer_for(line)
    trainer.advance(steps)
    return trainer.state()["envs"]["actions"][:, 0]


def test_draws_are_held_for_zeta_distributed_spans():
    actions = actions_of(
        f"{IDLE} env.id=toy_envs:Constant-v0 env.kwargs.max_episode_steps=1e5 agent.noise_hold=5", 9000
    )
    spans = np.array([len(list(span)) for _, span in groupby(actions)])
    chances = [6 / (np.pi * span) ** 2 for span in (1, 2, 3, 4)]
    assert np.bincount(spans)[1:] / len(spans) == pytest.approx([*chances, 1 - sum(chances)], abs=0.02)


def test_held_actions_swing_acrobot_up_where_fresh_ones_hardly_do():
    def successes(hold):
        trainer = trainer_for(f"{IDLE} env.id=Acrobot-v1 agent.noise_hold={hold}")
        trainer.advance(12_000)
        return trainer.learning.buffer.state()["rows"].slots["terminated"].sum()

    assert successes(1) <= 1 and successes(16) >= 4


@pytest.mark.parametrize(("wrappers", "is_held"), [("[]", True), ("[toy_envs.NoisyRewards]", False)])
def test_discrete_actions_are_held_only_where_the_reward_seldom_changes(wrappers, is_held):
    trainer = trainer_for(f"{IDLE} env.id=Acrobot-v1 env.wrappers={wrappers}")
    trainer.advance(1500)
    actions = trainer.learning.buffer.state()["rows"].slots["previous_action"][500:1500].argmax(axis=1)
    assert (np.mean(actions[1:] == actions[:-1]) == pytest.approx(1 / 3, abs=0.05)) != is_held


@pytest.mark.parametrize(
    ("kwargs", "random"),
    [
        ("{max_episode_steps:40}", True),
        ("{length:40,max_episode_steps:50}", False),
        ("{length:40,max_episode_steps:50,reward:0}", True),
    ],
)
def test_actions_stay_random_until_there_is_something_to_learn(kwargs, random):
    line = f"agent=sac env=gym env.id=toy_envs:Constant-v0 env.kwargs={kwargs} agent.warmup_steps=0 agent.noise_hold=1"
    trainer = trainer_for(f"{line} agent.update_every=1e9")
    # A policy that always pushes fully to the right.
    trainer.algorithm.actor.bias2.data[0, 0] = trainer.algorithm.log_alpha.new_tensor([20, -20])
    trainer.advance(79)
    second_episode = trainer.state()["envs"]["actions"]
    assert len(second_episode) == 39 and (second_episode.min() < 0) == random


@pytest.mark.parametrize(("length", "warmup"), [(100, 1000), (300, 1500), (10**5, 5000)])
def test_actions_are_random_for_five_episodes_within_limits(length, warmup):
    line = f"agent=sac env=gym env.id=Pendulum-v1 env.kwargs.max_episode_steps={length} agent.update_every=1e9"
    trainer = trainer_for(line)
    # A policy that always pushes fully to the right.
    trainer.algorithm.actor.bias2.data[0, 0] = trainer.algorithm.log_alpha.new_tensor([20, -20])
    trainer.advance(warmup + 50)
    rows = trainer.learning.buffer.state()["rows"].slots
    actions = rows["previous_action"][rows["position"] > 1, 0]
    assert (actions[:warmup] < 1).all() and (actions[warmup:] == 1).all()


@pytest.mark.parametrize(("name", "searches"), [("MountainCarContinuous-v0", True), ("Pendulum-v1", False)])
def test_the_warm_up_searches_on_only_where_rewards_are_no_more_than_the_cost_of_actions(name, searches):
    trainer = trainer_for(f"agent=sac env=gym env.id={name} agent.update_every=1e9")
    # A policy that always pushes fully to the right.
    trainer.algorithm.actor.bias2.data[0, 0] = trainer.algorithm.log_alpha.new_tensor([20, -20])
    trainer.advance(5000)
    actions = trainer.learning.buffer.state()["rows"].slots["previous_action"][:5000, 0]
    longest = max(len(list(span)) for _, span in groupby(actions[100:1000]))
    assert (longest > 16) == (actions[1100:].min() < 0) == searches
    # A search soon finds the goal, and from then on the policy has its turns. No draw is held as long.
    assert max(len(list(span)) for action, span in groupby(actions) if action == 1) > 100
