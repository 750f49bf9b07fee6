"""Getting a sweep's unfinished jobs run: on this machine's cores, or through one of Hydra's launchers."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.config.tree import updated
from rlrun.core.errors import RunError, explain
from rlrun.core.machine import cores
from rlrun.registry import parse_run
from rlrun.run.claiming import has_writer
from rlrun.run.pauses import Pause, order_pause, scores_at_pauses
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import has_ended
from rlrun.run.tracking import catch_up, is_behind
from rlrun.sweep.fork_server import DONE, LOG, PROGRESS, tell_progress
from rlrun.sweep.monitor import Monitor
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.plugins import HydraLauncher
from rlrun.sweep.supervisor import STOP, LocalLauncher, record_failure

Launcher = LocalLauncher | HydraLauncher


def is_complete(sweep: Path, job: Job, plan: Plan) -> bool:
    return has_ended(folder_of(sweep, job).summary(), plan.changes)


def _has_reached(sweep: Path, job: Job, plan: Plan, share: float | None) -> bool:
    return is_complete(sweep, job, plan) or (share is not None and share in scores_at_pauses(sweep / job.name))


def _prepare(sweep: Path, job: Job, plan: Plan) -> RunConfig:
    """Make the job's folder an ordinary run that is waiting to be resumed."""
    folder = folder_of(sweep, job)
    (folder.path / PROGRESS).unlink(missing_ok=True)
    folder.traceback.unlink(missing_ok=True)
    if folder.exists():
        folder.change_config(plan.changes | job.quiet)
        return folder.config()
    # As in a lone run, a later `steps=` extends the run but does not stretch its schedules.
    config, origin = plan.config(sweep, job)
    config = parse_run(updated(config.plain(), plan.changes | job.quiet))
    folder.path.mkdir(parents=True, exist_ok=True)
    if job.settings:
        folder.write_settings(job.settings)
        # The job has many values of these, and its config only the first.
        origin.overrides = [line for line in origin.overrides if line.partition("=")[0].lstrip("+") not in job.settings]
    folder.describe(config, origin)
    return config


def _wait_for_writer(folder: Path, stop: StopRequest) -> None:
    while has_writer(folder) and not stop.signal:
        time.sleep(0.2)


def run_jobs(
    sweep: Path, plan: Plan, jobs: Iterable[Job], launcher: Launcher, stop: StopRequest, share: float | None = None
) -> None:
    """To their ends, or to this `share` of the budgets that they began with."""
    waiting = []
    done = 0
    for job in jobs:
        if not _has_reached(sweep, job, plan, share):
            waiting.append(job)
            continue
        done += job.size
        if not stop.signal and is_behind(sweep / job.name):
            with (sweep / job.name / LOG).open("a", encoding="utf-8") as log:
                catch_up(folder_of(sweep, job), log)
    if not waiting or stop.signal:
        return
    (sweep / STOP).unlink(missing_ok=True)
    monitor = Monitor(sweep, stop, done + sum(job.size for job in waiting), done)

    def is_made_ready(job: Job) -> bool:
        """A job of an earlier attempt may still be running. Its folder is its own until it ends."""
        was_running = not stop.signal and has_writer(sweep / job.name)
        if was_running:
            print(f"Waiting for {job.name}, which is still running.", flush=True)
            _wait_for_writer(sweep / job.name, stop)
        if stop.signal or (was_running and _has_reached(sweep, job, plan, share)):
            return False
        config = _prepare(sweep, job, plan)
        pause = Pause.at(share, plan.config(sweep, job)[0]) if share else None
        order_pause(sweep / job.name, pause)
        monitor.watch(job, pause.steps if pause else config.steps)
        return True

    with monitor.showing():
        if isinstance(launcher, HydraLauncher):
            _run_through(launcher, sweep, plan, list(filter(is_made_ready, waiting)), stop)
        else:
            waiting.sort(key=lambda job: has_writer(sweep / job.name))
            launcher.run(waiting, _jobs_at_once(sweep, plan, waiting), is_made_ready)


def _jobs_at_once(sweep: Path, plan: Plan, jobs: list[Job]) -> int:
    unlike = jobs if "threads" in plan.keys else jobs[:1]
    asked = [plan.changes.get("threads", plan.config(sweep, job)[0].threads) for job in unlike]
    most_threads = max(1 if threads == "auto" else int(threads) for threads in asked)
    return min(len(jobs), max(1, cores() // most_threads))


def _progress(folder: Path) -> str | None:
    """None if the job has not begun."""
    with suppress(OSError):
        return (folder / PROGRESS).read_text()
    return None


def _run_through(launcher: HydraLauncher, sweep: Path, plan: Plan, waiting: list[Job], stop: StopRequest) -> None:
    """A launcher that breaks takes innocent jobs with it, so those that it lost go to the back for one more try."""
    most = launcher.most_at_once or len(waiting)
    retried = set()
    while waiting and not stop.signal:
        batch = waiting[:most]
        waiting = waiting[most:]
        error = ""
        try:
            launcher.launch(sweep, [job.name for job in batch], plan.config(sweep, batch[0])[0])
        except (KeyboardInterrupt, SystemExit) as ending:
            # Ray installs its own handler for SIGTERM, and joblib passes on its workers' Ctrl-C.
            stop.signal = stop.signal or (2 if isinstance(ending, KeyboardInterrupt) else 15)
        except Exception as failure:
            error = explain(failure)
        for job in batch:
            _wait_for_writer(sweep / job.name, stop)
        if stop.signal:
            break
        progress = {job.name: _progress(sweep / job.name) for job in batch}
        if error and set(progress.values()) == {None}:
            raise RunError(f"The launcher failed. {error}")
        lost = [job for job in batch if progress[job.name] != DONE and not is_complete(sweep, job, plan)]
        for job in sorted(lost, key=lambda job: progress[job.name] is not None):
            folder = folder_of(sweep, job)
            if error and (progress[job.name] is None or job.name not in retried):
                if progress[job.name] is not None:
                    retried.add(job.name)
                (folder.path / PROGRESS).unlink(missing_ok=True)
                waiting.append(job)
            else:
                cause = f"The launcher lost this job: it was cancelled, killed or out of time. {error}"
                record_failure(folder, cause.strip())
                tell_progress(folder.path, DONE)
