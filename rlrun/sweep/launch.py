"""Getting a sweep's unfinished jobs run: on this machine's cores, or through one of Hydra's launchers."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rlrun.config.run import RunConfig
from rlrun.config.tree import updated
from rlrun.core.errors import RunError, explain
from rlrun.core.machine import cores
from rlrun.registry import parse_run
from rlrun.run.claiming import has_writer
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import has_ended
from rlrun.run.tracking import catch_up, is_behind
from rlrun.sweep.monitor import Monitor
from rlrun.sweep.plan import Job, Plan, folder_of
from rlrun.sweep.plugins import HydraLauncher
from rlrun.sweep.supervisor import STOP, LocalLauncher, Supervisor, record_failure
from rlrun.sweep.worker import DONE, LOG, PROGRESS, tell_progress

Launcher = LocalLauncher | HydraLauncher


def is_complete(sweep: Path, job: Job, plan: Plan) -> bool:
    return has_ended(folder_of(sweep, job).summary(), plan.changes)


def prepare(sweep: Path, job: Job, plan: Plan) -> RunConfig:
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


def _is_made_ready(sweep: Path, job: Job, plan: Plan, monitor: Monitor, stop: StopRequest) -> bool:
    """A job of an earlier attempt may still be running. Its folder is its own until it ends."""
    if was_running := has_writer(sweep / job.name):
        print(f"Waiting for {job.name}, which is still running.", flush=True)
        _wait_for_writer(sweep / job.name, stop)
    if stop.signal or (was_running and is_complete(sweep, job, plan)):
        return False
    monitor.watch(job, prepare(sweep, job, plan).steps)
    return True


def run_jobs(sweep: Path, plan: Plan, jobs: Iterable[Job], launcher: Launcher, stop: StopRequest) -> None:
    waiting, points, done = [], 0, 0
    for job in jobs:
        points += job.size
        if is_complete(sweep, job, plan):
            done += job.size
            folder = folder_of(sweep.absolute(), job)
            if not stop.signal and is_behind(folder.path):
                with (folder.path / LOG).open("a", encoding="utf-8") as log:
                    catch_up(folder, log)
        else:
            waiting.append(job)
    if not waiting or stop.signal:
        return
    (sweep / STOP).unlink(missing_ok=True)
    monitor = Monitor(sweep, stop, points, done)
    with monitor.showing():
        if isinstance(launcher, LocalLauncher):
            _run_here(launcher, sweep, plan, waiting, monitor, stop)
        else:
            _run_through(launcher, sweep, plan, waiting, monitor, stop)


def _run_here(
    launcher: LocalLauncher, sweep: Path, plan: Plan, jobs: list[Job], monitor: Monitor, stop: StopRequest
) -> None:
    unlike = jobs if "threads" in plan.keys else jobs[:1]
    asked = [plan.changes.get("threads", plan.config(sweep, job)[0].threads) for job in unlike]
    at_once = min(len(jobs), max(1, cores() // max(1 if threads == "auto" else threads for threads in asked)))

    waiting = iter(sorted(jobs, key=lambda job: has_writer(sweep / job.name)))

    def take_turns(supervisor: Supervisor) -> None:
        while not stop.signal and (job := next(waiting, None)):
            if _is_made_ready(sweep, job, plan, monitor, stop):
                supervisor.run(job.name)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(take_turns, launcher.supervisors(at_once)))


def _progress(folder: Path) -> str | None:
    """None if the job has not begun."""
    with suppress(OSError):
        return (folder / PROGRESS).read_text()
    return None


def _launch(launcher: HydraLauncher, sweep: Path, jobs: list[Job], sample: RunConfig, stop: StopRequest) -> str:
    """Gives the launcher's error, if it had one."""
    try:
        launcher.launch(sweep, [job.name for job in jobs], sample)
    except (KeyboardInterrupt, SystemExit) as error:
        # Ray installs its own handler for SIGTERM, and joblib passes on its workers' Ctrl-C.
        stop.signal = stop.signal or (2 if isinstance(error, KeyboardInterrupt) else 15)
    except Exception as error:
        return explain(error)
    return ""


def _run_through(
    launcher: HydraLauncher, sweep: Path, plan: Plan, jobs: list[Job], monitor: Monitor, stop: StopRequest
) -> None:
    """A launcher that breaks takes innocent jobs with it, so those that it lost go to the back for one more try."""
    waiting = [job for job in jobs if _is_made_ready(sweep, job, plan, monitor, stop)]
    sample, most, tried = plan.config(sweep, jobs[0])[0], launcher.most_at_once or len(jobs), set[str]()
    while waiting and not stop.signal:
        batch, waiting = waiting[:most], waiting[most:]
        error = _launch(launcher, sweep, batch, sample, stop)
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
            if error and (progress[job.name] is None or job.name not in tried):
                tried |= {job.name} if progress[job.name] is not None else set()
                (folder.path / PROGRESS).unlink(missing_ok=True)
                waiting.append(job)
            else:
                record_failure(
                    folder, f"The launcher lost this job: it was cancelled, killed or out of time. {error}".strip()
                )
                tell_progress(folder.path, DONE)
