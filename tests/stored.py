"""Writes the fixtures of a stored format: `python tests/stored.py FOLDER`, with that release's rlrun installed.

Beside each run or sweep goes NAME.json, with what that release made of it: its policy's actions on fixed
observations, its ONNX ports, and its results once it was resumed. Only public commands and functions are used.
"""

import csv
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import toy_envs
import yaml
from gymnasium.spaces import Box, Dict, Discrete

import rlrun

HERE = Path(__file__).absolute().parent
_RUN = "steps=200 eval.every=50 eval.episodes=2 checkpoint.every=0 checkpoint.keep=1 log_every=0"
_SAC = f"{_RUN} agent.layers=[8] agent.warmup_steps=20 agent.update_every=4 buffer.capacity=60"
_MEMORY = f"{_SAC} agent.hidden=4 buffer.window=4 buffer.burn_in=2"
_PENDULUM = "env=pendulum env.kwargs.max_episode_steps=17"
_TEAM = f"{_RUN} agent.layers=[4] buffer.envs=3 buffer.length=7 agent.minibatches=2"
_PURSUIT = f"{_TEAM} env=pursuit_small env.max_cycles=12 env.obs_range=3"
RUNS = {
    "plain_sac": f"agent=sac env=cartpole {_SAC}",
    "plain_sac_picture": f"agent=sac env=gym env.id=toy_envs:Beacon-v0 env.kwargs.channels=1 {_SAC} "
    "agent.features_kwargs={channels:2,size:4}",
    "lstm_sac_reward": f"agent=lstm_sac {_PENDULUM} {_MEMORY} agent.reward_input=true eval.deterministic=false",
    "gru_sac_mixed": f"agent=gru_sac env=gym env.id=toy_envs:Mixed-v0 {_MEMORY} eval.mode=interleaved eval.pace=0.2",
    "rnn_sac": f"agent=rnn_sac {_PENDULUM} {_SAC} agent.hidden=4 agent.jacobian_penalty=0.1",
    "team_shared": f"agent=pursuit agent.agent_id=true agent.normalize_observations=true {_PURSUIT}",
    "team_central": f"agent=pursuit_central {_PURSUIT}",
    "team_concurrent": f"agent=pursuit agent.control=concurrent env=pettingzoo env.id=toy_envs:Leavers {_TEAM}",
    "prediction_file": "agent=gtd env=mdp env.path=chain.yaml runs=3 steps=200 eval.every=50 agent.bins=7",
}
SINCE_FORMAT_2 = {
    "gru_sac_copies": f"agent=gru_sac env=gym env.id=toy_envs:Mixed-v0 {_MEMORY} env.copies=3",
    "team_mappo": f"agent=mappo agent.cell=gru agent.hidden=4 env=pettingzoo env.id=toy_envs:Leavers {_TEAM} "
    "agent.minibatches=1 agent.shards=1",
    "prediction_rule": "agent=rule agent.rule=stored_rule:capped env=collision runs=3 steps=200 eval.every=50 "
    "agent.bins=7 agent.keep_runs=true",
    "prediction_log": "agent=td env=stream env.path=log.csv env.inputs=[a,b] env.features=tiles "
    "env.questions=[{cumulant:a,discount:0.5}] alpha=0.01 steps=200 eval.every=50 agent.bins=7",
    "prediction_episodes": "agent=true_online_td env=random_walk runs=3 episodes=200 eval.every=50 agent.bins=7",
}
_MIXER = f"{_RUN} agent.layers=[4] agent.warmup_steps=20 agent.update_every=8 buffer.envs=3 buffer.capacity=60"
_CONTROL = f"{_RUN.replace('steps', 'episodes')} runs=2 lmbda=0.5"
_NIM = f"agent=ippo env=pettingzoo env.id=team_envs:Nim {_TEAM} agent.shards=1"
SINCE_FORMAT_3 = {
    "ppo": f"agent=ppo agent.cell=gru agent.hidden=4 agent.layers=[4] env.copies=3 buffer.length=8 env=cartpole {_RUN}",
    "dqn": f"agent=dqn env=cartpole env.copies=2 buffer.priority=0.5 {_SAC}",
    "team_ippo": _NIM,
    "team_fixed": f"{_NIM} agent.fixed.player_1=team_ippo",
    "team_vdn": f"agent=vdn env=pettingzoo env.id=toy_envs:Leavers agent.groups=null {_MIXER}",
    "team_qmix": f"agent=qmix agent.cell=gru agent.hidden=4 agent.mixer_size=2 {_MIXER} "
    "env=pursuit_small env.max_cycles=12",
    "sarsa_episodes": f"agent=sarsa env=mountain_car agent.trace=replacing agent.tiles=4 {_CONTROL}",
    "expected_sarsa_episodes": f"agent=expected_sarsa env=gym env.id=FrozenLake-v1 {_CONTROL}",
    "q_learning_episodes": f"agent=q_learning env=cliff {_CONTROL}",
    "greedy_gq_episodes": f"agent=greedy_gq env=cliff {_CONTROL}",
    "true_online_sarsa_episodes": f"agent=true_online_sarsa env=gym_table env.id=FrozenLake-v1 {_CONTROL}",
}
SWEEPS = {
    # Each with the file whose appearance is the cue to stop it.
    "stopped_sweep": (
        f"agent=rnn_sac env=gym env.id=toy_envs:Slow-v0 env.kwargs.brake=brake {_SAC} agent.hidden=4 "
        "checkpoint.every=50 seed=0,1,2",
        "jobs/1/checkpoints/step_000000100.safetensors",
    ),
    "stopped_fused_sweep": (
        "agent=td,gtd env=collision alpha=0.01,0.1 runs=2 steps=4e6 agent.bins=7 checkpoint.every=1e5",
        "jobs/1/checkpoints/step_000100000.safetensors",
    ),
    "stopped_search": (
        "hydra/sweeper=optuna hydra.sweeper.n_trials=3 hydra.sweeper.n_jobs=1 agent=td env=collision "
        "'alpha=interval(0.01,0.1)' runs=2 steps=200 agent.bins=7",
        "jobs/1/.hydra/config.yaml",
    ),
}


