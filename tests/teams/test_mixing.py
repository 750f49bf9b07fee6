"""VDN and QMIX, against the paper's table and sums worked out by hand."""

from contextlib import closing

import numpy as np
import pytest
import scipy.special
from support import configure, slow, trainer_for

from rlrun.registry import family_of
from rlrun.teams.distribution import IMPOSSIBLE
from rlrun.teams.framework import tf
from rlrun.teams.mixing.exploration import softmax
from rlrun.teams.mixing.losses import lambda_returns

SMALL = (
    "env=pettingzoo agent.layers=[16] agent.lr=0.01 agent.warmup_steps=100 agent.update_every=8 agent.tau=0.1 "
    "agent.explore_steps=1000 agent.shards=1 buffer.envs=8 buffer.window=4 eval.episodes=8"
)
AS_IN_THE_PAPERS = "agent.exploration=epsilon_greedy agent.gap_share=0 agent.lmbda=0 agent.weight_decay=0"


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
        (f"vdn {AS_IN_THE_PAPERS}", 7, [[[6.93, 6.93], [6.435, 6.435]], [[7, 7], [7, 7]], [[-1.5, 2.5], [2.5, 6.5]]]),
        # A λ-return adds γλ (8 − 6.5) whenever both agents then choose well.
        ("vdn", 7, [[[6.93, 6.93], [6.695, 6.695]], [[7, 7], [7, 7]], [[-1.5, 2.5], [2.5, 6.5]]]),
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


@pytest.mark.parametrize("epsilon", [0, 0.05, 0.4, 1])
@pytest.mark.parametrize(("scale", "level"), [(1e-4, 0), (1, 1), (100, 3)])
def test_softmax_leaves_the_best_action_as_often_as_epsilon_greedy_and_loses_less(epsilon, scale, level):
    rng = np.random.default_rng(0)
    is_legal = rng.random((40, 3, 2, 5)) < [1, 0.7, 0.7, 0.7, 0.7]
    q = np.where(is_legal, scale * rng.normal(size=is_legal.shape), IMPOSSIBLE).astype(np.float32)
    deciding = rng.random((40, 3)) < 0.8
    # Each state is met by a copy at every level.
    logits = softmax(q.repeat(4, axis=0), epsilon, deciding.repeat(4, axis=0))[level::4]
    epsilon **= [1, 2 / 3, 1 / 3, 0.1][level]
    soft, q, is_legal = scipy.special.softmax(logits, axis=-1)[deciding], q[deciding], is_legal[deciding]
    plain = epsilon * is_legal / is_legal.sum(axis=-1, keepdims=True) + (1 - epsilon) * np.eye(5)[q.argmax(axis=-1)]
    assert soft.max(axis=-1).mean() == pytest.approx(plain.max(axis=-1).mean(), abs=0.01)
    assert not soft[~is_legal].any()
    if 0 < epsilon < 1:
        assert (soft * q).sum() > (plain * q).sum()


def test_softmax_is_even_before_anything_is_learned_and_needs_nobody_to_decide():
    q = np.float32([[[[0, 0, IMPOSSIBLE]]]])
    for is_deciding in (True, False):
        assert softmax(q, 0.1, np.array([[is_deciding]])).ravel().tolist() == [0, 0, -np.inf]


def test_the_teams_value_never_falls_as_an_agents_rises():
    model = trainer_for(f"{SMALL} agent=qmix env.id=team_envs:Secret").learners[0].model
    rng = np.random.default_rng(0)
    weights = rng.normal(size=len(model.weights)).astype(np.float32)
    mix = model.networks.mixer(weights, rng.normal(size=(50, 4, model.inputs.joint_size)).astype(np.float32))
    q_btn, gain_btn = rng.normal(size=(2, 50, 4, 2)).astype(np.float32)
    assert (mix(q_btn + np.abs(gain_btn)).numpy() >= mix(q_btn).numpy()).all()


def test_exploration_weighs_an_agents_values_by_what_they_add_to_the_teams():
    trainer = trainer_for(f"{SMALL} agent=qmix env.id=team_envs:Secret")
    trainer.advance(8)
    model = trainer.learners[0].model
    networks, seen = model.networks, model.one_step(trainer.env, np.zeros((8, *model.networks.memory_shape), "f"))
    seen = networks.scaled(model.scaling_2i, seen._replace(sighted_btn=np.ones_like(seen.sighted_btn)))
    weights = np.random.default_rng(0).normal(0, 0.3, len(model.weights)).astype(np.float32)
    q_btndk = networks.values(weights, seen)[0].numpy()
    weighted_btndk = tf.function(networks.values_to_the_team)(weights, seen)[0].numpy()
    mix, best_btn = networks.mixer(weights, seen.joint_btj), q_btndk.max(axis=(-2, -1))
    for agent, nudge_n in enumerate(0.01 * np.eye(2, dtype=np.float32)):
        slope_bt = (mix(best_btn + nudge_n) - mix(best_btn - nudge_n)).numpy() / 0.02
        expected_btdk = q_btndk[:, :, agent] * slope_bt[..., None, None]
        np.testing.assert_allclose(weighted_btndk[:, :, agent], expected_btdk, rtol=0.02)


def test_epsilon_greedy_strays_evenly_and_as_often_as_it_is_told():
    line = "agent=vdn env.id=team_envs:TwoSteps agent.exploration=epsilon_greedy agent.epsilon=0.4"
    trainer = trainer_for(f"{SMALL} {line} agent.explore_steps=0 agent.warmup_steps=9000")
    trainer.advance(4000)
    slots = trainer.learners[0].replay.ring.slots
    # Untrained values tie, so the first action is the best, and half of the strays take the other.
    assert slots["action"][slots["is_step"]].mean() == pytest.approx(0.2, abs=0.02)


def test_the_teams_first_value_is_zero_and_can_be_moved():
    model = trainer_for(f"{SMALL} agent=qmix env.id=team_envs:Secret").learners[0].model
    joint_btj = np.random.default_rng(0).normal(size=(50, 4, model.inputs.joint_size)).astype(np.float32)
    mix = model.networks.mixer(model.weights, joint_btj)
    assert not mix(np.zeros((50, 4, 2), np.float32)).numpy().any()
    assert mix(np.ones((50, 4, 2), np.float32)).numpy().all()


def test_replay_grows_linearly_with_the_agents():
    lines = [f"{SMALL} agent=qmix env.id=team_envs:Crowd env.kwargs.size={size}" for size in (2, 4, 40)]
    few, more, many = (trainer_for(line).learners[0].replay.ring.slots.itemsize for line in lines)
    assert many - few == 19 * (more - few)
