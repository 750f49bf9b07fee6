from itertools import product

import numpy as np
import pytest
from scipy import special, stats
from support import TINY, assert_same_run, finish, start, trainer_for

import rlrun
from rlrun.families.pursuit.advantages import Experience, estimate_advantages
from rlrun.families.pursuit.distribution import FactoredCategorical, choose
from rlrun.families.pursuit.rollout import RolloutBuffer
from rlrun.families.pursuit.trpo import conjugate_gradient

CONTROLS = ("central", "shared", "concurrent")


def test_the_distribution_equals_its_enumerated_joint():
    first, second = np.random.default_rng(0).standard_normal((2, 1, 2, 3), np.float32)
    p, q = (np.outer(*special.softmax(logits[0], axis=-1)) for logits in (first, second))
    ours = FactoredCategorical(first)
    assert ours.kl(FactoredCategorical(second)).numpy() == pytest.approx(stats.entropy(p.ravel(), q.ravel()), rel=1e-5)
    assert ours.log_probability([[2, 0]]).numpy() == pytest.approx(np.log(p[2, 0]))
    assert ours.entropies().numpy()[0] == pytest.approx([stats.entropy(p.sum(1)), stats.entropy(p.sum(0))], rel=1e-5)
    actions = choose(first.repeat(40_000, axis=0), np.random.default_rng(1))
    np.testing.assert_allclose(np.bincount(actions @ [3, 1]) / 40_000, p.ravel(), atol=0.01)
    assert choose(first, None).tolist() == first.argmax(-1).tolist()


def test_zero_probabilities_stay_finite():
    certain = FactoredCategorical(np.array([[[0, -np.inf, -np.inf]]], np.float32))
    assert certain.entropies() == 0 and certain.kl(certain) == 0 and certain.log_probability([[0]]) == 0


def test_gae_bootstraps_at_a_time_limit_but_not_at_a_termination():
    rollout = RolloutBuffer(3, np.zeros((1, 2, 1)), 1)
    rollout.reward_ten[:], rollout.value_ten[:], rollout.goes_on_ten[:] = 1, 2, 1
    rollout.goes_on_ten[1], rollout.cut_value_ten[1, 0, 1] = 0, 10
    advantages = estimate_advantages(rollout, np.full((1, 2), 4.0), gamma=0.5, lmbda=0.5)
    np.testing.assert_allclose(advantages[:, 0].T, [[-0.25, -1, 1], [1, 4, 1]])


def test_the_trainer_marks_time_limits_and_agents_that_left():
    trainer = trainer_for(TINY["pettingzoo"])
    trainer.model.value_shift += 3
    trainer.advance(18)
    np.testing.assert_equal(trainer.rollout.alive_ten[:6, 0].T, [[1, 1, 0, 0, 0, 0], [1] * 6])
    np.testing.assert_equal(trainer.rollout.cut_value_ten[:6, 0].T, [[0] * 6, [0, 0, 0, 0, 0, 3]])


def test_conjugate_gradient_solves_and_survives_zero_curvature():
    matrix, target = np.array([[4.0, 1], [1, 3]]), np.array([1.0, 2])
    np.testing.assert_allclose(conjugate_gradient(lambda v: matrix @ v, target, 10), np.linalg.solve(matrix, target))
    assert not conjugate_gradient(np.zeros_like, target, 10).any()


@pytest.mark.parametrize(("control", "algorithm"), list(product(CONTROLS, ("ppo", "trpo"))))
def test_every_pairing_learns_an_env_whose_agents_leave_early(control, algorithm):
    options = "agent.layers=[32] buffer.envs=8 buffer.length=18 agent.lr=0.03 agent.gamma=0.3 agent.max_kl=0.05"
    pairing = f"agent.control={control} agent.algorithm={algorithm} agent.agent_id={control == 'shared'}"
    trainer = trainer_for(f"{TINY['pettingzoo']} {options} {pairing} eval.episodes=30 agent.anneal_steps=0")
    assert not trainer.model(np.ones((1, 2, 3), np.float32))[0][..., :2].any()
    trainer.advance(3500)
    # Chance scores 1.5, and perfection 4.
    assert trainer.evaluate()["return_mean"] > 3.6
    assert algorithm == "ppo" or 0 <= trainer.diagnostics()["kl"] <= 0.05