def _spaces(run):
    env = yaml.safe_load((run / ".hydra/config.yaml").read_text())["env"]
    if env["kind"] in ("gym", "gym_table"):
        return gymnasium.make(env["id"], **env["kwargs"]).observation_space
    if env["kind"] in ("cliff", "mountain_car"):
        return Discrete(48) if env["kind"] == "cliff" else gymnasium.make("MountainCar-v0").observation_space
    if env.get("id") == "team_envs:Nim":
        return Dict(player_0=Dict(observation=Discrete(9), action_mask=Box(1, 1, (2,), np.int8)))
    options = {key: env[key] for key in ("x_size", "y_size", "n_pursuers", "n_evaders", "obs_range") if key in env}
    team = rlrun.pursuit_env(**options) if options else toy_envs.Leavers()
    return Dict({agent: team.observation_space(agent) for agent in team.possible_agents})


def fixed_observations(run):
    space = _spaces(run)
    space.seed(0)
    return space.to_jsonable([space.sample() for _ in range(8)])


def actions_of(run, observations):
    """The likeliest actions over one episode, then sampled ones over another."""
    policy, actions = rlrun.load(run), []
    for deterministic in (True, False):
        policy.reset()
        for step, observation in enumerate(_spaces(run).from_jsonable(observations)):
            action = policy.act(observation, step / 4, deterministic)
            actions.append(np.ravel(list(action.values()) if isinstance(action, dict) else action).tolist())
    return actions


def ports_of(model):
    import onnxruntime

    session = onnxruntime.InferenceSession(str(model))
    return [[port.name, port.type, port.shape] for port in [*session.get_inputs(), *session.get_outputs()]]


def table(path):
    with path.open(newline="") as file:
        return [{key: value for key, value in row.items() if "second" not in key} for row in csv.DictReader(file)]


def _start(line):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*sys.path[1:], str(HERE)])}
    return subprocess.Popen([sys.executable, "-m", "rlrun", *shlex.split(line)], env=environment)


def _run(line):
    assert _start(line).wait() == 0, line


def _keep(name, target):
    unwanted = ["tensorboard", "*.png", ".lock", ".stop", ".progress", "log.txt"]
    if "prediction" not in name:
        # It would copy the tests' envs, and warn whenever those grow.
        unwanted.append("record")
    shutil.copytree(name, target / name, ignore=shutil.ignore_patterns(*unwanted))


def budget_key(name):
    return "episodes" if name.endswith("episodes") else "steps"


def _write_run(name, line, target):
    _run(f"{line} hydra.run.dir={name}")
    _keep(name, target)
    expected, run = {}, Path(name)
    if "prediction" not in name:
        expected["observations"] = fixed_observations(run)
        expected["actions"] = actions_of(run, expected["observations"])
    if "sac" in name or name in ("ppo", "dqn"):
        _run(f"export {name}")
        expected["ports"] = ports_of(run / "policy.onnx")
    _run(f"resume {name} {budget_key(name)}=300")
    return expected | {"resumed": table(run / "metrics.csv")}


def _write_sweep(name, line, cue, target):
    Path("brake").touch()
    process = _start(f"-m {line} threads=2 checkpoint.keep=1 hydra.sweep.dir={name}")
    while not Path(name, cue).exists():
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    _keep(name, target)
    Path("brake").unlink()
    _run(f"resume {name}")
    return {"resumed": table(Path(name, "results.csv"))}


def write_all(target):
    """Works in the current folder, which the stored configs will name."""
    target.mkdir(exist_ok=True)
    shutil.copy(HERE.parent / "docs/examples/chain.yaml", ".")
    times = np.arange(400)
    np.savetxt("log.csv", np.c_[np.sin(times / 5), times % 7], "%.3f", ",", header="a,b", comments="")
    for name, line in (RUNS | SINCE_FORMAT_2 | SINCE_FORMAT_3 | SWEEPS).items():
        if not (target / name).exists():
            expected = _write_sweep(name, *line, target) if name in SWEEPS else _write_run(name, line, target)
            (target / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]).absolute())
