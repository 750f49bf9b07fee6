"""A user's script, written against release 1. It may use nothing newer, and must never need an edit."""

import csv
import json
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest

import rlrun

EVERY_RUN_KEY = (
    "seed=1 steps=60 log_every=30 device=cpu threads=1 objective=final import_path=[.] init_from=null "
    "eval.mode=episodes eval.every=30 eval.episodes=2 eval.deterministic=true eval.seed=3 eval.pace=2 "
    "checkpoint.every=30 checkpoint.keep=2"
)
EVERY_SAC_KEY = (
    "agent.layers=[8] agent.layer_norm=false agent.gamma=0.9 agent.tau=0.1 agent.lr=1e-3 agent.lr_decay_updates=0 "
    "agent.max_grad_norm=null agent.temperature=0.2 agent.learn_temperature=true agent.min_temperature=0 "
    "agent.temperature_lr=1e-3 agent.entropy_per_dimension=-0.5 agent.entropy_fraction=0.5 agent.warmup_steps=20 "
    "agent.noise_hold=2 agent.update_every=10 agent.updates=2 agent.normalize_observations=false "
    "agent.normalize_rewards=false agent.cell=gru agent.hidden=4 agent.timescale=8 agent.encoder_lr=1e-3 "
    "agent.lmbda=0.1 agent.reward_input=true agent.activity_penalty=0.1 agent.weight_penalty=0.1 "
    "agent.jacobian_penalty=0.1 buffer=rnn_replay buffer.capacity=100 buffer.batch_size=2 buffer.window=4 "
    "buffer.burn_in=1 env=gym env.id=Pendulum-v1 env.kwargs.max_episode_steps=10 env.observe=[0,1,2]"
)
EVERY_TEAM_KEY = (
    "agent.control=shared agent.algorithm=ppo agent.layers=[4] agent.activation=tanh agent.baseline_layers=[4] "
    "agent.agent_id=true agent.normalize_observations=true agent.gamma=0.9 agent.lmbda=0.5 agent.team_reward=1 "
    "agent.lr=1e-3 agent.entropy=0 agent.anneal_steps=50 agent.final_lr_share=0.5 agent.epochs=2 agent.minibatches=2 "
    "agent.clip=0.1 agent.value_weight=1 agent.max_grad_norm=1 agent.shards=1 buffer.envs=2 buffer.length=10 "
    "env.x_size=6 env.y_size=6 env.n_pursuers=2 env.n_evaders=2 env.obs_range=3 env.max_cycles=8 env.surround=false "
    "env.n_catch=1 env.freeze_evaders=true env.constraint_window=1 env.tag_reward=0 env.catch_reward=1 "
    "env.company_reward=1 env.urgency_reward=0 env.shared_reward=false env.center_box_size=[1,1]"
)
TRAINER = """
import rlrun

class Counter(rlrun.Trainer):
    metric, maximize = "distance", False

    def __init__(self, config, goal):
        self.goal, self.total, self.stride = goal, 0, config.seed + config.eval.episodes

    def advance(self, to_step):
        self.total, self.step = self.total + self.stride * (to_step - self.step), to_step

    def evaluate(self):
        return {"distance_mean": abs(self.goal - self.total), "distance_stderr": 0.0}

    def state(self):
        return {"total": self.total}

    def restore(self, state):
        self.total = state["total"]

    adopt = restore
"""


@pytest.fixture
def sh(rlrun_cli):
    return lambda line, status=0: rlrun_cli(line, status).out


def table(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_training_and_using_a_recurrent_agent(sh):
    sh(f"agent=rnn_sac {EVERY_SAC_KEY} {EVERY_RUN_KEY} hydra.run.dir=run")
    summary = json.loads(Path("run/summary.json").read_text())
    assert {"status", "steps", "seconds", "eval_seconds", "save_seconds", "metrics", "auc", "versions"} <= set(summary)
    assert float(table("run/metrics.csv")[-1]["return_mean"]) == summary["final"]
    sh("eval run/checkpoints/step_000000030.safetensors eval.episodes=3 eval.seed=1 trace=trace.npz video=film.gif")
    assert set(np.load("trace.npz")) == {"episode", "step", "observations", "actions", "rewards", "states", "activity"}

    policy, (observation, _) = rlrun.load("run", "best"), gymnasium.make("Pendulum-v1").reset(seed=0)
    policy.reset()
    action = policy.act(observation, 0.5, True)
    assert rlrun.load(path=Path("run"), checkpoint="best").act(observation=observation, reward=0.5) == action
    sh("export run checkpoint=best out=best.onnx")
    feed = {"observation": observation[None], "state": np.zeros((1, 5), "f4"), "reward": np.array([0.5], "f4")}
    exported, state = onnxruntime.InferenceSession("best.onnx").run(["action", "next_state"], feed)
    assert exported[0] == pytest.approx(action, abs=1e-5) and state[0, -1] == pytest.approx(action[0] / 2, abs=1e-5)
    with pytest.raises(rlrun.InputError):
        rlrun.load("nowhere")


def test_training_and_using_a_team(sh):
    sh(f"agent=pursuit env=pursuit {EVERY_TEAM_KEY} {EVERY_RUN_KEY} hydra.run.dir=run")
    env = rlrun.pursuit_env(x_size=6, y_size=6, n_pursuers=2, n_evaders=2, obs_range=3, render_mode="rgb_array")
    actions = rlrun.load("run").act(env.reset(seed=0)[0], deterministic=False)
    assert list(actions) == env.agents and all(env.action_space(agent).contains(actions[agent]) for agent in actions)


def test_sweeping_and_reporting_prediction(sh):
    axes = "alpha=2^-5..2^-4 lambda=0,0.5 eta=0.5"
    assert "Rerun the best" in sh(f"-m agent=td,gtd task=collision {axes} runs=2 steps=300 hydra.sweep.dir=sweep")
    rows = table("sweep/results.csv")
    assert len(rows) == 8 and {"agent", "agent.alpha", "agent.lmbda", "status", "auc", "folder"} <= set(rows[0])
    curves = np.load(f"sweep/{rows[0]['folder']}/curves.npz")
    assert curves["auc"][0] == pytest.approx(float(rows[0]["auc"])) and curves["mean"].shape == (4, 100)
    sh("report sweep")
    assert "gtd" in Path("sweep/report.html").read_text()


def test_a_trainer_of_ones_own(sh):
    Path("mine/agent").mkdir(parents=True)
    Path("mine/counter.py").write_text(TRAINER)
    Path("mine/agent/counter.yaml").write_text("_target_: counter.Counter\ngoal: 100\n")
    sh("--config-dir mine agent=counter steps=10 eval.every=5 eval.episodes=2 hydra.run.dir=run")
    sh("resume run steps=20")
    assert [float(row["distance_mean"]) for row in table("run/metrics.csv")] == [100, 90, 80, 70, 60]
    assert "distance 60" in sh("eval run")
    assert "counter" in sh("list --config-dir mine")


def test_flags_and_exit_statuses(sh):
    assert sh("--version").split() == ["rlrun", rlrun.__version__]
    assert "hidden: 32" in sh("--cfg job agent=lstm_sac env=pendulum")
    sh("agent=td agent.no_such_key=1", status=2)
    assert {"InputError", "Policy", "Trainer", "load", "pursuit_env"} <= set(rlrun.__all__)
