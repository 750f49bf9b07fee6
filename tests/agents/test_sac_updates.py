"""The parts of an update, each against an independent computation."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, trainer_for
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from rlrun.agents import losses
from rlrun.experience.returns import SeenReturns
from rlrun.networks.config import CELLS
from rlrun.networks.distributions import squashed_gaussian
from rlrun.networks.optimizer import Adam, clip_gradients
from rlrun.solo.trainer import GPU_WORK, choose_device

APART = TINY["lstm_sac"]
SHARED = f"{APART} tuned/pair=null"


def trained(line):
    trainer = trainer_for(line)
    trainer.advance(60)
    return trainer


def batch_of(trainer, sequences):
    """With the same noise each time."""
    batch = trainer.learner.batch_of(sequences)
    batch.context = replace(batch.context, rng=np.random.default_rng(0))
    return batch


def terms_of(trainer, batch):
    return {loss.__name__: loss(batch) for objective in trainer.algorithm.objectives for loss in objective.losses}


def losses_of(trainer, sequences):
    batch = batch_of(trainer, sequences)
    q = trainer.algorithm.q(batch, batch.action).detach().numpy()
    return {name: term.item() for name, term in terms_of(trainer, batch).items()} | {"q": q}


@pytest.mark.parametrize(
    "line", [APART, SHARED, TINY["rnn_sac"], TINY["lstm_sac"] + " env=gym env.id=toy_envs:Beacon-v0"]
)
def test_padding_changes_no_loss(line):
    trainer = trained(line)
    batch = trainer.learning.buffer.sample()

    def longer(array, filler):
        return np.concatenate([array, np.full_like(array[:, :1], filler).repeat(5, axis=1)], axis=1)

    timed = ("previous_action_bta", "previous_reward_bt", "terminated_bt", "state_btm")
    padded = replace(batch, mask_bt=longer(batch.mask_bt, False), **{n: longer(getattr(batch, n), 77) for n in timed})
    padded = replace(padded, observation=[longer(part, 77) for part in batch.observation])
    plain, with_padding = losses_of(trainer, batch), losses_of(trainer, padded)
    assert "temperature_loss" in plain
    for name, value in plain.items():
        assert with_padding[name] == pytest.approx(value, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("line", [APART, SHARED])
def test_the_stored_state_moves_the_actor_and_only_critics_that_share_its_encoder(line):
    trainer = trained(line)
    batch = trainer.learning.buffer.sample()
    plain = losses_of(trainer, batch)
    shifted = losses_of(trainer, replace(batch, state_btm=batch.state_btm + 1))
    assert np.array_equal(shifted["q"], plain["q"]) == (line == APART)
    assert shifted["actor_loss"] != plain["actor_loss"]


def test_the_current_action_reaches_q_through_the_head_alone():
    trainer = trained(TINY["lstm_sac"] + " buffer.batch_size=1 buffer.window=null")
    trainer.algorithm.critics.head.weight0.data[:, -1] = 0
    batch = trainer.learning.buffer.sample()
    actions = batch.previous_action_bta.copy()
    actions[0, 3] += 1  # The action of step 2.
    plain = losses_of(trainer, batch)["q"]
    changed = losses_of(trainer, replace(batch, previous_action_bta=actions))["q"]
    np.testing.assert_equal(changed[:, :3], plain[:, :3])
    assert (changed[:, 3] != plain[:, 3]).all()


def test_rnn_sac_takes_its_next_action_from_the_stored_state():
    trainer = trained(TINY["rnn_sac"])
    batch = trainer.learning.buffer.sample()
    moved = batch.state_btm + np.sign(np.arange(batch.mask_bt.shape[1], dtype=np.float32))[:, None]
    plain, changed = (losses_of(trainer, b) for b in (batch, replace(batch, state_btm=moved)))
    assert changed["critic_loss"] != plain["critic_loss"] and changed["actor_loss"] == plain["actor_loss"]


@pytest.mark.parametrize(("env", "value"), [("pendulum", 1), ("cartpole", 2)])
def test_a_continuous_actor_gets_the_lower_twin_and_a_discrete_one_their_mean(env, value):
    critics = trainer_for(f"agent=sac env={env} agent.layers=[4] agent.atoms=1 agent.dueling=false").algorithm.critics
    critics.head.weight1.data[:] = 0
    critics.head.bias1.data[0], critics.head.bias1.data[1] = 1, 3
    proposal = torch.tensor([[0.25, 0.75]]) if critics.discrete else torch.tensor([[0.5]])
    assert critics.judge(torch.ones(1, critics.memory.output_size), proposal, 1.0, True)[0].item() == pytest.approx(
        value
    )


@pytest.mark.parametrize(("line", "value"), [("", 1), ("agent.lower_twin=false", 2)])
def test_the_lower_twin_is_the_default_even_where_no_episode_terminates(line, value):
    plain = "agent.layers=[4] agent.atoms=1 agent.temperature=0 agent.learn_temperature=false"
    trainer = trainer_for(f"agent=sac env=pendulum {plain} {line}")
    trainer.advance(20)
    head = trainer.algorithm.critics.head
    head.weight1.data[:] = 0
    head.bias1.data[0], head.bias1.data[1] = 1, 3
    batch = trainer.learner.batch_of(trainer.learning.buffer.sample())
    assert trainer.algorithm.actor_loss(batch).item() == pytest.approx(-value)


def test_a_continuous_actor_gets_the_whole_distribution_of_the_twin_whose_mean_is_lower():
    critics = trainer_for("agent=sac env=pendulum agent.layers=[4] agent.atoms=3").algorithm.critics
    chances = torch.tensor([[0.1, 0.8, 0.1], [0.6, 0.1, 0.3]])
    for order in ([0, 1], [1, 0]):
        critics.head.weight1.data[:], critics.head.bias1.data[:, 0] = 0, chances[order].log()
        value, distribution = critics.judge(torch.ones(1, 3), torch.ones(1, 1), 10.0, True)
        torch.testing.assert_close((value.item(), distribution[0]), (-3.0, chances[1]), atol=1e-5, rtol=0)


@pytest.mark.parametrize("shared", [False, True])
def test_each_loss_trains_only_its_own_parameters(shared):
    trainer = trained(
        f"{APART} env=gym env.id=toy_envs:Beacon-v0 agent.shared_encoder={shared} agent.unit_weights=false"
    )
    sac, objectives = trainer.algorithm, trainer.algorithm.objectives
    owners = [{"critics", "encoder.features", "predictor"}, {"actor"}, {"log_alpha"}]
    owners[0 if shared else 1].add("encoder.memory")
    for objective, expected in zip(objectives, owners, strict=True):
        sac.objectives, sac.update_count = [objective], 0
        before = {name: value.clone() for name, value in sac.named_parameters()}
        trainer.learning.update()
        moved = [name for name, value in sac.named_parameters() if not torch.equal(value, before[name])]
        assert {re.match(r"encoder\.\w+|\w+", name)[0] for name in moved} - {"targets"} == expected


@pytest.mark.parametrize("cell", CELLS)
def test_acting_step_by_step_equals_the_unrolled_actor(cell):
    sac = trained(f"{TINY['lstm_sac']} agent.cell={cell} agent.timescale=9 agent.reward_input=true").algorithm
    encoder, generator = sac.encoder, torch.Generator().manual_seed(0)
    shapes = (9, 3), (9, 1), (9,), (9, 1), (1, encoder.state_size)
    seen, previous, reward, noise, state = (torch.randn(shape, generator=generator) for shape in shapes)
    features = encoder.memory.unroll(encoder.join(encoder.perceive([seen]), previous, reward)[None], state)[0]
    expected, entropy = squashed_gaussian(sac.actor(features)[0], noise)
    for now in (slice(time, time + 1) for time in range(9)):
        action, state = sac([seen[now]], previous[now], reward[now], state, noise[now])
        torch.testing.assert_close(action, expected[now])
    mean, log_std = sac.actor(features)[0].chunk(2, -1)
    reference = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(entropy, -reference.log_prob(expected).sum(-1), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("env", "target"),
    [
        ("env.id=Pendulum-v1", -0.5),
        ("env.id=toy_envs:Target-v0 env.kwargs={low:0,high:1,dimension:3}", -1.5),
        ("env.id=toy_envs:Mixed-v0", 0.3 * np.log(6)),
    ],
)
def test_the_entropy_target_follows_the_actions(env, target):
    trainer = trained(f"agent=sac env=gym {env} agent.layers=[4]")
    batch = batch_of(trainer, trainer.learning.buffer.sample())
    assert trainer.algorithm.target_entropy(batch) == pytest.approx(target)


def test_a_fixed_temperature_stays_fixed():
    trainer = trained(TINY["sac"] + " agent.learn_temperature=false agent.temperature=0.01")
    assert trainer.diagnostics()["temperature"] == pytest.approx(0.01)


@given(follows=st.lists(st.booleans(), min_size=1, max_size=40))
def test_lambda_returns_follow_their_recursion(follows):
    decay = 0.6 * torch.tensor([*follows, False])
    one_step, next_q = torch.randn(2, len(decay), generator=torch.Generator().manual_seed(0))
    expected = one_step.clone()
    for step in reversed(range(len(follows))):
        expected[step] += decay[step] * (expected[step + 1] - next_q[step])
    longest = 1 + max(map(len, "".join(str(int(flag)) for flag in follows).split("0")))
    torch.testing.assert_close(losses.lambda_return(one_step, next_q, decay, longest), expected)


def test_the_jacobian_penalty_estimates_the_closed_form():
    cell, generator = trained(TINY["rnn_sac"]).algorithm.encoder.memory.cell, torch.Generator().manual_seed(0)
    inputs, state = torch.ones(20_000, 4), torch.full((20_000, 8), 0.3)
    slope = 1 - cell(inputs, state)[1][0] ** 2
    exact = (slope[:, None] * cell.rnn.weight_hh_l0).square().sum()
    estimate = losses.jacobian_penalty(cell, inputs, state, torch.randn(state.shape, generator=generator))
    assert estimate.item() == pytest.approx(exact.item(), rel=0.03)


@pytest.mark.parametrize("penalty", ["activity_penalty", "weight_penalty", "jacobian_penalty"])
def test_each_penalty_shrinks_what_it_measures(penalty):
    sizes = []
    for weight in (1e-9, 10):
        trainer = trainer_for(f"{TINY['rnn_sac']} agent.jacobian_penalty=0 agent.{penalty}={weight}")
        trainer.advance(200)
        sizes.append(trainer.diagnostics()[penalty] / weight)
    assert sizes[1] < 0.7 * sizes[0]


def test_adam_equals_pytorchs_with_frozen_idle_and_complex_parameters():
    def parameters():
        return [
            torch.ones(3),
            *(torch.arange(3.0).to(kind).requires_grad_() for kind in (torch.float, torch.cfloat) * 2),
        ]

    ours, theirs = parameters(), parameters()
    optimizers = Adam(ours, 0.1), torch.optim.Adam(theirs, 0.1)
    for step in range(6):
        optimizers[1].zero_grad()
        for weights, optimizer in zip((ours, theirs), optimizers, strict=True):
            sum((weight + 1j).sin().abs().sum() for weight in weights[2 + step % 2 :]).backward()
            torch.no_grad()(optimizer.step)()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("limit", [0.5, 50])
def test_clipping_equals_pytorchs(limit):
    ours, theirs = ([torch.ones(size, requires_grad=True) for size in (2, 3, 4)] for _ in range(2))
    for weights in (ours, theirs):
        (weights[0].sum() + weights[2].exp().sum()).backward()
    assert clip_gradients(ours, limit) == pytest.approx(torch.nn.utils.clip_grad_norm_(theirs, limit).item())
    torch.testing.assert_close([weight.grad for weight in ours], [weight.grad for weight in theirs])


def test_a_loss_refuses_shapes_that_would_broadcast():
    with pytest.raises(AssertionError, match=r"target_j has shape \(4, 1\)"):
        losses.squared_error(torch.ones(2, 4), torch.ones(4, 1))


def test_small_networks_stay_on_the_cpu():
    assert choose_device("auto", GPU_WORK / 2).type == "cpu"
    assert choose_device("auto", GPU_WORK).type == ("cuda" if torch.cuda.is_available() else "cpu")


def test_a_categorical_target_splits_each_atom_between_its_neighbours():
    places, chances = torch.linspace(-1, 1, 5), torch.tensor([[0.0, 0.2, 0.0, 0.0, 0.8]]).repeat(4, 1)
    # Going on; past the top; a termination between two atoms; and one on the lowest.
    shift, discount = torch.tensor([0.1, 0.75, -0.125, -1.0]), torch.tensor([0.5, 0.5, 0.0, 0.0])
    expected = [[0, 0.06, 0.14, 0.64, 0.16], [0, 0, 0, 0.2, 0.8], [0, 0.25, 0.75, 0, 0], [1, 0, 0, 0, 0]]
    torch.testing.assert_close(losses.categorical_target(chances, shift, discount, places), torch.tensor(expected))


@given(atoms=st.integers(2, 101), seed=st.integers(0, 999))
def test_a_categorical_target_keeps_the_mean_and_its_loss_is_the_cross_entropy(atoms, seed):
    generator, places = torch.Generator().manual_seed(seed), torch.linspace(-1, 1, atoms)
    logits, (discount, side) = torch.randn(3, 7, atoms, generator=generator), torch.rand(2, 7, generator=generator)
    chances, shift = logits[2].softmax(-1), (1 - discount) * (2 * side - 1)
    target = losses.categorical_target(chances, shift, discount, places)
    torch.testing.assert_close(target.sum(-1), torch.ones(7))
    torch.testing.assert_close(target @ places, shift + discount * (chances @ places))
    expected = torch.nn.functional.cross_entropy(logits[:2].flatten(0, 1), target.repeat(2, 1))
    torch.testing.assert_close(losses.categorical_loss(logits[:2], target).mean(), expected)


@pytest.mark.parametrize(
    ("kwargs", "expected"),
    [
        # Five steps of 1, with γ = 0.5. From each: the rewards ahead, and the discount on the value after them.
        ("{length:5,max_episode_steps:9}", [(1, 0), (1.5, 0), (1.75, 0), (1.75, 0.125), (1.75, 0.125)]),
        ("{max_episode_steps:5}", [(1, 0.5), (1.5, 0.25), (1.75, 0.125), (1.75, 0.125), (1.75, 0.125)]),
    ],
)
def test_n_step_returns_end_at_a_termination_and_bootstrap_at_a_time_limit(kwargs, expected):
    trainer = trainer_for(
        f"agent=sac env=gym env.id=toy_envs:Constant-v0 env.kwargs={kwargs} agent.gamma=0.5 buffer.recency=1"
    )
    trainer.advance(10)
    steps = trainer.learner.batch_of(trainer.learning.buffer.sample(3, 0.5))
    assert sorted(zip(steps.reward.tolist(), steps.discount.tolist(), strict=True)) == sorted(2 * expected)


@given(steps=st.lists(st.tuples(st.floats(-9, 9), st.booleans()), min_size=1, max_size=30), gamma=st.floats(0.9, 1))
def test_the_atoms_span_every_return_that_was_seen(steps, gamma):
    size, sums = SeenReturns(gamma, copies=2), []
    for start, (reward, terminated) in enumerate(steps):
        ends_c = np.array([terminated, True])
        size.add(np.arange(2), np.array([reward, 0.0]), ends_c, ends_c)
        total = 0.0
        for ahead, (later, ends) in enumerate(steps[start:]):
            sums.append(total := total + gamma**ahead * later)
            if ends:
                break
    assert size.largest == pytest.approx(max(map(abs, sums)), abs=1e-9)


@pytest.mark.parametrize(
    ("settings", "horizons"),
    [
        ("env.kwargs={length:20,max_episode_steps:50}", [20, 40, 80, 100]),
        ("env.kwargs={max_episode_steps:3} env.copies=2 agent.gamma=0.99", [10, 20, 40, 80]),
        ("env.kwargs={max_episode_steps:3}", [10] * 4),
        ("env.kwargs={max_episode_steps:30}", [30] * 4),
        ("env.kwargs={max_episode_steps:1000}", [100] * 4),
        ("env.kwargs={length:150,max_episode_steps:1000}", [150] * 4),
        ("env.kwargs={length:390,max_episode_steps:1000}", [333] * 4),
        ("env.kwargs={max_episode_steps:20} agent.gamma=0.98 agent.horizon_doubling=1200", [20, 20 * 2**0.5, 40, 50]),
        ("env.kwargs={max_episode_steps:20} agent.gamma=0.99 agent.horizon_doubling=0", [100] * 4),
        ("env.id=Acrobot-v1 env.kwargs.max_episode_steps=20", [100] * 4),
    ],
)
def test_the_horizon_doubles_from_the_shortest_episode_up_to_that_of_gamma(settings, horizons):
    trainer = trainer_for(f"agent=sac env=gym env.id=toy_envs:Constant-v0 agent.n_step=1 {settings}")
    trainer.advance(400)
    for doublings, horizon in enumerate(horizons):
        trainer.algorithm.update_count = 600 * doublings
        batch = trainer.learner.batch_of(trainer.learning.buffer.sample())
        assert batch.discount.max().item() == pytest.approx(1 - 1 / horizon)


def test_a_run_that_starts_from_trained_critics_keeps_their_horizon(rlrun_cli):
    line = "agent=sac env=gym env.id=toy_envs:Constant-v0 env.kwargs.length=5"
    rlrun_cli(f"{line} steps=10 eval.mode=off hydra.run.dir=first")
    first, second = trainer_for(line), trainer_for(f"{line} init_from=first")
    first.advance(10)
    second.adopt(first.state())
    assert (first.learner.gamma, second.learner.gamma) == (0.9, 0.99)


def test_imitation_has_the_optimum_of_the_actors_loss_and_still_moves_a_dropped_action():
    q, alpha = torch.tensor([[1.0, 1.5, 0.0]]), 0.25

    def gradients(logits):
        log_p = logits.requires_grad_().log_softmax(-1)
        usual = -(log_p.exp() * (q - alpha * log_p)).sum()
        both = usual, losses.imitation_loss(log_p, q, alpha)
        return [torch.autograd.grad(loss, logits, retain_graph=True)[0][0] for loss in both]

    torch.testing.assert_close(gradients(q / alpha), [torch.zeros(3)] * 2)
    usual, imitating = gradients(torch.tensor([[30.0, 0.0, 0.0]]))
    assert abs(usual[1]) < 1e-9 and imitating[1] == pytest.approx(-(q / alpha).softmax(-1)[0, 1].item())


def test_unit_weights_hold_and_the_actor_learns_at_its_own_pace():
    trainer = trained(f"{SHARED} agent.actor_every=3 agent.lr=0.1")
    sac, moved = trainer.algorithm, []
    for _ in range(6):
        before = sac.actor.weight1.clone()
        trainer.learning.update()
        if not torch.equal(before, sac.actor.weight1):
            moved.append(sac.update_count)
            for head in (sac.actor, sac.critics.head):
                norms = torch.cat([head.weight0, head.bias0], dim=1).norm(dim=1)
                torch.testing.assert_close(norms, torch.ones_like(norms))
    assert len(moved) == 2 and moved[1] - moved[0] == 3


def test_pictures_read_a_few_at_a_time_give_the_same_losses_and_gradients(monkeypatch):
    trainer = trained(f"{APART} env=gym env.id=toy_envs:Beacon-v0 env.kwargs.in_dict=true")
    features, sequences = trainer.algorithm.encoder.features, trainer.learning.buffer.sample()
    results, sizes = [], []
    features.register_forward_hook(lambda _, __, output: sizes.append(len(output)))
    for numbers in (2**30, 500):
        monkeypatch.setattr("rlrun.agents.batch._NUMBERS_AT_ONCE", numbers)
        sizes.clear()
        total = sum(terms_of(trainer, batch_of(trainer, sequences)).values())
        results.append([total, *torch.autograd.grad(total, list(features.parameters()))])
    assert len(sizes) > 4 and max(sizes) <= 3
    torch.testing.assert_close(*results)


def test_adam_moves_a_strided_view_as_pytorchs_plain_one_does_and_spares_its_neighbours():
    results = []
    for build in (Adam, lambda parameters, lr: torch.optim.Adam(parameters, lr, foreach=False)):
        roots, table = torch.polar(torch.ones(9), torch.arange(9.0)), torch.arange(12.0).reshape(3, 4)
        moving = [torch.nn.Parameter(view) for view in (roots.real, table.T[:2])]
        optimizer = build(moving, 0.1)
        sum(parameter.sin().sum() for parameter in moving).backward()
        optimizer.step()
        results.append([*moving, roots.imag, table[:, 2:]])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("line", [APART, SHARED, TINY["rnn_sac"]])
def test_recurrent_layers_learn_in_training_mode_as_cudnn_demands(line):
    trainer, modes = trained(line), []
    for network in (trainer.algorithm.encoder, trainer.algorithm.critics):
        for layer in (module for module in network.modules() if isinstance(module, torch.nn.RNNBase)):
            layer.register_forward_hook(lambda layer, *_: modes.append(layer.training))
    trainer.learning.update()
    assert modes and all(modes)
