"""Helpers that several test files share."""

import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import yaml
from gymnasium.envs.registration import find_highest_version

from rlrun.compose.composer import Composer
from rlrun.compose.library import Sources
from rlrun.compose.overrides import read_assignments
from rlrun.core.ring import Ring
from rlrun.linear.tasks.walks import Walks
from rlrun.registry import family_of
from rlrun.run.saved import open_checkpoint

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"

_SMALL_SAC = "agent.layers=[8] agent.warmup_steps=20 agent.update_every=4 eval.episodes=2 buffer.capacity=150"
_SHORT_PENDULUM = "env=pendulum env.kwargs.max_episode_steps=17 steps=200 eval.every=50 checkpoint.every=60"
_SMALL_PPO = "agent.layers=[8] env.copies=3 buffer.length=8 agent.minibatches=2 agent.average=0.5 eval.episodes=2"
_SMALL_TEAM = "agent.layers=[8] buffer.envs=3 buffer.length=7 agent.minibatches=2 eval.episodes=2"
_SMALL_MIXER = (
    "agent.layers=[8] agent.warmup_steps=20 agent.update_every=8 agent.explore_steps=100 agent.shards=1 "
    "buffer.envs=3 buffer.window=4 buffer.batch_size=4 buffer.capacity=150 eval.episodes=2"
)
_SHORT_PURSUIT = "env=pursuit_small env.max_cycles=12 steps=200 eval.every=50 checkpoint.every=60"
TINY = {
    "lstm_sac": f"agent=lstm_sac agent.hidden=8 buffer.window=4 buffer.burn_in=2 {_SMALL_SAC} {_SHORT_PENDULUM}",
    "rnn_sac": f"agent=rnn_sac agent.hidden=8 agent.jacobian_penalty=0.1 {_SMALL_SAC} {_SHORT_PENDULUM}",
    "sac": f"agent=sac env=cartpole steps=200 eval.every=50 checkpoint.every=60 {_SMALL_SAC}",
    "copies": f"agent=gru_sac agent.hidden=8 buffer.window=4 env.copies=3 {_SMALL_SAC} {_SHORT_PENDULUM}",
    "ppo": f"agent=ppo agent.cell=gru agent.hidden=4 buffer.window=4 {_SMALL_PPO} {_SHORT_PENDULUM}",
    "dqn": f"agent=dqn env=cartpole env.batched=true env.copies=3 buffer.priority=0.5 agent.atoms=5 {_SMALL_SAC} "
    "steps=200 eval.every=50 checkpoint.every=60",
    "pursuit": f"agent=pursuit agent.normalize_observations=true {_SMALL_TEAM} {_SHORT_PURSUIT}",
    "pursuit_central": f"agent=pursuit_central {_SMALL_TEAM} {_SHORT_PURSUIT}",
    "pettingzoo": f"agent=pursuit env=pettingzoo env.id=toy_envs:Leavers {_SMALL_TEAM} steps=200 eval.every=50",
    "qmix": f"agent=qmix agent.cell=gru agent.hidden=4 {_SMALL_MIXER} {_SHORT_PURSUIT}",
    "ippo": f"agent=ippo env=pettingzoo env.id=team_envs:Nim {_SMALL_TEAM} steps=200 eval.every=50 checkpoint.every=60",
    "gtd": "agent=gtd env=collision lmbda=0.5 runs=3 steps=200 eval.every=50 checkpoint.every=60 agent.bins=7",
    "sarsa": "env=cliff lmbda=0.5 runs=3 episodes=200 eval.every=50 checkpoint.every=60 eval.episodes=2",
    "lstd": "agent=lstd env=boyan lmbda=0.5 runs=3 steps=200 eval.every=50 checkpoint.every=60 agent.bins=7",
}
QUICK_ECHO = "--config-dir conf agent=builder env=gym env.id=echo_env:Echo-v0 steps=5"
"""With the `echoes` fixture: a run that builds the env, and loads no framework."""


class Result(NamedTuple):
    status: int
    out: str
    err: str


def configure(line):
    return Composer(Sources()).point(read_assignments(shlex.split(line))).config()


def trainer_for(line):
    config = configure(line)
    return family_of(config).trainer(config, None)


def transitions(task, question, steps, in_episodes=False):
    """The first run's, as a prediction rule's `t`."""
    features, outcomes, last = task.features_sf.toarray(), task.outcomes, {"gamma_next": 0, "pi": 0, "mu": 0, "rho": 0}
    path = np.concatenate([piece[0, 1:] for piece in Walks(task, None, 0, 1, in_episodes).pieces(0, steps)])
    for taken in path[path < len(outcomes.state_x)]:
        s, a, z, _, rewards, discounts, ends = (column[taken] for column in outcomes)
        pi, mu = task.target_ksa[question, s, a], task.behavior_sa[s, a]
        now = {"gamma_next": discounts[question], "pi": pi, "mu": mu, "rho": pi / mu}
        values = now | {f"{name}_last": last[name] for name in ("pi", "mu", "rho")} | {"gamma": last["gamma_next"]}
        values |= {"x": features[s], "x_next": features[z], "reward": rewards[question], "ends": ends}
        yield SimpleNamespace(**values, active=task.active_ks[question, s], continuing=last["gamma_next"] > 0)
        last = now


def start(line, **options):
    command = [sys.executable, "-m", "rlrun", *shlex.split(line)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, (process.returncode, out, err)
    return Result(process.returncode, out, err)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def rows_of(path):
    """Without the columns that depend on the clock."""
    with Path(path).open(newline="") as file:
        return [{key: value for key, value in row.items() if "second" not in key} for row in csv.DictReader(file)]


def column(path, name):
    return [float(row[name]) for row in rows_of(path)]


def stored_config(folder):
    return yaml.safe_load((Path(folder) / ".hydra/config.yaml").read_text())


def write_files(texts):
    for name, text in texts.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def summary_of(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def comparable(state):
    """With a replay's rows as bytes, oldest first."""
    if isinstance(state, Ring):
        return {
            "count": state.count,
            "rows": b"".join(view.tobytes() for view in state.views(state.oldest, state.count)),
        }
    if isinstance(state, list):
        return list(map(comparable, state))
    return {key: comparable(value) for key, value in state.items()} if isinstance(state, dict) else state


def stored_state(path, which="latest"):
    checkpoint, folder = open_checkpoint(Path(path), which)
    state = folder.checkpoints.journal.read(checkpoint.trainer)[0] if which == "latest" else checkpoint.trainer
    # The best may be older than any replay that is kept.
    unkept = {"replay": None, "learners": [one | {"replay": None} for one in state.get("learners", [])]}
    return {"step": checkpoint.step} | comparable(state | (unkept if which == "best" else {}))


def assert_same_run(first, second):
    assert rows_of(f"{first}/metrics.csv") == rows_of(f"{second}/metrics.csv")
    for which in ("latest", "best"):
        np.testing.assert_equal(stored_state(first, which), stored_state(second, which))


def without_network():
    """What runs a command with loopback alone, for packages that would report home."""
    isolate = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-rn"]
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("This runs only in a network namespace of its own, and none can be made here")
    return [*isolate, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def newest(name):
    """The id of one of Gymnasium's envs, whose version differs among the releases that are allowed."""
    return f"{name}-v{find_highest_version(None, name)}"


def slow(*values):
    """A case that takes long, and differs little from a quicker one."""
    return pytest.param(*values, marks=pytest.mark.slow)
