"""Making a run's summary, metrics and best checkpoint again from what is left of them."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from rlrun.config.run import RunConfig
from rlrun.core.errors import InputError, warn
from rlrun.core.files import read_text
from rlrun.core.results import SCORES, statuses
from rlrun.core.stats import metric_names
from rlrun.registry import family_of
from rlrun.run.checkpoints import read_checkpoint, write_checkpoint
from rlrun.run.evaluations import Evaluations
from rlrun.run.folder import DamagedSummaryError, RunFolder
from rlrun.run.logs import MetricsFile, read_metrics
from rlrun.run.record import Record
from rlrun.run.stopping import limit_reached, limits_of


def _finished_summary(folder: RunFolder, config: RunConfig) -> dict[str, Any]:
    """Empty unless the run's other files show that it had ended."""
    rows = read_metrics(folder.metrics)
    curves = folder.curves(["edges", "best", "diverged", "endless", *SCORES])
    if not (rows or curves):
        return {}
    own_metric = metric_names(read_text(folder.metrics).partition("\n")[0].split(","))[0]
    evaluations = Evaluations(rows, config.eval.metric or own_metric, family_of(config).maximizes(config))
    step = int(curves["edges"][-1] if curves else rows[-1]["step"])
    limit = limit_reached(config, evaluations, step, evaluations.latest_clocks().get("train_seconds", 0))
    if limit is None or folder.checkpoints.at(step):
        return {}
    summary = {"status": "finished", "steps": step, "stopped_by": limit, "limits": limits_of(config)}
    summary |= {"seconds": 0.0, **evaluations.latest_clocks(), **evaluations.summary(), **evaluations.scores()}
    if curves and not folder.settings():
        summary |= {name: float(curves[name][curves["best"]]) for name in SCORES}
        summary |= {"status": str(statuses(curves)[0])} if curves["diverged"].all() else {}
    return summary | Record(folder.path).summary


def repair_summary(folder: RunFolder) -> None:
    """With the last step's checkpoint, resuming writes a fuller one. Without, it would train over the results."""
    try:
        if folder.summary():
            return
    except DamagedSummaryError:
        warn(f"{folder.summary_file} is damaged, and is made again.")
        folder.summary_file.replace(folder.summary_file.with_suffix(".damaged"))
    with suppress(InputError):
        if summary := _finished_summary(folder, folder.config()):
            folder.write_summary(summary)


def repair_best(folder: RunFolder, evaluations: Evaluations) -> list[str]:
    """From another checkpoint of the same step. If there is none, it warns, and gives a note for the summary."""
    row = evaluations.best_row()
    best = folder.checkpoints.best
    if row is None:
        return []
    with suppress(InputError):
        read_checkpoint(best)
        return []
    step = int(row["step"])
    if best.exists():
        best.replace(best.with_suffix(".damaged"))
    if twin := folder.checkpoints.at(step):
        write_checkpoint(best, replace(twin, is_best=True))
        warn(f"{best} was lost or damaged, and is made again from the checkpoint of step {step:,}.")
        return []
    note = f"{best.name}, from step {step:,}, is lost, and no other checkpoint has that step."
    warn(f"{note} `rlrun rerun` can make it again.")
    return [note]


def repair_finished(folder: RunFolder) -> None:
    """All that can be done for a run without training it."""
    summary = folder.summary()
    if folder.settings() or "metric" not in summary:
        return
    last = folder.checkpoints.at(summary["steps"])
    rows = last.rows if last else read_metrics(folder.metrics)
    if last and not _has_rows(folder, len(rows)):
        MetricsFile(folder.metrics, summary["metric"], rows)
        warn(f"{folder.metrics} was lost or damaged, and is made again from the last checkpoint.")
    evaluations = Evaluations(rows, summary["metric"], summary["maximize"], last.comparable_from if last else 0)
    notes = repair_best(folder, evaluations)
    if not last:
        notes.append(f"The checkpoint of the last step, {summary['steps']:,}, is lost or damaged.")
        warn(notes[-1])
    if not set(notes) <= set(summary.get("notes", [])):
        folder.amend_summary({"notes": list(dict.fromkeys([*summary.get("notes", []), *notes]))})


def _has_rows(folder: RunFolder, count: int) -> bool:
    with suppress(InputError):
        return folder.metrics.is_file() and len(read_metrics(folder.metrics)) >= count
    return False
