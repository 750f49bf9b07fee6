from itertools import product

import numpy as np
import pytest
from support import TINY, assert_same_run, finish, start, trainer_for

import rlrun

CONTROLS = ("central", "shared", "concurrent")


@pytest.mark.parametrize(("control", "algorithm"), list(product(CONTROLS, ("ppo", "trpo"))))
@pytest.mark.slow
def test_every_pairing_learns_an_env_whose_agents_leave_early(control, algorithm):
    options = "agent.layers=[32] buffer.envs=8 buffer.length=18 agent.lr=0.03 agent.gamma=0.3 agent.max_kl=0.05"
    pairing = f"agent.control={control} agent.algorithm={algorithm} agent.agent_id=null agent.groups=null"
    trainer = trainer_for(f"{TINY['pettingzoo']} {options} {pairing} eval.episodes=30 agent.anneal_steps=0")
    trainer.advance(3500)
    # Chance scores 1.5, and perfection 4.
    assert trainer.evaluate()["return_mean"] > 3.6
    assert algorithm == "ppo" or 0 <= trainer.diagnostics()["kl"] <= 0.05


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


@pytest.mark.slow
def test_threads_change_nothing_and_tensorflow_is_quiet():
    line = "agent=pursuit steps=8192 eval.episodes=2 env.max_cycles=20"
    runs = [start(f"{line} threads={threads} hydra.run.dir={threads}") for threads in (1, 2)]
    assert [finish(run).err for run in runs] == ["", ""]
    assert_same_run("1", "2")
