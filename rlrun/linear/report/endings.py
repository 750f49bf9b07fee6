"""The figures that a run or a sweep ends with."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from rlrun.analysis.parts import ReportStyle
from rlrun.analysis.runs import Run
from rlrun.config.run import RunConfig
from rlrun.core import plotting
from rlrun.core.types import Array
from rlrun.linear.report import control, figures
from rlrun.linear.report.results import LearnerResults, Setting, gather_learners
from rlrun.linear.report.sensitivity import sensitivity, swept_parameters


def _save(figure: Figure, task: str, path: Path) -> None:
    plotting.set_title(figure, task)
    plotting.save_figure(figure, path)


def _draw_learned(learners: list[LearnerResults], task: str, folder: Path, suffix: str = "") -> None:
    drawn = {}
    if kept := [learner for learner in learners if all("weight_curves" in arrays for arrays in learner.files)]:
        drawn["weights"] = figures.weights(kept)
    if "predictions" in learners[0].kept:
        drawn["predictions"] = figures.predictions(learners)
    if learners[0].best.sign < 0:
        drawn["returns"] = control.return_curves(learners, 1).figure
    if mapped := control.with_values(learners):
        drawn["values"] = control.value_maps(mapped)[0]
    for name, figure in drawn.items():
        _save(figure, task, folder / f"{name}{suffix}.png")


@plotting.styled()
def draw_run(folder: Path, config: RunConfig, parameters: dict[str, float], arrays: dict[str, Array]) -> None:
    setting = Setting(parameters, {config.seed: (arrays, 0)})
    rule = getattr(config.agent, "rule", "")
    name = re.split("[:.]", rule if getattr(config.agent, "digest", None) else config.agent.kind)[-1]
    task = Path(getattr(config.env, "path", getattr(config.env, "id", config.env.kind))).name
    _draw_learned([LearnerResults(name, [setting], {}, [arrays], unit=config.unit)], task, folder)


@plotting.styled()
def draw_sweep(sweep: Path, runs: list[Run]) -> None:
    """Sensitivity to the step size, or else to the first parameter that was swept; and what the best learned."""
    tasks = {run.task for run in runs}
    for task in tasks:
        learners = gather_learners([run for run in runs if run.task == task], ReportStyle())
        suffix = "_" + re.sub(r"\W+", "_", task) if len(tasks) > 1 else ""
        if swept := swept_parameters(learners):
            _save(sensitivity(learners, swept[0]), task, sweep / f"sensitivity{suffix}.png")
        if learners:
            _draw_learned(learners, task, sweep, suffix)
