"""Signals, kills, full disks and broken envs."""

import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import toy_envs
from support import (
    QUICK_ECHO,
    ROOT,
    TINY,
    assert_same_run,
    finish,
    rows_of,
    start,
    summary_of,
    trainer_for,
    wait_for,
)

from rlrun.core.errors import RunError
from rlrun.core.stats import mean_and_stderr
from rlrun.core.terminal import plus_minus
from rlrun.run.checkpoints import Checkpoints
from rlrun.run.claiming import new_folder
from rlrun.run.tensorboard_log import TensorBoardLog

FAULTY = f"{TINY['lstm_sac']} env=gym env.id=toy_envs:Faulty-v0 env.kwargs.mended=mended hydra.run.dir=run"
SLOW = f"{TINY['lstm_sac']} env=gym env.id=toy_envs:Slow-v0 env.kwargs.brake=brake steps=400 checkpoint.keep=1"


def evaluations(folder):
    return len(rows_of(f"{folder}/metrics.csv")) if Path(folder, "metrics.csv").exists() else 0


def test_a_run_that_is_stopped_and_then_killed_resumes_to_the_uninterrupted_one(rlrun_cli):
    rlrun_cli(f"{SLOW} hydra.run.dir=whole")
    Path("brake").touch()
    process = start(f"{SLOW} hydra.run.dir=run")
    wait_for(lambda: evaluations("run") >= 2)
    process.terminate()
    result = finish(process, 143)
    assert "rlrun resume run" in result.out and not result.err
    stopped = summary_of("run")
    assert (stopped["status"], stopped["steps"]) == ("interrupted", Checkpoints(Path("run/checkpoints")).latest_step())

    so_far = evaluations("run")
    process = start("resume run")
    wait_for(lambda: evaluations("run") >= so_far + 2)
    assert "Another rlrun is writing" in rlrun_cli("resume run", status=2).err
    process.kill()
    finish(process, -signal.SIGKILL)
    assert summary_of("run")["status"] == "running"
    Path("brake").unlink()
    rlrun_cli("resume run")
    assert_same_run("whole", "run")


LONG = f"{QUICK_ECHO} steps=1e9 eval.every=1 checkpoint.every=0"


@pytest.mark.slow
def test_a_closed_terminal_stops_a_run_unless_under_nohup_and_submitits_warning_stops_a_sweep(echoes):
    # Both are set, since the tests themselves may run under nohup.
    terminal, nohup = (partial(signal.signal, signal.SIGHUP, handling) for handling in (signal.SIG_DFL, signal.SIG_IGN))
    lone = start(f"{LONG} hydra.run.dir=run", preexec_fn=terminal)
    sweep = start(f"-m {LONG} hydra.sweep.dir=s", preexec_fn=nohup, process_group=0)
    wait_for(lambda: evaluations("run") and evaluations("s/jobs/0"))
    lone.send_signal(signal.SIGHUP)
    os.killpg(sweep.pid, signal.SIGHUP)
    finish(lone, 129)
    so_far = evaluations("s/jobs/0")
    wait_for(lambda: evaluations("s/jobs/0") > so_far + 50)
    os.killpg(sweep.pid, signal.SIGUSR2)
    finish(sweep, 140)
    for folder in ("run", "s/jobs/0"):
        assert Checkpoints(Path(folder, "checkpoints")).latest().step == summary_of(folder)["steps"]


@pytest.mark.slow
def test_a_closed_pipe_and_an_ascii_locale_fail_nothing():
    narrow = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "rlrun", "-m", *TINY["gtd"].split(), "alpha=0.1,0.2", "hydra.sweep.dir=s"]
    subprocess.run(command, stdout=writer, stderr=writer, env=narrow, check=True)
    os.close(writer)
    assert Path("s/sensitivity.png").exists()


def test_equal_scores_print_no_spread():
    mean, stderr = mean_and_stderr([0.1] * 7)
    assert stderr > 0 and plus_minus(mean, stderr) == "0.1 ± 0"
    assert plus_minus(1e-20, 1e-21) == "1e-20 ± 1e-21"


