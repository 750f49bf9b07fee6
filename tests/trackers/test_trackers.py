"""The real trackers, in a network namespace that has loopback alone."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, TINY, assert_same_run, column, rows_of, summary_of, without_network

from rlrun.run.folder import RunFolder

READ_MLFLOW = """
import json, mlflow
client = mlflow.MlflowClient()
print(json.dumps([
    {"id": run.info.run_id, "status": run.info.status, "config": run.data.params, "group": run.data.tags.get("group"),
     "auc": run.data.metrics["auc"],
     "history": [[one.step, one.value] for one in client.get_metric_history(run.info.run_id, "rmsve_mean")]}
    for run in client.search_runs([client.get_experiment_by_name("rlrun").experiment_id], order_by=["start_time"])
]))
"""


@pytest.fixture
def offline(tmp_path):
    settings = {
        "HOME": str(tmp_path),
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }

    def run(*arguments, **variables):
        command = [
            *without_network(),
            sys.executable,
            *(shlex.split(f"-m rlrun {arguments[0]}") if len(arguments) == 1 else arguments),
        ]
        result = subprocess.run(
            command, env=os.environ | settings | variables, capture_output=True, text=True, timeout=300
        )
        assert result.returncode == 0, result
        return result

    return run


def from_wandb():
    """The records that a sync would send, by run."""
    from wandb.proto.wandb_internal_pb2 import Record

    runs = {}
    for path in sorted(Path().rglob("offline-run-*/run-*.wandb"), key=lambda path: path.stat().st_mtime):
        for record in map(Record.FromString, _records(path.read_bytes())):
            kind = record.WhichOneof("record_type")
            if kind == "run":
                run = runs.setdefault(
                    record.run.run_id, {"group": record.run.run_group or None, "config": {}, "history": []}
                )
            if kind in ("config", "summary", "history"):
                items = record.history.item if kind == "history" else getattr(record, kind).update
                values = {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}
                run["config"] |= {key: str(value) for key, value in values.items() if kind == "config"}
                run["history"] += [[values["_step"], values["rmsve_mean"]]] if kind == "history" else []
                run |= {"auc": values["auc"]} if kind == "summary" and "auc" in values else {}
    return list(runs.values())


def _records(data):
    """LevelDB's log format, after a header of 7 bytes."""
    at, parts = 7, b""
    while at + 7 <= len(data):
        if (left := -at % 32768) in range(1, 7):
            at += left
            continue
        length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        parts, at = parts + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield parts
            parts = b""


@pytest.mark.slow
@pytest.mark.parametrize("tracker", ["mlflow", "wandb"])
def test_a_resumed_run_is_one_tracked_run_and_a_fused_sweep_is_few(offline, tracker):
    hidden = "+hydra.job.env_set.TOKEN=secret 'label=${oc.env:NAME}'"
    assert not offline(f"{TINY['gtd']} tracker={tracker} {hidden} hydra.run.dir=run", NAME="secret too").stderr
    # As after a kill: the rows past the last checkpoint are made again.
    next(Path("run/checkpoints").glob("*200*")).unlink()
    offline("resume run steps=300")
    offline(f"-m {TINY['gtd']} tracker={tracker} alpha=2^-12..2^0 eta=2^-4..2^4 hydra.sweep.dir=sweep")
    lone, fused = from_wandb() if tracker == "wandb" else json.loads(offline("-c", READ_MLFLOW).stdout)
    assert lone["history"] == [
        list(row)
        for row in zip(column("run/metrics.csv", "step"), column("run/metrics.csv", "rmsve_mean"), strict=True)
    ]
    assert (lone["auc"], lone["config"]["agent.lmbda"], lone["group"]) == (summary_of("run")["auc"], "0.5", None)
    assert not [path for path in Path("run").glob("wandb/*/*.wandb") if b"secret" in path.read_bytes()]
    assert "secret" not in str(lone) and fused["group"].endswith("sweep") and len(fused["history"]) == 7
    assert fused["auc"] == min(float(row["auc"]) for row in rows_of("sweep/results.csv"))


@pytest.mark.slow
def test_a_tracker_that_is_down_only_warns_and_can_catch_up(offline, rlrun_cli):
    warnings = offline(
        f"{TINY['gtd']} tracker=mlflow hydra.run.dir=run", MLFLOW_TRACKING_URI="http://127.0.0.1:9"
    ).stderr
    assert "training goes on" in warnings and "Traceback" not in warnings
    rlrun_cli(f"{TINY['gtd']} hydra.run.dir=alone")
    assert_same_run("run", "alone")
    assert not offline("resume run").stderr
    (sent,) = json.loads(offline("-c", READ_MLFLOW).stdout)
    assert (sent["status"], len(sent["history"])) == ("FINISHED", 5)


LOSE_REPLIES = """
import json, os, mlflow
from pathlib import Path
from mlflow.store.tracking.file_store import FileStore
from rlrun.run.folder import RunFolder
from rlrun.trackers.sender import Sender

client, calls = mlflow.MlflowClient(), []
os.environ["MLFLOW_EXPERIMENT_ID"] = experiment = client.create_experiment("chosen")

def lose_replies(name, numbers):
    real = getattr(FileStore, name)
    def call(*arguments, **keywords):
        reply = real(*arguments, **keywords)
        calls.append(name)
        if calls.count(name) in numbers:
            raise ConnectionError
        return reply
    setattr(FileStore, name, call)

lose_replies("create_run", [1])
lose_replies("log_batch", [1, 3])
for attempt in range(4):
    try:
        Sender(RunFolder(Path("run"))).send(is_last=True)
    except ConnectionError:
        assert attempt < 3
(run,) = client.search_runs([experiment])
steps = [point.step for point in client.get_metric_history(run.info.run_id, "rmsve_mean")]
print(json.dumps([run.info.status, steps, len(calls)]))
"""


def test_mlflow_gets_one_run_and_each_step_once_in_few_calls_though_replies_are_lost(offline, rlrun_cli, tmp_path):
    rlrun_cli(f"{TINY['gtd']} eval.every=1 hydra.run.dir=run")
    RunFolder(Path("run")).change_config({"tracker": "mlflow"})
    store = {"MLFLOW_TRACKING_URI": (tmp_path / "store").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    status, steps, calls = json.loads(offline("-c", LOSE_REPLIES, **store).stdout)
    assert (status, sorted(steps)) == ("FINISHED", list(range(201))) and calls < 10


def test_a_resumed_search_sends_what_wandb_missed(offline):
    def beside_server(line, **variables):
        result = offline(ROOT / "tests/wandb_server.py", sys.executable, "-m", "rlrun", *shlex.split(line), **variables)
        (rows,) = json.loads(Path("wandb_server.json").read_text()).values()
        return result.stderr, [row["_step"] for row in rows]

    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=1 alpha=0.01,0.02 tracker=wandb hydra.sweep.dir=s"
    warnings, steps = beside_server(f"-m {TINY['gtd']} {search}", REFUSE_FROM="100", REFUSAL="403")
    assert warnings.count("lacks some of this run") == 1 and steps == [0, 50]
    assert beside_server("resume s") == ("", [0, 50, 100, 150, 200])


def test_a_tracker_that_is_down_leaves_no_variables_value_in_its_log(offline):
    line = "agent=td runs=1 steps=5 tracker=mlflow hydra.run.dir=run"
    warnings = offline(line, MLFLOW_TRACKING_URI="http://me:hunter2@127.0.0.1:9").stderr
    log = Path("run/tracker.log").read_text()
    assert "training goes on" in warnings and "MLFLOW_TRACKING_URI" in log and "hunter2" not in log + warnings
