"""VDN and QMIX, against the paper's table and sums worked out by hand."""

from contextlib import closing

import numpy as np
import pytest
from support import configure, slow, trainer_for

from rlrun.registry import family_of
from rlrun.teams.framework import tf
from rlrun.teams.mixing.losses import lambda_returns
from rlrun.teams.mixing.replay import Replay

SMALL = (
    "env=pettingzoo agent.layers=[16] agent.lr=0.01 agent.warmup_steps=100 agent.update_every=8 agent.tau=0.1 "
    "agent.explore_steps=1000 agent.shards=1 buffer.envs=8 buffer.window=4 eval.episodes=8"
)


def trained(line, steps):
    config = configure(f"{SMALL} {line} steps={steps}")
    with closing(family_of(config).trainer(config, None)) as trainer:
        trainer.advance(steps)
        return family_of(config).policy(config, trainer.state()), trainer.evaluate()["return_mean"]


@pytest.mark.parametrize(
    ("agent", "score", "tables"),
    [
        # Table 2 of Rashid et al. (2018), with γ = 0.99 and full exploration.
        ("qmix", 8, [[[6.93, 6.93], [7.92, 7.92]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]]),
        ("vdn", 7, [[[6.93, 6.93], [6.435, 6.435]], [[7, 7], [7, 7]], [[-1.5, 2.5], [2.5, 6.5]]]),
    ],
)
def test_the_two_step_game_has_the_published_values(agent, score, tables):
    policy, mean = trained(f"agent={agent} env.id=team_envs:TwoSteps agent.epsilon=1 agent.gamma=0.99", 6000)
    assert mean == score
    for game, table in enumerate(tables):
        values = policy.values({"scout_0": game, "scout_1": game}, state=np.eye(3)[game])
        np.testing.assert_allclose(values["scout"], table, atol=0.3)


@pytest.mark.parametrize(
    ("line", "best"),
    [
        ("agent=qmix env.id=team_envs:Recall agent.cell=gru agent.hidden=8", 1),
        ("agent=vdn env.id=team_envs:Gated env.kwargs.by=info agent.gamma=0.3 agent.control=concurrent", 4),
        slow("agent=qmix env.id=team_envs:Dials agent.gamma=0.3", 4),
    ],
)
def test_they_learn_with_memory_masks_and_several_choices(line, best):
    assert trained(line, 3000)[1] > 0.9 * best


def test_values_stop_at_a_death_and_go_on_past_a_time_limit():
    policy, _ = trained("agent=vdn env.id=team_envs:Dropout agent.gamma=0.5", 4000)
    # The survivor earns 1 for ever, and the other 1 once. The team's reward is their mean.
    both, alone = ({"scout_0": [0]} | other for other in ({"scout_1": [1]}, {}))
    assert policy.values(alone)["scout"] == pytest.approx(np.full((2, 2), 0.5 / (1 - 0.5)), abs=0.1)
    assert policy.values(both)["scout"] == pytest.approx(np.full((2, 2), 1 + 0.5 * 1), abs=0.1)


def test_a_return_leans_on_the_value_where_its_trace_is_cut():
    rewards, values, traces = np.float32([[[1, 2, 4, 0]], [[99, 10, 20, 40]], [[1, 0.5, 0, 0]]])
    returns = lambda_returns(*map(tf.constant, (rewards, values, traces)), 0.5).numpy()
    assert returns[0, :3].tolist() == [1 + (10 + 12) / 4, 2 + 20 / 2, 4 + 40 / 2]


def test_the_teams_value_never_falls_as_an_agents_rises():
    model = trainer_for(f"{SMALL} agent=qmix env.id=team_envs:Secret").learners[0].model
    rng = np.random.default_rng(0)
    weights = rng.normal(size=len(model.weights)).astype(np.float32)
    mix = model.networks.mixer(weights, rng.normal(size=(50, 4, model.inputs.joint_size)).astype(np.float32))
    q_btn, gain_btn = rng.normal(size=(2, 50, 4, 2)).astype(np.float32)
    assert (mix(q_btn + np.abs(gain_btn)).numpy() >= mix(q_btn).numpy()).all()


def test_rare_rewards_get_their_share_until_they_leave_the_ring():
    row = trainer_for(f"{SMALL} agent=qmix env.id=team_envs:Crowd").learners[0].replay.ring.slots.dtype
    replay, rng = Replay(1000, 1, row), np.random.default_rng(0)

    def share_after(rewards):
        for place, reward in enumerate(rewards, 1):
            step = replay.blank_rows()
            step["counts"] = step["exists"] = step["is_step"] = True
            step["reward"] = reward
            replay.add(step, replay.blank_rows(), np.array([place % 10 == 0]))
        return replay.sample(400, 2, 0.25, 1.0, rng).reward_bt[:, :2].any(axis=1).mean()

    assert share_after([0] * 1504 + [1] + [0] * 95) == pytest.approx(0.25, abs=0.02)
    assert share_after([0] * 700) == pytest.approx(0.25, abs=0.02)
    assert share_after([0] * 200) == 0 == replay._rare_held


def test_replay_grows_linearly_with_the_agents():
    lines = [f"{SMALL} agent=qmix env.id=team_envs:Crowd env.kwargs.size={size}" for size in (2, 4, 40)]
    few, more, many = (trainer_for(line).learners[0].replay.ring.slots.itemsize for line in lines)
    assert many - few == 19 * (more - few)