def test_a_second_sigterm_ends_a_run_whose_env_hangs_in_compiled_code(rlrun_cli, echoes):
    faulty = "env.id=toy_envs:Faulty-v0 env.kwargs.mended=mended env.kwargs.fault=hang"
    process = start(f"{QUICK_ECHO} agent._target_=echo_env.Walker {faulty} steps=200 hydra.run.dir=run")
    wait_for(Path("hanging").exists)
    process.terminate()
    time.sleep(0.5)
    assert process.poll() is None
    process.terminate()
    finish(process, 143)
    Path("mended").touch()
    rlrun_cli("resume run")
    assert summary_of("run")["steps"] == 200


@pytest.mark.slow
def test_a_sweep_outlives_a_few_kills_at_random_moments():
    script = [sys.executable, ROOT / "benchmarks/kills.py", "--kills=2", "sweep"]
    assert "2 kills" in subprocess.run(script, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "At step 99: OverflowError: the simulator broke"),
        ("observation", "At step 99: The training env returned a non-finite observation"),
        ("reward", "At step 99: The training env returned the reward nan"),
        ("huge", "A return of 1e+30 is too large"),
        ("huge agent.atoms=1", "critic loss is not finite"),
    ],
)
def test_a_fault_stops_the_run_and_spares_its_checkpoint(rlrun_cli, fault, cause):
    open_before = toy_envs.Constant.open_count
    line = f"{FAULTY} env.kwargs.fault={fault} agent.normalize_rewards=false buffer.batch_size=200 checkpoint.keep=1"
    error = rlrun_cli(line, 1).err
    assert cause in error and "Traceback (most" not in error
    assert summary_of("run")["status"] == "failed" and "Traceback" in Path("run/error.txt").read_text()
    assert Checkpoints(Path("run/checkpoints")).latest().step == 60
    assert toy_envs.Constant.open_count == open_before
    Path("mended").touch()
    rlrun_cli("resume run")
    assert summary_of("run")["steps"] == 200 and not Path("run/error.txt").exists()


@pytest.mark.parametrize("clip", ["1", "null"])
def test_a_finite_loss_whose_gradient_is_not_leaves_the_weights_alone(clip):
    trainer = trainer_for(f"{TINY['lstm_sac']} agent.max_grad_norm={clip}")
    trainer.advance(40)
    weight = trainer.algorithm.actor.weight0
    before = weight.detach().numpy().copy()
    weight.register_hook(lambda gradient: gradient / 0)
    with pytest.raises(RunError, match="gradient is not finite"):
        trainer.advance(44)
    np.testing.assert_equal(weight.detach().numpy(), before)


def test_damaged_curves_are_named_and_can_be_made_again(rlrun_cli):
    rlrun_cli("-m agent=td env=collision runs=2 steps=200 lmbda=0,0.9 hydra.sweep.dir=s")
    before, curves = rows_of("s/results.csv"), Path("s/jobs/0/curves.npz")
    curves.write_bytes(curves.read_bytes()[:500])
    rlrun_cli("report s")
    assert "curves.npz is damaged" in Path("s/report.html").read_text()
    assert "jobs/0/summary.json" in rlrun_cli("resume s", status=2).err
    assert rows_of("s/results.csv") == before
    Path("s/jobs/0/summary.json").unlink()
    rlrun_cli("resume s")
    assert rows_of("s/results.csv") == before


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_team_whose_loss_overflows_stops(rlrun_cli):
    assert "not finite" in rlrun_cli(f"{TINY['pursuit']} agent.lr=1e38 hydra.run.dir=run", status=1).err


def test_an_env_that_cannot_be_restored_begins_a_new_episode(rlrun_cli):
    rlrun_cli(f"{TINY['lstm_sac']} env=gym env.id=toy_envs:Forgetful-v0 hydra.run.dir=run")
    assert "cannot be restored" in rlrun_cli("resume run steps=250").err
    assert summary_of("run")["steps"] == 250