def experience_for(trainer, advantage, count=16):
    rng = np.random.default_rng(0)
    seen, ones = rng.integers(2, size=(count, 2, 27), dtype=np.uint8), np.ones((count, 2), np.float32)
    actions = rng.integers(5, size=(count, 2), dtype=np.int32)
    return Experience(seen, actions, ones, trainer.model(seen)[0], advantage * ones, 0 * ones)


@pytest.mark.parametrize("name", ["pursuit", "pursuit_central"])
def test_zero_advantages_and_a_batch_of_one_stay_finite(name):
    trainer = trainer_for(f"{TINY[name]} agent.entropy=0 agent.cg_damping=0 buffer.envs=1 buffer.length=1")
    before = trainer.model.weights
    trainer.optimizer.update(experience_for(trainer, 0), 0.01, np.random.default_rng(0))
    np.testing.assert_equal(trainer.model.weights, before)
    trainer.advance(5)
    assert np.isfinite(trainer.model.weights).all() and np.isfinite(list(trainer.diagnostics().values())).all()


def test_a_rejected_line_search_leaves_the_policy_as_it_was():
    trainer, rng = trainer_for(TINY["pursuit_central"]), np.random.default_rng(0)
    before, experience = trainer.model.weights, experience_for(trainer, 1)
    # The old policy is so far off that no step can come within the KL limit.
    far = experience._replace(old_logit_bna=experience.old_logit_bna + np.float32([4, 0, 0, 0, 0]))
    assert trainer.optimizer.update(far, 0.01, rng)["step_share"] == 0
    np.testing.assert_equal(trainer.model.weights, before)
    assert 0.002 < trainer.optimizer.update(experience, 0.01, rng)["kl"] <= 0.01
    assert (trainer.model.weights != before).any()


def test_a_curriculum_moves_training_but_not_evaluation():
    stages = "'env.curriculum=[{step:0,options:{n_evaders:1,urgency_reward:9}},{step:40,options:{x_size:6}}]'"
    trainer = trainer_for(f"{TINY['pursuit']} {stages} env.catch_reward=100 env.tag_reward=7")
    assert trainer.evaluate() == trainer_for(TINY["pursuit"]).evaluate()
    trainer.advance(39)
    assert trainer.env.world.evader_ev.shape[1] == 1 and trainer.env.reward_en.min() >= 9
    trainer.advance(50)
    assert trainer.env.world.evader_ev.shape[1] == 5 and trainer.env.walls.shape == (10, 6)
    resumed = trainer_for(f"{TINY['pursuit']} {stages} env.catch_reward=100 env.tag_reward=7")
    resumed.restore(trainer.state())
    np.testing.assert_equal(resumed.env.grid(0), trainer.env.grid(0))


def test_a_loaded_team_samples_by_default(rlrun_cli):
    rlrun_cli(f"{TINY['pettingzoo']} hydra.run.dir=run")
    policy = rlrun.load("run")
    assert {policy.act({"long": 1})["long"] for _ in range(50)} == {5, 6, 7}
    assert len({policy.act({"long": 1}, deterministic=True)["long"] for _ in range(10)}) == 1
    assert policy.act({"brief": 0, "long": 2}).keys() == {"brief", "long"}


def test_the_real_pettingzoo_env_can_be_trained_on(rlrun_cli):
    env = "env=pettingzoo env.id=sisl/pursuit-v6 env.kwargs={max_cycles:5,n_pursuers:2,n_evaders:2}"
    assert "length 5" in rlrun_cli(f"{env} buffer.envs=2 buffer.length=8 steps=32 eval.episodes=2").out


def test_threads_change_nothing_and_tensorflow_is_quiet():
    line = "agent=pursuit steps=8192 eval.episodes=2 env.max_cycles=20"
    runs = [start(f"{line} threads={threads} hydra.run.dir={threads}") for threads in (1, 2)]
    assert [finish(run).err for run in runs] == ["", ""]
    assert_same_run("1", "2")
