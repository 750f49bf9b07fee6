"""`rlrun activity`."""

import re
from pathlib import Path

from rlrun.analysis.parts import Picture, Table
from rlrun.cli.arguments import path_and_overrides
from rlrun.cli.evaluate import config_to_evaluate, evaluate
from rlrun.compose.overrides import Edit, as_edits
from rlrun.compose.template import typed_values
from rlrun.config.envs import GymEnv
from rlrun.config.schema import parse
from rlrun.core import plotting
from rlrun.core.errors import InputError
from rlrun.core.files import write_csv
from rlrun.core.terminal import pasteable, print_table
from rlrun.core.trainer import Recording
from rlrun.core.types import Metrics
from rlrun.lab.study import Options, study
from rlrun.migrations.states import upgraded_state
from rlrun.registry import running
from rlrun.run.projects import offering_recorded_code
from rlrun.run.recordings import trace_of, write_trace
from rlrun.run.saved import open_checkpoint
from rlrun.solo.policy import SoloPolicy

_EPISODES = Edit("eval.episodes", 64, "eval.episodes=64")


def _write(part: Picture | Table, out: Path) -> None:
    name = re.sub(r"[^\w-]", "-", part.name)
    out.mkdir(parents=True, exist_ok=True)
    assert part.rows
    write_csv(out / f"{name}.csv", part.rows, list(part.rows[0]))
    if isinstance(part, Picture):
        plotting.save_figure(part.figure, out / f"{name}.png")
        plotting.save_figure(part.figure, out / f"{name}.pdf")
        return
    cells = [[value if isinstance(value, str) else f"{value:.3f}" for value in row.values()] for row in part.rows]
    print_table(part.columns, cells)


def run(arguments: list[str]) -> int:
    path, assignments = path_and_overrides("activity", arguments)
    edits = as_edits(assignments, "activity")
    own = [edit for edit in edits if edit.key in Options.model_fields]
    if not any(edit.key == "by" for edit in own):
        raise InputError("Say which key of the env's info has a trial's condition, as in by=condition.")
    options = parse(Options, typed_values(own, path))
    checkpoint, folder = open_checkpoint(path, options.checkpoint)
    trained = folder.config_at(checkpoint)
    if not trained.agent.cell_units:
        raise InputError(
            "rlrun activity needs one agent with a cell, such as agent=rnn_sac or agent=ppo agent.cell=gru."
        )
    config = config_to_evaluate(trained, folder, [_EPISODES, *(edit for edit in edits if edit not in own)], False)
    assert isinstance(config.env, GymEnv)
    env = config.env.model_copy(update={"record": list(dict.fromkeys([*config.env.record, *options.keys]))})
    out = Path(options.out or (path.parent if path.is_file() else path) / "activity")

    def play(lesion: list[int]) -> Metrics:
        evaluation = config.eval.model_copy(update={"lesion": lesion})
        return evaluate(config.model_copy(update={"eval": evaluation}), trained, checkpoint, None)

    recording = Recording(keep_steps=True)
    with offering_recorded_code([folder.path]), running(config), plotting.styled():
        evaluate(config.model_copy(update={"env": env}), trained, checkpoint, recording)
        policy = SoloPolicy(config, upgraded_state(trained, checkpoint.trainer))
        trials, parts = study(config, policy, trace_of(recording), options, play)
        left_out = f" {trials.dropped} trials lack the event or a condition, and are left out." * bool(trials.dropped)
        print(
            f"{len(trials.condition_r):,} trials in {len(trials.value_k)} conditions, "
            f"from time {trials.time_t[0]} to {trials.time_t[-1]}.{left_out}"
        )
        for part in parts:
            _write(part, out)
    write_trace(out / "trace.npz", recording)
    print(f"Figures: {pasteable(out)}")
    return 0
