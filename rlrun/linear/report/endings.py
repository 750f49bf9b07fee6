"""The figures that a run or a sweep ends with."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from rlrun.analysis.parts import ReportStyle
from rlrun.analysis.runs import Run
from rlrun.config.run import RunConfig
from rlrun.core import plotting
from rlrun.core.types import Array
from rlrun.linear.report import figures
from rlrun.linear.report.results import LearnerResults, Setting, gather_learners
from rlrun.linear.report.sensitivity import sensitivity, swept_parameters


def _save(figure: Figure, task: str, path: Path) -> None:
    plotting.set_title(figure, task)
    plotting.save_figure(figure, path)


@plotting.styled()
def draw_run(folder: Path, config: RunConfig, parameters: dict[str, float], arrays: dict[str, Array]) -> None:
    setting = Setting(parameters, {config.seed: (arrays, 0)})
    name = re.split("[:.]", getattr(config.agent, "rule", config.agent.kind))[-1]
    learners = [LearnerResults(name, [setting], {}, [arrays], unit=config.unit)]
    task = Path(getattr(config.env, "path", config.env.kind)).name
    if "weight_curves" in arrays:
        _save(figures.weights(learners), task, folder / "weights.png")
    if "predictions" in arrays:
        _save(figures.predictions(learners), task, folder / "predictions.png")


@plotting.styled()
def draw_sweep(sweep: Path, runs: list[Run]) -> None:
    """Sensitivity to the step size, or else to the first parameter that was swept; and a log's predictions."""
    tasks = {run.task for run in runs}
    for task in tasks:
        learners = gather_learners([run for run in runs if run.task == task], ReportStyle())
        suffix = "_" + re.sub(r"\W+", "_", task) if len(tasks) > 1 else ""
        if swept := swept_parameters(learners):
            _save(sensitivity(learners, swept[0]), task, sweep / f"sensitivity{suffix}.png")
        if learners and "predictions" in learners[0].kept:
            _save(figures.predictions(learners), task, sweep / f"predictions{suffix}.png")
