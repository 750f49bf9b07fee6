"""`rlrun resume`."""

from rlrun.cli.arguments import path_and_overrides
from rlrun.cli.outcome import announce
from rlrun.compose.overrides import as_edits
from rlrun.compose.template import resumed_values
from rlrun.core.errors import InputError
from rlrun.core.results import CONFIG, SWEEP_PLAN
from rlrun.core.terminal import Progress
from rlrun.run.claiming import sole_writer
from rlrun.run.folder import RunFolder
from rlrun.run.projects import offering_recorded_code
from rlrun.run.repair import repair_summary
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import trains_further
from rlrun.run.training import Training


def run(arguments: list[str]) -> int:
    path, assignments = path_and_overrides("resume", arguments)
    if (path / SWEEP_PLAN).is_file():
        from rlrun.sweep.entry import resume_sweep

        return resume_sweep(path, assignments)
    folder = RunFolder(path)
    edits = as_edits(assignments, "resume")
    if not folder.exists():
        raise InputError(f"{path} is not the folder of a run or a sweep: it has no {CONFIG} or {SWEEP_PLAN}.")
    with sole_writer(path), StopRequest() as stop, offering_recorded_code([path]):
        changes = resumed_values(folder.stored_config(), edits, path)
        config = folder.config(changes)
        repair_summary(folder)
        is_finished = not trains_further(folder.summary(), config)
        with Progress(config.steps, config.unit) as progress:
            summary = Training(stop, progress.update).resume(folder, changes)
    if is_finished:
        limit = summary.get("stopped_by", "steps")
        print(f"Nothing is left to train; {config.unit if limit == 'steps' else f'stop.{limit}'}= extends the run.")
    return announce(folder, summary, stop)
