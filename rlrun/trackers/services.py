"""Each tracker's own calls. Where it sends to is set by that tracker's environment variables."""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rlrun.core.types import Metrics

_PROJECT = "rlrun"


class Description(NamedTuple):
    folder: Path
    name: str
    group: str | None
    config: dict[str, Any]
    """Flat."""


class Service(Protocol):
    id: str

    def __init__(self, run: Description, earlier_id: str | None) -> None: ...

    def log(self, step: int, metrics: Metrics) -> None: ...

    def finish(self, status: str, summary: dict[str, Any]) -> None: ...


class Wandb:
    def __init__(self, run: Description, earlier_id: str | None) -> None:
        import wandb

        self._run = wandb.init(
            id=earlier_id,
            resume="allow",
            project=os.environ.get("WANDB_PROJECT", _PROJECT),
            dir=os.environ.get("WANDB_DIR", str(run.folder)),
            name=run.name,
            group=run.group,
            # What it would gather by itself describes this process, not the run's.
            settings=wandb.Settings(
                init_timeout=30, console="off", disable_git=True, x_disable_stats=True, x_disable_meta=True
            ),
        )
        self._run.config.update(run.config, allow_val_change=True)
        self.id = str(self._run.id)

    def log(self, step: int, metrics: Metrics) -> None:
        self._run.log(metrics, step=step, commit=True)

    def finish(self, status: str, summary: dict[str, Any]) -> None:
        self._run.summary.update(summary)
        self._run.finish(exit_code=int(status not in ("finished", "diverged")))


class Mlflow:
    def __init__(self, run: Description, earlier_id: str | None) -> None:
        # By default it tries a server that is down for minutes, and its newest versions refuse a local folder.
        for name, value in (
            ("HTTP_REQUEST_MAX_RETRIES", "1"),
            ("HTTP_REQUEST_TIMEOUT", "10"),
            ("ALLOW_FILE_STORE", "true"),
        ):
            os.environ.setdefault(f"MLFLOW_{name}", value)
        import mlflow

        self._client = client = mlflow.MlflowClient()
        if earlier_id:
            self.id = earlier_id
            client.update_run(self.id, "RUNNING")
        else:
            experiment = mlflow.set_experiment(os.environ.get("MLFLOW_EXPERIMENT_NAME", _PROJECT))
            tags = {"folder": str(run.folder)} | ({"group": run.group} if run.group else {})
            self.id = client.create_run(experiment.experiment_id, tags=tags, run_name=run.name).info.run_id
        known = client.get_run(self.id).data.params
        for key, value in ((_key(key), _text(value)) for key, value in run.config.items()):
            # A parameter cannot change, so what a resume changed becomes a tag.
            if known.get(key) != value:
                (client.set_tag if key in known else client.log_param)(self.id, key, value)

    def log(self, step: int, metrics: Metrics) -> None:
        from mlflow.entities import Metric

        now = round(1000 * time.time())
        self._client.log_batch(self.id, [Metric(_key(name), value, now, step) for name, value in metrics.items()])

    def finish(self, status: str, summary: dict[str, Any]) -> None:
        scores = {
            key: value for key, value in summary.items() if key.startswith(("auc", "final")) and value is not None
        }
        self.log(summary.get("steps", 0), scores)
        for key, value in summary.items():
            self._client.set_tag(self.id, _key(f"summary.{key}"), _text(value))
        ending = {"finished": "FINISHED", "diverged": "FINISHED", "failed": "FAILED"}.get(status, "KILLED")
        self._client.set_terminated(self.id, ending)


def _key(name: str) -> str:
    return "".join(mark if mark.isalnum() or mark in "_-. " else "_" for mark in name)[:250]


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:5000]


SERVICES: dict[str, type[Service]] = {"wandb": Wandb, "mlflow": Mlflow}
