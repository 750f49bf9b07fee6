"""The team's distributions, advantages and losses, against values worked out apart from them."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import TINY, configure, trainer_for

from rlrun.teams.distribution import Categorical, Gaussian
from rlrun.teams.recipe import recipe_for
from rlrun.teams.trpo import conjugate_gradient

SMALL = "env=pettingzoo agent.layers=[5] buffer.envs=2 buffer.length=8 agent.minibatches=1 agent.shards=1"


def test_softmaxes_equal_their_enumerated_joint():
    first, second = np.random.default_rng(0).standard_normal((2, 2, 3), np.float32)
    p, q = (np.outer(*special.softmax(logits, axis=-1)) for logits in (first, second))
    ours = Categorical(first)
    assert ours.kls(Categorical(second)).numpy() == pytest.approx(stats.entropy(p.ravel(), q.ravel()), rel=1e-5)
    assert ours.log_probabilities([2, 0]).numpy() == pytest.approx(np.log(p[2, 0]))
    assert ours.entropies().numpy() == pytest.approx(stats.entropy(p.ravel()), rel=1e-5)


def test_zero_probabilities_stay_finite():
    certain = Categorical(np.array([[0, -np.inf, -np.inf]], np.float32))
    assert certain.entropies() == 0 and certain.kls(certain) == 0 and certain.log_probabilities([0]) == 0


def test_a_masked_softmax_is_that_of_its_legal_actions_alone():
    layout = trainer_for(f"{SMALL} env.id=team_envs:Dials").learners[0].model.networks.actions
    outputs = np.random.default_rng(0).standard_normal((2, 1, 1, 2, 6), np.float32)
    # The first agent has entries of 2 and 3 values, and the second has one entry of 2.
    legal = np.array([[[[1, 1, 1, 0, 1], [0, 1, 1, 1, 1]]]], bool)
    ours, other = (layout.distribution(layout.logits(one, legal), np.ones((1, 1, 2), np.float32)) for one in outputs)
    p, q = (np.outer(special.softmax(row[:2]), special.softmax(row[[3, 5]])).ravel() for row in outputs[:, 0, 0, 0])
    np.testing.assert_allclose(ours.kls(other)[0, 0], [stats.entropy(p, q), 0], rtol=1e-4)
    np.testing.assert_allclose(ours.entropies()[0, 0], [stats.entropy(p), 0], rtol=1e-5)
    logits = layout.logits(outputs[0], legal).numpy()[0].repeat(20_000, axis=0)
    actions = layout.choose(logits, np.random.default_rng(1))
    np.testing.assert_allclose(np.bincount(actions[:, 0] @ [3, 1]) / 20_000, [p[0], 0, p[1], p[2], 0, p[3]], atol=0.01)
    assert (actions[:, 1] == [1, 0]).all()


def test_gaussians_match_integrals():
    first, second = np.float32([[[0.3, -0.5], [-1, 0.2]], [[0.1, 0.4], [0.5, -0.3]]])
    ps, qs = ([stats.norm(mean, np.exp(log_std)) for mean, log_std in one] for one in (first, second))
    kls = [
        integrate.quad(lambda x, p=p, q=q: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -12, 12)[0]
        for p, q in zip(ps, qs, strict=True)
    ]
    assert Gaussian(first).kls(Gaussian(second)).numpy() == pytest.approx(sum(kls), rel=1e-5)
    assert Gaussian(first).entropies().numpy() == pytest.approx(sum(p.entropy() for p in ps), rel=1e-5)
    assert Gaussian(first, np.float32([0, 1])).log_probabilities(np.float32([9, 2])).numpy() == pytest.approx(
        ps[1].logpdf(2)
    )
    layout = trainer_for(f"{SMALL} env.id=team_envs:Steer").learners[0].model.networks.actions
    samples = layout.choose(np.tile(first, (2000, 1, 1, 1)), np.random.default_rng(0))
    assert all(stats.kstest(column, p.cdf).pvalue > 0.01 for column, p in zip(samples[:, 0].T, ps, strict=True))


def filled(line, steps):
    """A learner whose rollout is full, and its experience."""
    trainer = trainer_for(line)
    for model in trainer.squad.models.values():
        model.weights = np.random.default_rng(0).normal(0, 0.4, len(model.weights)).astype(np.float32)
    for _ in range(steps):
        trainer._interact()
    return trainer, trainer.learners[0]


def returns_of(trainer, learner):
    """The λ-returns, shaped (copies, time, agents), from the baseline's targets."""
    model, target = learner.model, learner.experience(trainer.env)[0].target_btn
    return (target / model.value_scale + model.value_shift).reshape(-1, 2, target.shape[-1]).swapaxes(0, 1)


