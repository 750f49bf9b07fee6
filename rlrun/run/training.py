"""A run from beginning to end: start or resume it, and record how it ended."""

import shutil
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.config.run import RunConfig
from rlrun.core.errors import SettingError, explain_in_place, warn
from rlrun.core.results import read_pruned
from rlrun.core.secrets import scrubbed
from rlrun.core.trainer import Trainer
from rlrun.families.episodic import EpisodicTrainer
from rlrun.migrations.runs import GOES_ON
from rlrun.migrations.states import upgraded_state
from rlrun.registry import open_trainer
from rlrun.run.changes import ON_RESUME, changes_to_evaluation, refuse_changes, refuse_resume
from rlrun.run.checkpoints import FORMAT, Checkpoint
from rlrun.run.claiming import new_folder, refuse_overwrite, sole_writer
from rlrun.run.curve import draw_curve
from rlrun.run.folder import RunFolder
from rlrun.run.loop import Loop, Report
from rlrun.run.origin import Origin
from rlrun.run.pauses import Pause
from rlrun.run.record import Record
from rlrun.run.repair import repair_finished, repair_summary
from rlrun.run.saved import starting_point
from rlrun.run.signals import StopRequest
from rlrun.run.stopping import limits_of, trains_further
from rlrun.run.tracking import catch_up, is_behind, require_tracker, tracked

_NO_UPDATE = "The run ended before its first update, so nothing was learned. It needs more steps."


@dataclass
class Training:
    stop: StopRequest
    report: Report
    began: float = field(default_factory=time.perf_counter)
    pause: Pause | None = None

    def start(
        self, config: RunConfig, path: Path, unique: bool, origin: Origin, notes: Sequence[str]
    ) -> tuple[RunFolder, dict[str, Any]]:
        """A new run, and its summary. Bad input is refused before any folder is made."""
        if not unique:
            refuse_overwrite(path)
        with open_trainer(config.with_files(origin.sources)) as trainer:
            _prepare(config, trainer, None)
            folder = RunFolder(new_folder(path, unique))
            with sole_writer(folder.path):
                refuse_overwrite(folder.path)
                folder.describe(config, origin)
                for note in [*notes, *(trainer.introduction() if isinstance(trainer, EpisodicTrainer) else [])]:
                    print(note, flush=True)
                return folder, self._train(folder.config(), trainer, folder, None, [])

    def resume(self, folder: RunFolder, changes: dict[str, Any]) -> dict[str, Any]:
        """Go on from the latest checkpoint, or from step 0 if there is none. The caller holds the lock."""
        repair_summary(folder)
        stored = folder.config()
        config = folder.config(changes)
        refuse_resume(folder, stored, config)
        if not trains_further(folder.summary(), config):
            return amend_finished(folder, changes)
        if "import_path" not in changes:
            config = folder.config_to_run(config)
        start = folder.checkpoints.to_resume()
        before = folder.config_at(start) if start else stored
        # The stored config may have been edited by hand.
        refuse_changes(before, config, ON_RESUME, "resume")
        # The env is probed again if its copies now live otherwise.
        is_new = start is None or _hosting(before) != _hosting(config)
        with open_trainer(config, folder.settings() or None, is_new) as trainer:
            if pruned := read_pruned(folder.path):
                trainer.prune(pruned)
            _prepare(config, trainer, start)
            folder.change_config(changes)
            return self._train(config, trainer, folder, start, changes_to_evaluation(before, config))

    def _train(
        self, config: RunConfig, trainer: Trainer, folder: RunFolder, start: Checkpoint | None, changed: list[str]
    ) -> dict[str, Any]:
        """`changed` is what makes the evaluation another than it was at `start`."""
        folder.tidy()
        record = Record(folder.path)
        notes = record.note_code(config, trainer.step)
        if start and start.format < FORMAT and start.step < config.steps:
            notes.append(f"An earlier rlrun trained this run to step {start.step:,}. It {GOES_ON}")
            print(notes[-1], flush=True)
        if record.env_changed_since(config, trainer.step):
            changed = [*changed, "the env's code"]
        if start and start.rows and changed:
            start.comparable_from = len(start.rows)
            folder.checkpoints.retire_best(start.step)
            notes.append(f"After step {start.step:,}, {' and '.join(changed)} changed, so the best was chosen anew.")
        facts = record.summary | ({"masked": trainer.is_masked} if isinstance(trainer, EpisodicTrainer) else {})
        loop = Loop(config, trainer, folder, start, self.began, facts, notes, self.pause)
        with tracked(config, folder.path):
            summary = self._run(config, trainer, folder, loop)
        with suppress(OSError):
            record.note_imports()
        return summary

    def _run(self, config: RunConfig, trainer: Trainer, folder: RunFolder, loop: Loop) -> dict[str, Any]:
        try:
            folder.write_summary(loop.summary("running"))
            loop.run(self.stop, self.report)
            finished = loop.stopped_by is not None
            summary = loop.summary("finished" if finished else "paused" if loop.is_paused else "interrupted")
            if finished:
                summary |= {"stopped_by": loop.stopped_by} | loop.evaluations.scores() | trainer.conclude(folder.path)
            if finished and isinstance(trainer, EpisodicTrainer) and not trainer.has_learned:
                warn(_NO_UPDATE)
                summary["notes"] = [*summary.get("notes", []), _NO_UPDATE]
            draw_curve(folder, loop.rows, loop.metric, config)
            folder.write_summary(summary)
            if finished and folder.settings():
                # A fused job's results are all in curves.npz; its learners are large and quick to redo.
                shutil.rmtree(folder.checkpoints.folder)
        except (Exception, SystemExit) as error:
            # Nothing is saved here: the trainer may be half-way through a step, or full of NaN.
            summary = loop.summary("failed")
            summary["error"] = f"At step {trainer.step:,}: {scrubbed(explain_in_place(error))}"
            if isinstance(error, SettingError):
                summary["resumable"] = False
            with suppress(OSError):
                folder.write_summary(summary)
            with suppress(OSError):
                folder.write_traceback(traceback.format_exc())
        finally:
            with suppress(OSError):
                loop.close()
        return summary


def amend_finished(folder: RunFolder, changes: dict[str, Any]) -> dict[str, Any]:
    """Make changes that do not extend a finished run. Its results stay as they are."""
    after = folder.config(changes)
    require_tracker(after)
    if changes:
        folder.change_config(changes)
        folder.amend_summary({"limits": limits_of(after)})
    repair_finished(folder)
    if changes or is_behind(folder.path):
        catch_up(folder)
    return folder.summary()


def _hosting(config: RunConfig) -> list[Any]:
    return [config.eval_mode == "off", *(getattr(env, "isolate", None) for env in (config.env, config.eval_env))]


def _prepare(config: RunConfig, trainer: Trainer, start: Checkpoint | None) -> None:
    require_tracker(config)
    if config.eval_mode == "interleaved":
        trainer.evaluate_steps(0)
    if start:
        trainer.step = start.step
        unextended = config.model_copy(update={"steps": start.config["steps"]})
        trainer.restore(upgraded_state(unextended, start.trainer))
    elif config.init_from:
        trainer.adopt(starting_point(config))
