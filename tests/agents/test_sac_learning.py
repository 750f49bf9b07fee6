"""SAC on tasks whose answers are known."""

import gymnasium
import numpy as np
import pytest
from support import TINY, configure, summary_of, trainer_for

import rlrun

QUICK = "env=gym agent.warmup_steps=50 agent.update_every=1 agent.layers=[16] agent.tau=0.3 agent.lr=0.02"
SMALL = {
    "sac": "agent=sac buffer.batch_size=32",
    "lstm_sac": "agent=lstm_sac agent.hidden=16 agent.timescale=1 buffer.batch_size=16 agent.encoder_lr=0.01",
    "rnn_sac": "agent=rnn_sac agent.hidden=8 buffer.batch_size=16",
}


@pytest.mark.parametrize(
    ("agent", "kwargs", "value"),
    [
        ("sac", "{reward:1}", 10),
        ("sac", "{reward:1,length:2}", 1.45),
        ("rnn_sac", "{reward:-1}", -10),
        ("lstm_sac", "{reward:1}", 10),
    ],
)
def test_a_time_limit_bootstraps_and_a_terminal_state_does_not(agent, kwargs, value):
    options = "agent.gamma=0.9 agent.learn_temperature=false agent.temperature=0 agent.lr_decay_updates=100"
    trainer = trainer_for(f"{SMALL[agent]} {QUICK} {options} env.id=toy_envs:Constant-v0 env.kwargs={kwargs}")
    trainer.advance(450)
    assert trainer.diagnostics()["q"] == pytest.approx(value, rel=0.05)


def test_with_memory_the_default_targets_carry_a_value_back_in_a_few_hundred_updates():
    options = "agent.tau=null agent.gamma=0.9 agent.learn_temperature=false agent.temperature=0"
    trainer = trainer_for(f"{SMALL['lstm_sac']} {QUICK} {options} agent.lr=0.005 env.id=toy_envs:Constant-v0")
    trainer.advance(450)
    # Targets that move 2% of the way have reached 6.6, of 10.
    assert 8.5 < trainer.diagnostics()["q"] < 10


def test_bounds_do_not_change_what_is_learned():
    scores = []
    for low, high in ((-100, 100), (0, 5)):
        trainer = trainer_for(f"{SMALL['sac']} {QUICK} env.id=toy_envs:Target-v0 env.kwargs={{low:{low},high:{high}}}")
        trainer.advance(350)
        scores.append(trainer.evaluate()["return_mean"])
    # The middle of the range scores -0.0625.
    assert min(scores) > -0.005


def test_only_memory_solves_a_delayed_cue():
    scores = {}
    for agent in ("lstm_sac", "sac"):
        trainer = trainer_for(f"{SMALL[agent]} {QUICK} agent.lr=0.01 env.id=toy_envs:DelayedCue-v0 eval.episodes=200")
        trainer.advance(700)
        scores[agent] = trainer.evaluate()["return_mean"]
    assert scores["lstm_sac"] == 1
    assert scores["sac"] == pytest.approx(0.5, abs=0.12)


def test_the_default_run_learns_the_real_pendulum(rlrun_cli):
    rlrun_cli("steps=2500 eval.every=2500 hydra.run.dir=run")
    policy, env, total = rlrun.load("run"), gymnasium.make("Pendulum-v1"), 0.0
    for episode in range(20):
        (observation, _), done = env.reset(seed=episode), False
        policy.reset()
        while not done:
            observation, reward, _, done, _ = env.step(policy.act(observation))
            total += reward / 20
    assert total > -300 and summary_of("run")["final"] > -300


def test_memory_matters_within_an_episode_and_ends_with_it(rlrun_cli):
    rlrun_cli(f"{TINY['lstm_sac']} hydra.run.dir=run")
    policy, seen = rlrun.load("run"), np.array([1, 0, 0.5], np.float32)
    first, second = policy.act(seen), policy.act(seen)
    policy.reset()
    assert policy.act(seen) == first != second
    policy.reset()
    assert policy.act(seen, deterministic=False) != first
    with pytest.raises(ValueError, match="is not in Box"):
        policy.act(seen[:2])


def test_training_starts_each_episode_from_a_blank_state():
    trainer = trainer_for(f"{TINY['lstm_sac']} env=gym env.id=toy_envs:Constant-v0 buffer.window=null")
    trainer.advance(19)
    after_first_step = trainer.learning.buffer.sample().state_btm[:, 1]
    assert len(after_first_step) == 2 and after_first_step.any()
    np.testing.assert_equal(*after_first_step)


def test_the_seed_covers_warm_up_actions():
    def warm_up(seed):
        trainer = trainer_for(f"{TINY['lstm_sac']} seed={seed}")
        trainer.advance(10)
        return trainer.state()["envs"]["actions"].tolist()

    assert warm_up(1) == warm_up(1) != warm_up(2)


def test_the_textbook_experiment_is_the_papers_algorithm():
    sac = trainer_for("experiment=textbook_sac env.id=Pendulum-v1").algorithm
    # Two hidden layers of 256: on 3 observations to a mean and a spread, and twice with the action to one value.
    sizes = [sum(weight.numel() for weight in network.parameters()) for network in (sac.actor, sac.critics)]
    assert sizes == [4 * 256 + 257 * 256 + 257 * 2, 2 * (5 * 256 + 257 * 256 + 257)]
    assert (sac.config.entropy_per_dimension, sac.log_alpha.item()) == (-1, 0)


@pytest.mark.parametrize(("agent", "first"), [("sac", 2), ("lstm_sac", 4)])
def test_updates_thin_out_as_the_manual_says(agent, first):
    config = configure(f"agent={agent} env=cartpole_novel").agent
    rates = 1 / np.minimum(16, first + (np.arange(200_000) + 0.5) / 5000)
    for step in (10, 3000, 61_000, 200_000):
        assert config.rounds_by(step) == pytest.approx(rates[:step].sum(), abs=1)