def test_returns_stop_at_a_death_and_bootstrap_at_a_time_limit():
    trainer = trainer_for(f"{SMALL} env.id=team_envs:Shifts agent.gamma=0.5 agent.lmbda=0.5 agent.team_reward=0")
    learner = trainer.learners[0]
    learner.model.value_shift += 4
    for _ in range(8):
        trainer._interact()
    returns, alive = returns_of(trainer, learner)[0].T, learner.rollout.alive_ten[:, 0].T
    # Every value is 4, so G = 1 + ¼ (4 + G′); at the time limit it is 1 + ½ × 4, and at a death it is 1.
    expected = [[2.671875, 2.6875, 2.75, 3], [1, 0, 0, 0], [0, 0, 2.75, 3], [0, 0, 0, 0]]
    np.testing.assert_allclose(returns * alive, np.tile(expected, 2), atol=1e-5)


@pytest.mark.parametrize(("options", "share"), [("agent.team_reward=0.25", 0.25), ("agent.control=central", 1)])
def test_the_team_reward_is_the_mean_of_those_that_acted(options, share):
    trainer, learner = filled(f"{SMALL} env.id=toy_envs:Leavers agent.groups=null agent.gamma=0 {options}", 8)
    paid, alive = learner.rollout.reward_ten[:, 0].copy(), learner.rollout.alive_ten[:, 0] > 0
    assert (paid[alive.all(axis=1), 0] != paid[alive.all(axis=1), 1]).any() and paid[~alive.all(axis=1)].any()
    for own, living, learned in zip(paid, alive, returns_of(trainer, learner)[0], strict=True):
        np.testing.assert_allclose(learned[living], (1 - share) * own[living] + share * own[living].mean(), atol=1e-5)


@pytest.mark.parametrize("control", ["shared", "central"])
def test_the_ppo_loss_equals_a_sum_worked_out_step_by_step(control):
    options = f"agent.control={control} agent.clip=0.1 agent.entropy=0.3 agent.value_weight=0.7"
    trainer, learner = filled(f"{SMALL} env.id=team_envs:Shifts {options}", 8)
    model, (batch, _) = learner.model, learner.experience(trainer.env)
    weights = model.weights + np.random.default_rng(1).normal(0, 0.1, len(model.weights)).astype(np.float32)
    together = 4 if control == "central" else 1
    first, bias, last, offset = np.split(weights, np.cumsum([5 * together, 5, 15 * together]))
    expected, clipped = 0.0, set()
    for row, alive in enumerate(batch.alive_btn[:, 0] > 0):
        hidden = np.maximum(0, batch.observation_btno[row].reshape(-1, together) @ first.reshape(together, 5) + bias)
        output = (hidden @ last.reshape(5, -1) + offset).reshape(4, 3)
        new, old = (
            special.softmax(output[:, :2], axis=1),
            special.softmax(batch.old_parameter_btndk[row, 0, :, 0], axis=1),
        )
        ratios = (new / old)[np.arange(4), batch.action_btnd[row, 0, :, 0]]
        for agent in np.flatnonzero(alive):
            ratio = ratios[alive].prod() if control == "central" else ratios[agent]
            advantage = batch.advantage_btn[row, 0, agent]
            counted = min(ratio, 1.1) if advantage > 0 else max(ratio, 0.9)
            clipped.add(bool(counted != ratio))
            error = output[agent, 2] - batch.target_btn[row, 0, agent]
            expected += 0.7 * error**2 - counted * advantage - 0.3 * stats.entropy(new[agent])
    assert clipped == {True, False}
    assert learner.optimizer.loss(weights, model.scaling_2i, 0.3, batch)[0].numpy() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        "agent.cell=gru buffer.window=3",
        "agent.cell=lstm agent.control=concurrent agent.critic=central",
        "agent.cell=gru agent.baseline_cell=lstm agent.control=central agent.layers=[]",
    ],
)
def test_learning_sees_the_very_outputs_that_acting_saw(options):
    """Across episodes' ends, agents that come and go, and windows that do not divide the rollout."""
    trainer, learner = filled(f"{SMALL} env.id=team_envs:Shifts agent.hidden=3 {options}", 8)
    model, values = learner.model, learner.rollout.value_ten[learner.rollout.alive_ten > 0]
    batch = learner.experience(trainer.env)[0]
    parameter, value, _ = model.networks(model.weights, model.networks.scaled(model.scaling_2i, batch.seen))
    alive = batch.alive_btn > 0
    np.testing.assert_allclose(parameter.numpy()[alive], batch.old_parameter_btndk[alive], atol=1e-5)
    np.testing.assert_allclose(np.sort(value.numpy()[alive]), np.sort(values), atol=1e-5)
    starts = learner.rollout.memory_tenm.any(axis=-1)[:, 0, 0]
    assert starts.tolist() == [False, True, True, True] * 2