def test_a_write_that_the_disk_refuses_leaves_the_last_checkpoint_good(rlrun_cli):
    line = "agent=gtd env=collision eval.every=100 checkpoint.keep=1"
    rlrun_cli(f"{line} steps=400 hydra.run.dir=whole")
    rlrun_cli(f"{line} steps=200 hydra.run.dir=run")
    limited = start("resume run steps=400", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    error = finish(limited, status=1).err
    assert "File too large" in error and ".safetensors" in error and "Traceback (most" not in error
    assert Checkpoints(Path("run/checkpoints")).latest().step == 200
    rlrun_cli("resume run")
    assert_same_run("whole", "run")


@pytest.mark.slow
def test_a_read_only_install_and_home_fail_nothing():
    # Root may write anywhere, so mounts forbid it.
    script = 'for folder in "$0" "$HOME"; do mount -o bind,ro "$folder" "$folder" || exit; done; exec "$@"'
    isolate = ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c", script, str(ROOT)]
    Path("home").mkdir()
    variables = {"HOME": str(Path("home").absolute()), "PATH": os.environ["PATH"]}
    if not shutil.which("unshare") or subprocess.run([*isolate, "true"], env=variables).returncode:
        pytest.skip("No mount namespace can be made here")
    line = f"-m {TINY['gtd']} alpha=0.01,0.02 hydra.sweep.dir=s"
    subprocess.run([*isolate, sys.executable, "-m", "rlrun", *line.split()], env=variables, check=True)
    assert [row["status"] for row in rows_of("s/results.csv")] == ["finished"] * 2
    assert Path("s/sensitivity.png").exists() and not any(Path("home").iterdir())


def test_an_unwritable_folder_is_refused(rlrun_cli):
    Path("file").touch()
    assert "Cannot make the folder file/run" in rlrun_cli(f"{TINY['gtd']} hydra.run.dir=file/run", status=2).err
    assert "Cannot make the folder file" in rlrun_cli("-m agent=td alpha=0.1,0.2 hydra.sweep.dir=file", status=2).err


def test_a_folder_goes_to_one_of_many_that_claim_it_at_once():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: new_folder(Path("same/second"), unique=True), range(8)))) == 8


def test_a_new_run_over_an_old_one_is_refused(rlrun_cli):
    rlrun_cli(f"{TINY['gtd']} hydra.run.dir=run")
    before = Path("run/metrics.csv").read_text()
    assert "rlrun resume run" in rlrun_cli(f"{TINY['gtd']} seed=1 hydra.run.dir=run", status=2).err
    assert "already holds" in rlrun_cli("-m agent=td alpha=0.1,0.2 hydra.sweep.dir=run", status=2).err
    assert Path("run/metrics.csv").read_text() == before


@pytest.mark.parametrize("name", ["my runs/α=0.1,é (1)", "it's [a] #1", "-dash", "100"])
def test_printed_paths_can_be_pasted_back(rlrun_cli, name):
    printed = rlrun_cli(f"{TINY['gtd']} {shlex.quote(f'hydra.run.dir={name}')}").out.rpartition("Folder: ")[2].strip()
    assert os.path.normpath(shlex.split(printed)[0]) == name
    rlrun_cli(f"resume {printed} steps=250")
    rlrun_cli(f"eval {printed}")
    rlrun_cli(f"{TINY['gtd']} init_from={printed} hydra.run.dir={printed}/again")
    assert summary_of(name)["steps"] == 250 and summary_of(f"{name}/again")["steps"] == 200


def test_a_full_disk_does_not_pass_unnoticed_in_tensorboards_log():
    log = TensorBoardLog(Path("board"), 0)
    (events,) = Path("board").iterdir()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (events.stat().st_size, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            log.add("train", 1, {"loss": 1.0})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        log.close()
