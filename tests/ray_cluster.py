"""Runs rlrun on a Ray head and a second node. Only for a network namespace that has loopback alone."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

ADDRESS = "127.0.0.1:6399"
NODE = [str(Path(sys.executable).with_name("ray")), "start", "--block", "--object-store-memory=100000000"]


def head_is_up():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 6399)) == 0


if __name__ == "__main__":
    from support import wait_for

    if any(stats.isup for stats in psutil.net_if_stats().values()):
        raise SystemExit("This is not a fresh network namespace.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    home = os.environ["HOME"]
    # Nodes and clients share this token through the temporary home.
    subprocess.run([NODE[0], "get-auth-token", "--generate"], check=True, stdout=subprocess.DEVNULL)
    try:
        # The head has no cores to give, so every job must go to the second node, which starts in another folder.
        head = ["--head", "--port=6399", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={home}"]
        subprocess.Popen([*NODE, *head], cwd=home)
        wait_for(head_is_up, 60)
        subprocess.Popen([*NODE, f"--address={ADDRESS}", "--num-cpus=2"], cwd=home)
        launcher = ["hydra/launcher=ray", f"hydra.launcher.ray.init.address={ADDRESS}"]
        status = subprocess.run([sys.executable, "-m", "rlrun", *sys.argv[1:], *launcher], timeout=300).returncode
    finally:
        started = psutil.Process().children(recursive=True)
        for process in started:
            if process.is_running():
                process.kill()
        psutil.wait_procs(started, timeout=10)
    sys.exit(status)
