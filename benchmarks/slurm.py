"""Runs sweeps on a real Slurm of one node, and checks that each gives what it gives without Slurm.

It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2. The daemons live in namespaces of
their own, with loopback alone, and end with the script. It touches no Slurm that the machine already has.
"""

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import RLRUN, read_rows, summary

ARRAY_SIZE = 3
SETTINGS = """
ClusterName=rlrun
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MaxArraySize={array_size}
KillWait=10
NodeName=node NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=node Default=YES State=UP
"""
SLURM = "hydra/launcher=submitit_slurm hydra.launcher.partition=main"
# Its env dawdles while the file `brake` exists, which leaves time to meddle.
SLOW = (
    "agent=sac agent.layers=[8] agent.warmup_steps=50 agent.update_every=50 eval.episodes=2 env=gym "
    f"env.id=toy_envs:Slow-v0 import_path=[{Path(__file__).resolve().parent.parent / 'tests'}] "
    "env.kwargs.brake=brake steps=9000 checkpoint.every=300 eval.every=3000"
)


def ask(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_for(condition: Callable[[], object], seconds: float = 400) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)


def start_slurm(home: Path) -> None:
    # Slurm resolves names only if there is an address other than 127.0.0.1.
    for line in ("hostname node", "ip link set lo up", "ip address add 127.0.0.2/8 dev lo"):
        subprocess.run(line.split(), check=True)
    (home / "slurm.conf").write_text(SETTINGS.format(home=home, array_size=ARRAY_SIZE))
    os.environ["SLURM_CONF"] = str(home / "slurm.conf")
    (home / "munge.key").write_bytes(secrets.token_bytes(128))
    files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "log", "pid", "seed")]
    subprocess.run(["munged", "--force", f"--socket={home}/munge.socket", *files], check=True, capture_output=True)
    for daemon in ("slurmctld", "slurmd"):
        subprocess.run([daemon, "-L", f"{home}/{daemon}.log"], check=True)
    wait_for(lambda: ask("sinfo", "--noheader", "--format=%t") == "idle", 60)


def start(line: str, name: str) -> subprocess.Popen:
    return subprocess.Popen([*RLRUN, "-m", *line.split(), f"hydra.sweep.dir={name}"], stdout=subprocess.DEVNULL)


def assert_as_without_slurm(line: str, name: str) -> None:
    assert start(line, f"{name}-local").wait() == 0
    assert read_rows(Path(name, "results.csv")) == read_rows(Path(f"{name}-local", "results.csv")) != []


def has_checkpoint(job: str) -> bool:
    return any(Path(job, "checkpoints").glob("step*"))


def arrays() -> None:
    """More jobs than one array holds, each fused and given two cores."""
    line = f"agent=gtd env=collision alpha=0.01,0.1 steps=500 seed=range({2 * ARRAY_SIZE + 1})"
    assert start(f"{line} {SLURM} hydra.launcher.cpus_per_task=2", "arrays").wait() == 0
    assert len(list(Path("arrays/.submitit").glob("*/*_submission.sh"))) >= 3
    assert_as_without_slurm(line, "arrays")


def timeout() -> None:
    """A job outlasts its time limit, is warned, saves, is requeued by Slurm, and goes on."""
    Path("brake").touch()
    limits = "hydra.launcher.timeout_min=2 hydra.launcher.signal_delay_s=30 hydra.launcher.max_num_timeout=3"
    sweep = start(f"{SLOW} {SLURM} {limits}", "timeout")
    wait_for(lambda: "Restarts=1" in ask("scontrol", "show", "jobs"))
    Path("brake").unlink()
    assert sweep.wait() == 0
    assert len(list(Path("timeout/jobs/0/tensorboard").iterdir())) > 1
    assert_as_without_slurm(SLOW, "timeout")


def cancel() -> None:
    """Of three jobs, one is cancelled while it runs and one while it waits. The other finishes, and then all resume."""
    Path("brake").touch()
    line = f"{SLOW} seed=0,1,2"
    sweep = start(f"{line} {SLURM}", "cancel")
    wait_for(lambda: has_checkpoint("cancel/jobs/0"))
    array = ask("squeue", "--noheader", "--format=%F").split()[0]
    subprocess.run(["scancel", f"{array}_2", f"{array}_0"], check=True)
    wait_for(lambda: ask("squeue", "--noheader", "--format=%K") == "1")
    Path("brake").unlink()
    assert sweep.wait() == 1
    assert [row["status"] for row in read_rows(Path("cancel/results.csv"))] == ["failed", "finished", "failed"]
    assert summary(Path("cancel/jobs/0"))["steps"] > 0
    subprocess.run([*RLRUN, "resume", "cancel"], stdout=subprocess.DEVNULL, check=True)
    assert_as_without_slurm(line, "cancel")


CHECKS = {check.__name__: check for check in (arrays, timeout, cancel)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=", ".join(CHECKS))
    names = parser.parse_args().checks or CHECKS
    if os.getpid() != 1:
        isolate = ["unshare", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
        os.execvp(isolate[0], [*isolate, sys.executable, *sys.argv])
    os.chdir(scratch := tempfile.mkdtemp(prefix="slurm"))
    print(f"{ask('slurmd', '--version')}, in {scratch}", flush=True)
    start_slurm(Path(scratch))
    for name in names:
        began = time.monotonic()
        CHECKS[name]()
        print(f"{name}: as without Slurm, in {time.monotonic() - began:.0f} s", flush=True)
