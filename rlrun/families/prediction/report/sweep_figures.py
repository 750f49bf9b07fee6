"""The figure that a prediction sweep ends with."""

import re
from pathlib import Path

from rlrun.analysis.runs import Run
from rlrun.core import plotting
from rlrun.families.prediction.report.figures import sensitivity
from rlrun.families.prediction.report.results import gather_learners
from rlrun.families.prediction.report.section import with_step_sizes


def draw_sensitivity(sweep: Path, runs: list[Run]) -> None:
    tasks = {run.task for run in runs}
    for task in tasks:
        learners = with_step_sizes(gather_learners([run for run in runs if run.task == task]))
        if len({setting.parameters["alpha"] for learner in learners for setting in learner.settings}) > 1:
            suffix = "_" + re.sub(r"\W+", "_", task) if len(tasks) > 1 else ""
            with plotting.styled():
                plotting.save_figure(sensitivity(learners), sweep / f"sensitivity{suffix}.png")
