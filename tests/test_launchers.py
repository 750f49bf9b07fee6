"""Real sweeps through Hydra's plugins."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import yaml
from hydra.errors import MissingConfigException
from support import ROOT, TINY, finish, rows_of, start, summary_of, wait_for, without_network

from rlrun import InputError
from rlrun.cli.main import command
from rlrun.compose.errors import plain_errors

# A fused chunk, and an env whose module lies only beside the user's config.
GRID = "-m agent=gtd,mine alpha=0.01,0.1 steps=80 eval.every=40 eval.episodes=2 env.id=my_envs:Mine-v0"
FILES = {
    "agent/mine.yaml": "defaults: [sac, _self_]\nwarmup_steps: 40\nlayers: [8]",
    "my_envs.py": "import gymnasium\ngymnasium.register('Mine-v0', 'gymnasium.envs.classic_control:CartPoleEnv')",
}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """The sweep's command line, and what it gives on this machine's cores."""
    folder = tmp_path_factory.mktemp("conf")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    line = f"--config-dir {folder} {GRID}"
    assert command(shlex.split(f"{line} hydra.sweep.dir={folder}/local")) == 0
    return line, rows_of(folder / "local/results.csv")


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_launcher_gives_the_local_results(grid, launcher):
    line, expected = grid
    finish(start(f"{line} hydra/launcher={launcher} 'hydra.sweep.dir=a b,c=é'"))
    assert rows_of("a b,c=é/results.csv") == expected and len(expected) == 3


def test_a_ray_cluster_of_two_nodes_gives_the_local_results(grid):
    isolate = without_network()
    line, expected = grid
    with tempfile.TemporaryDirectory(prefix="r") as home:
        # Without this file, a Ray head asks cloud metadata services where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("cluster_name: test\n")
        settings = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        script = [sys.executable, ROOT / "tests/ray_cluster.py", *shlex.split(line), f"hydra.sweep.dir={Path.cwd()}/s"]
        subprocess.run([*isolate, *script], env=os.environ | settings, check=True, timeout=400)
    assert rows_of("s/results.csv") == expected


def test_a_requeued_job_continues_from_its_checkpoint(rlrun_cli):
    line = f"{TINY['lstm_sac']} env=gym env.id=toy_envs:Slow-v0 env.kwargs.brake=brake steps=1500 eval.every=500"
    Path("brake").touch()
    process = start(f"-m {line} hydra/launcher=submitit_local hydra.sweep.dir=s")
    wait_for(lambda: list(Path("s").glob("jobs/0/checkpoints/step*")))
    _, worker = (
        p for p in psutil.Process(process.pid).children(recursive=True) if "rlrun.sweep.nursery" in p.cmdline()
    )
    # The signal by which Slurm tells submitit that a job is being pre-empted.
    worker.parent().parent().send_signal(signal.SIGUSR2)
    wait_for(lambda: summary_of("s/jobs/0")["status"] == "interrupted")
    Path("brake").unlink()
    finish(process)
    rlrun_cli(f"{line} hydra.run.dir=alone")
    assert rows_of("alone/metrics.csv") == rows_of("s/jobs/0/metrics.csv")
    assert len(list(Path("s/jobs/0/tensorboard").iterdir())) == 2


def test_optuna_minimises_error_outlives_divergence_and_resumes():
    line = "experiment=tune_gtd runs=2 steps=300 'alpha=choice(0.02,50)' 'eta=1' 'lmbda=interval(0.4,0.5)'"
    finish(start(f"{line} hydra.sweeper.n_trials=4 hydra.sweep.dir=s"))
    first = rows_of("s/results.csv")
    finish(start("resume s hydra.sweeper.n_trials=6"))
    rows = rows_of("s/results.csv")
    assert rows[:4] == first and len(rows) == 6 and {row["status"] for row in rows} == {"finished", "diverged"}
    best = yaml.safe_load(Path("s/optimization_results.yaml").read_text())
    assert best["best_value"] == min(float(row["auc"]) for row in rows)


def test_optuna_maximises_return():
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=2 'agent.lr=interval(0.001,0.1)'"
    finish(start(f"-m {TINY['lstm_sac']} {search} hydra.sweep.dir=s"))
    finals = [float(row["final"]) for row in rows_of("s/results.csv")]
    assert yaml.safe_load(Path("s/optimization_results.yaml").read_text())["best_value"] == max(finals) > min(finals)


def test_a_missing_plugin_gives_the_install_command():
    with pytest.raises(InputError, match=r'pip install "\.\[slurm\]"'), plain_errors():
        raise MissingConfigException("absent", "hydra/launcher/submitit_slurm", ["basic"])
