"""The figures that a prediction sweep ends with."""

import re
from pathlib import Path

from rlrun.analysis.parts import ReportStyle
from rlrun.analysis.runs import Run
from rlrun.core import plotting
from rlrun.linear.report import values
from rlrun.linear.report.results import gather_learners
from rlrun.linear.report.sensitivity import sensitivity, swept_parameters


def draw_sweep(sweep: Path, runs: list[Run]) -> None:
    """Sensitivity to the step size, or else to the first parameter that was swept; and a log's predictions."""
    tasks = {run.task for run in runs}
    for task in tasks:
        learners = gather_learners([run for run in runs if run.task == task], ReportStyle())
        suffix = "_" + re.sub(r"\W+", "_", task) if len(tasks) > 1 else ""
        with plotting.styled():
            figures = {"sensitivity": sensitivity(learners, swept[0])} if (swept := swept_parameters(learners)) else {}
            if learners and "predictions" in learners[0].files[0]:
                figures["predictions"] = values.predictions(learners)
            for name, figure in figures.items():
                plotting.set_title(figure, task)
                plotting.save_figure(figure, sweep / f"{name}{suffix}.png")
