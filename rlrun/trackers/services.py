"""Each tracker's own calls. Where it sends to is set by that tracker's environment variables.

A call that fails may still have arrived, and one that returns may only be queued. So on connecting, each service asks
its tracker what it holds, and leaves that out of what it is given.
"""

import json
import os
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from rlrun.core.errors import InputError, RunError
from rlrun.core.results import COMPLETE, SCORES
from rlrun.core.types import Metrics

History = dict[int, Metrics]
"""By step, rising."""
DEFAULT_VARIABLES = {
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # MLflow's own retries last for minutes, and one of them could create a run twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_ALLOW_FILE_STORE": "true",
}
_PROJECT, _KEY_TAG = "rlrun", "rlrun_key"


class Description(NamedTuple):
    folder: Path
    name: str
    sweep: Path | None
    config: dict[str, Any]
    """Flat."""
    key: str
    """Stored before anything is sent, so that the tracked run is found again even if its id never came back."""
    earlier_id: str | None
    finished_at: int
    """The last step of the history when the tracked run was last closed."""

    @property
    def group(self) -> str | None:
        return "/".join(self.sweep.parts[-2:]) if self.sweep else None


class Wandb:
    def __init__(self, run: Description) -> None:
        import wandb

        asked_id = None if run.sweep else os.environ.get("WANDB_RUN_ID")
        self.id = run.earlier_id or asked_id or run.key
        # It gathers nothing by itself: a command line, a diff or code may hold secrets.
        settings = wandb.Settings(
            init_timeout=30,
            console="off",
            save_code=False,
            disable_code=True,
            disable_git=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
        )
        self._run = wandb.init(
            id=self.id,
            resume="allow",
            project=os.environ.get("WANDB_PROJECT", _PROJECT),
            dir=os.environ.get("WANDB_DIR", str(run.folder)),
            name=run.name,
            group=run.group,
            settings=settings,
        )
        self._run.config.update(run.config, allow_val_change=True)
        self._next_step = run.finished_at + 1 if self._run.offline else self._run.step

    def log(self, history: History) -> None:
        for step, metrics in history.items():
            if step >= self._next_step:
                self._run.log(metrics, step=step, commit=True)
                self._next_step = step + 1

    def finish(self, status: str, summary: dict[str, Any]) -> None:
        self._run.summary.update(summary)
        log = Path(self._run.settings.log_internal)
        self._run.finish(exit_code=int(status not in (*COMPLETE, "paused")))
        # When its server refuses an upload, W&B drops the rest, and says so only in its own log.
        if log.is_file() and b"filestream: fatal error" in log.read_bytes():
            raise RunError("W&B's server refused some of the history.")


class Mlflow:
    def __init__(self, run: Description) -> None:
        import mlflow

        # Jobs that start together would each create the store's tables, or the experiment.
        with filelock.FileLock((run.sweep or run.folder) / ".mlflow.lock"):
            self._client = mlflow.MlflowClient()
            tracked = self._earlier_run(run.earlier_id) or self._run_with_key(run)
        self.id: str = tracked.info.run_id
        self._client.update_run(self.id, "RUNNING", run.name)
        self._send_config(run.config, tracked.data)
        self._held: set[tuple[str, int]] = set()
        for name in tracked.data.metrics:
            self._held.update((name, point.step) for point in self._client.get_metric_history(self.id, name))

    def _earlier_run(self, run_id: str | None) -> Any:
        """None if it was deleted, or is in another store."""
        from mlflow.exceptions import MlflowException

        if not run_id:
            return None
        try:
            tracked = self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise
        return tracked if tracked.info.lifecycle_stage == "active" else None

    def _run_with_key(self, run: Description) -> Any:
        experiment = _mlflow_experiment()
        if found := self._client.search_runs([experiment], f"tags.{_KEY_TAG} = '{run.key}'"):
            return found[0]
        tags = {_KEY_TAG: run.key, "folder": str(run.folder)}
        if run.group:
            tags["group"] = run.group
        return self._client.create_run(experiment, tags=tags, run_name=run.name)

    def _send_config(self, config: dict[str, Any], known: Any) -> None:
        """A parameter cannot change, so what a resume changed becomes a tag."""
        from mlflow.entities import Param, RunTag

        params, tags = [], []
        for key, text in _texts(config).items():
            if key not in known.params:
                params.append(Param(key, text))
            elif text != known.tags.get(key, known.params[key]):
                tags.append(RunTag(key, text))
        self._client.log_batch(self.id, params=params, tags=tags, synchronous=True)

    def log(self, history: History) -> None:
        from mlflow.entities import Metric

        now = round(1000 * time.time())
        points = []
        for step, metrics in history.items():
            for name, value in metrics.items():
                if (_key(name), step) not in self._held:
                    points.append(Metric(_key(name), value, now, step))
        # The client cuts this into batches of the size that a server takes.
        self._client.log_batch(self.id, points, synchronous=True)
        self._held.update((point.key, point.step) for point in points)

    def finish(self, status: str, summary: dict[str, Any]) -> None:
        from mlflow.entities import RunTag

        scores = {key: value for key, value in summary.items() if key in SCORES and value is not None}
        self.log({summary.get("steps", 0): scores})
        texts = _texts({f"summary.{key}": value for key, value in summary.items()})
        self._client.log_batch(self.id, tags=[RunTag(key, text) for key, text in texts.items()], synchronous=True)
        ending = (dict.fromkeys(COMPLETE, "FINISHED") | {"failed": "FAILED"}).get(status, "KILLED")
        self._client.set_terminated(self.id, ending)


def _mlflow_experiment() -> str:
    import mlflow

    name = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not (number := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return str(mlflow.set_experiment(name or _PROJECT).experiment_id)
    experiment = mlflow.set_experiment(experiment_id=number)
    if name and name != experiment.name:
        raise InputError("MLFLOW_EXPERIMENT_ID and MLFLOW_EXPERIMENT_NAME name two experiments. Unset one.")
    return number


@cache
def _key(name: str) -> str:
    return "".join(mark if mark.isalnum() or mark in "_-. " else "_" for mark in name)[:250]


def _texts(values: dict[str, Any]) -> dict[str, str]:
    """As MLflow takes parameters and tags."""
    return {_key(key): (value if isinstance(value, str) else json.dumps(value))[:5000] for key, value in values.items()}


Service = Wandb | Mlflow
SERVICES: dict[str, type[Service]] = {"wandb": Wandb, "mlflow": Mlflow}
