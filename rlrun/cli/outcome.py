"""The last lines that a run prints."""

import sys
from typing import Any

from rlrun.core.caller import tell_caller
from rlrun.core.results import COMPLETE, CURVES, QUESTION_ARRAYS, question_rows
from rlrun.core.stats import metric_names
from rlrun.core.terminal import clock, pasteable, plus_minus, print_table
from rlrun.run.folder import RunFolder
from rlrun.run.signals import StopRequest


def announce(folder: RunFolder, summary: dict[str, Any], stop: StopRequest) -> int:
    """Gives the exit status."""
    status = summary["status"]
    metrics = summary["metrics"]
    where = pasteable(folder.path)
    tell_caller(folder=str(folder.path.absolute()))
    if status == "failed":
        tell_caller(error=summary["error"])
        print(f"error: {summary['error']}", file=sys.stderr)
        if folder.traceback.exists():
            print(f"Traceback: {pasteable(folder.traceback)}", file=sys.stderr)
    names = metric_names(metrics)
    if status in COMPLETE and (rows := question_rows(folder.curves(QUESTION_ARRAYS))):
        print_table(
            list(rows[0]), [[cell if isinstance(cell, str) else f"{cell:.4g}" for cell in row.values()] for row in rows]
        )
        names = [name for name in names if "relative_" in name] or names
    results = [f"{name} {plus_minus(metrics[f'{name}_mean'], metrics.get(f'{name}_stderr'))}" for name in names]
    if status in COMPLETE and summary.get("auc") is not None and (folder.path / CURVES).is_file():
        results.append(f"auc {plus_minus(summary['auc'], summary['auc_stderr'])}")
    unit = summary.get("unit", "steps").removesuffix("s")
    print(f"{status.capitalize()} at {unit} {summary['steps']:,} after {clock(summary['seconds'])}", end="")
    if summary.get("stopped_by") in ("target", "seconds"):
        print(f", by stop.{summary['stopped_by']}", end="")
    print(f": {', '.join(results)}" if results else ".")
    print(f"Folder: {where}")
    if status in COMPLETE:
        return 0
    if summary.get("resumable", True):
        print(f"Continue with: rlrun resume {where}")
    return 1 if status == "failed" else stop.exit_status
