"""What a run keeps of the code that made it, and the list of runs."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import TINY, finish, rows_of, start, summary_of, wait_for, write_files

OWN = """import helpers.gain, keys
from echo_env import Builder
"""
MINE = "--config-dir conf agent=mine env=gym env.id=CartPole-v1 steps=10"


def git(*arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def test_a_run_keeps_its_command_commit_diff_and_modules_and_warns_of_changes(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2-secret")
    write_files({"own.py": OWN, "helpers/gain.py": "GAIN = 1\n", "unused.py": "", ".env": "", ".gitignore": "keys.py"})
    write_files({"keys.py": "KEY = 'hunter2'", "conf/agent/mine.yaml": "_target_: own.Builder\n"})
    git("init")
    git("add", ".")
    git("commit", "-m", "Begin")
    finish(start(f"{MINE} 'label=a b' hydra.run.dir=run"))
    summary = summary_of("run")
    # It imported a module that git does not track.
    assert summary["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": True}
    assert summary["command"] == f"rlrun {MINE} 'label=a b' hydra.run.dir=run"
    kept = {path.relative_to("run/record/0").as_posix() for path in Path("run/record/0").rglob("*.*")}
    assert (
        kept == {"code/own.py", "code/helpers/gain.py", "code/echo_env.py"}
        and Path("run/record/0/code/own.py").read_text() == OWN
    )

    Path("helpers/gain.py").write_text("GAIN = 1  # as before\n")
    write_files(
        {".env": "KEY=hunter2", "unused.py": "# hunter2", "conf/agent/mine.yaml": "_target_: own.Builder # new"}
    )
    assert "helpers/gain.py" in finish(start("resume run steps=20")).err
    version = json.loads(Path("run/record/record.json").read_text())["versions"][1]
    assert version["other_changes"] == [".env", "unused.py"]
    assert version["modules"]["keys.py"] == hashlib.sha256(Path("keys.py").read_bytes()).hexdigest()
    assert "# new" in Path("run/record/1/uncommitted.diff").read_text()
    assert "+GAIN = 1  # as before" in Path("run/record/1/uncommitted.diff").read_text()
    assert Path("run/record/0/code/helpers/gain.py").read_text() == "GAIN = 1\n"
    assert summary_of("run")["git"] == summary["git"] and "from step 10" in summary_of("run")["notes"][0]
    assert not any(b"hunter2" in path.read_bytes() for path in Path("run").rglob("*") if path.is_file())

    Path("helpers/gain.py").write_text("GAIN = 1\n" + "# many\n" * 200_000)
    finish(start(f"-m {MINE} hydra.sweep.dir=sweep"))
    (version,) = json.loads(Path("sweep/jobs/0/record/record.json").read_text())["versions"]
    assert version["git"]["dirty"] and version["diff_left_out"] and not list(Path("sweep").rglob("*.diff"))
    assert summary_of("sweep/jobs/0")["command"].startswith("rlrun -m")


@pytest.mark.slow
def test_an_isolated_envs_modules_are_kept_too():
    write_files({"far.py": "import near\nmake = near.make", "near.py": "from toy_envs import Constant as make"})
    finish(
        start(
            "agent=sac env=gym env.id=far:make env.isolate=true "
            "env.kwargs.max_episode_steps=3 steps=2 eval.episodes=1 hydra.run.dir=run"
        )
    )
    assert {"far.py", "near.py"} <= {path.name for path in Path("run/record/0/code").iterdir()}
    assert "git" not in summary_of("run")


@pytest.mark.slow
def test_runs_lists_what_sets_each_apart_and_knows_the_killed(rlrun_cli):
    rlrun_cli(f"{TINY['gtd']} label=first hydra.run.dir=outputs/a")
    rlrun_cli(f"{TINY['gtd']} alpha=0.02 hydra.run.dir=outputs/b")
    rlrun_cli(f"-m {TINY['gtd']} alpha=0.01,0.02 hydra.sweep.dir=outputs/s")
    shutil.copytree("outputs/a", "outputs/torn")
    Path("outputs/torn/summary.json").write_text("{")
    process = start(f"{TINY['lstd']} steps=1e9 eval.every=1e6 checkpoint.every=0 hydra.run.dir=outputs/long")

    def lines():
        return {line.split()[0]: " ".join(line.split()) for line in rlrun_cli("runs").out.splitlines()}

    try:
        wait_for(Path("outputs/long/summary.json").exists)
        assert " running " in lines()["outputs/long"]
    finally:
        process.kill()
    finish(process, -9)
    listed, best = lines(), min(float(row["auc"]) for row in rows_of("outputs/s/results.csv"))
    assert " killed " in listed["outputs/long"] and " unreadable " in listed["outputs/torn"]
    assert f"first finished rmsve auc {summary_of('outputs/a')['auc']:.4g}" in listed["outputs/a"]
    assert listed["outputs/b"].endswith(" s agent=gtd env=collision agent.alpha=0.02")
    assert f"finished best rmsve auc {best:.4g}" in listed["outputs/s"] and len(listed) == 6


@pytest.mark.parametrize("command", ["runs nowhere", "report . smooth=2", "report . colour=red"])
def test_bad_arguments_are_refused(rlrun_cli, command):
    assert command.split()[-1].partition("=")[0] in rlrun_cli(command, status=2).err