@pytest.mark.parametrize("name", ["gru", "lstm"])
def test_a_cell_equals_that_of_keras(name):
    import keras

    from rlrun.teams.cells import CELLS

    rng, cell = np.random.default_rng(0), CELLS[name]
    inputs, state, matrix = (
        rng.standard_normal(shape, np.float32)
        for shape in ((1, 2 * cell.gates), (1, 2 * cell.states), (2, 2 * cell.gates))
    )
    peer = keras.layers.GRUCell(2) if name == "gru" else keras.layers.LSTMCell(2)
    peer.build(inputs.shape)
    # Keras has the GRU's first two gates the other way round.
    order = [2, 3, 0, 1, 4, 5] if name == "gru" else np.arange(8)
    bias = 2.0 * (np.arange(len(order)) // 2 == 1)[order]
    peer.set_weights(
        [np.eye(len(order))[:, order], matrix[:, order], np.stack([bias, 0 * bias]) if name == "gru" else bias]
    )
    expected = np.concatenate(peer(inputs, np.split(state, cell.states, axis=1))[1], axis=1)
    np.testing.assert_allclose(cell.step(inputs, state, matrix), expected, atol=1e-5)


def test_conjugate_gradient_solves_and_survives_zero_curvature():
    matrix, target = np.array([[4.0, 1], [1, 3]]), np.array([1.0, 2])
    np.testing.assert_allclose(conjugate_gradient(lambda v: matrix @ v, target, 10), np.linalg.solve(matrix, target))
    assert not conjugate_gradient(np.zeros_like, target, 10).any()


def experience_for(trainer, advantage):
    for _ in trainer.learners[0].rollout.alive_ten:
        trainer._interact()
    experience = trainer.learners[0].experience(trainer.env)[0]
    trainer.learners[0].rollout.filled = 0
    return experience._replace(advantage_btn=advantage * experience.alive_btn, target_btn=0 * experience.alive_btn)


@pytest.mark.parametrize("name", ["pursuit", "pursuit_central"])
def test_zero_advantages_and_a_batch_of_one_stay_finite(name):
    trainer = trainer_for(f"{TINY[name]} agent.entropy=0 agent.cg_damping=0 buffer.envs=1 buffer.length=1")
    model, before = trainer.learners[0].model, trainer.learners[0].model.weights
    trainer.learners[0].optimizer.update(experience_for(trainer, 0), 1, np.random.default_rng(0))
    np.testing.assert_equal(model.weights, before)
    trainer.advance(5)
    assert np.isfinite(model.weights).all() and np.isfinite(list(trainer.diagnostics().values())).all()


def test_a_rejected_line_search_leaves_the_policy_as_it_was():
    trainer, rng = trainer_for(TINY["pursuit_central"]), np.random.default_rng(0)
    model, optimizer = trainer.learners[0].model, trainer.learners[0].optimizer
    before, experience = model.weights, experience_for(trainer, 1)
    # The old policy is so far off that no step can come within the KL limit.
    far = experience._replace(old_parameter_btndk=experience.old_parameter_btndk + np.float32([4, 0, 0, 0, 0]))
    assert optimizer.update(far, 1, rng)["step_share"] == 0
    np.testing.assert_equal(model.weights, before)
    assert 0.002 < optimizer.update(experience, 1, rng)["kl"] <= 0.01
    assert (model.weights != before).any()


@pytest.mark.parametrize(("key", "still"), [("lr", slice(None, 22)), ("baseline_lr", slice(22, None))])
def test_the_actor_and_the_critic_have_step_sizes_of_their_own(key, still):
    trainer = trainer_for(f"{SMALL} env.id=team_envs:Game agent.lr=0.1 agent.baseline_lr=0.1 agent.{key}=1e-20")
    before = trainer.learners[0].model.weights
    trainer.advance(32)
    moved = np.abs(trainer.learners[0].model.weights - before) > 1e-9
    assert moved.any() and not moved[still].any()


@pytest.mark.parametrize("algorithm", ["ppo", "trpo"])
def test_a_central_critics_joint_weights_start_at_zero_and_share_one_step_among_the_epochs(algorithm):
    trainer = trainer_for(f"agent=mappo {SMALL} env.id=toy_envs:Leavers agent.epochs=4 agent.algorithm={algorithm}")
    model = trainer.learners[0].model
    size, is_joint = model.networks.policy_size, model.networks.baseline.reads_joint
    before = model.weights[size:]
    assert is_joint.any() and not before[is_joint].any()
    trainer.advance(16)
    moved = np.abs(model.weights[size:] - before)
    # Adam moves a weight by at most its step size, and the output's zeros leave the first epoch without a gradient.
    assert 0.1 < moved[is_joint].max() / moved[~is_joint].max() < 0.25


def test_mappos_open_values_follow_the_kind_of_actions_unless_given():
    def weights_after(overrides):
        trainer = trainer_for(f"agent=mappo {SMALL} env.id=team_envs:Steer {overrides}")
        trainer.advance(32)
        return trainer.learners[0].model.weights

    given = "agent.gamma=0.99 agent.lmbda=0.9 agent.lr=0.001 agent.entropy=0 agent.epochs=8"
    np.testing.assert_equal(weights_after(""), weights_after(given))
    agent = configure(f"agent=mappo {SMALL} env.id=team_envs:Game agent.entropy=0.5").agent
    assert recipe_for(agent, is_continuous=False, is_self_play=False) == (0.97, 0.9, 0.003, 0.5, 4, True)
