"""Runs rlrun on a Ray head and a second node. Only for a network namespace that has loopback alone."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

if __name__ == "__main__":
    if [name for name, stats in psutil.net_if_stats().items() if stats.isup] != ["lo"]:
        raise SystemExit("This is not a network namespace with loopback alone.")
    # Nodes and clients share this token through the temporary home.
    token = [Path(sys.executable).with_name("ray"), "get-auth-token", "--generate"]
    subprocess.run(token, check=True, capture_output=True)

    from ray.cluster_utils import Cluster

    users_folder = Path.cwd()
    os.chdir(os.environ["HOME"])
    cluster, small = Cluster(), {"object_store_memory": 100_000_000, "include_dashboard": False}
    try:
        # The head has no cores to give, so every job must go to the second node.
        cluster.add_node(num_cpus=0, **small)
        cluster.add_node(num_cpus=2, **small)
        launcher = ["hydra/launcher=ray", f"hydra.launcher.ray.init.address={cluster.address}"]
        command = [sys.executable, "-m", "rlrun", *sys.argv[1:], *launcher]
        status = subprocess.run(command, cwd=users_folder, timeout=300).returncode
    finally:
        cluster.shutdown()
    sys.exit(status)
