"""The report on one prediction task."""

from typing import Any

from rlrun.analysis.parts import Picture, Section, Table
from rlrun.analysis.runs import Run
from rlrun.families.prediction.report import figures
from rlrun.families.prediction.report.results import LearnerResults, Setting, gather_learners


def with_step_sizes(learners: list[LearnerResults]) -> list[LearnerResults]:
    return [learner for learner in learners if "alpha" in learner.best.parameters]


def _row(learner: LearnerResults, setting: Setting) -> dict[str, Any]:
    row: dict[str, Any] = {
        "learner": learner.label,
        "status": "diverged" if setting.diverged else "finished",
        "seeds": setting.finished_seeds,
        "of": setting.seeds,
    }
    for prefix, source in (("", setting), ("rerun ", learner.rerun_of(setting))):
        if source:
            for name in ("auc", "final"):
                row[prefix + name], row[f"{prefix}{name} stderr"] = source.score(name)
    return row | setting.parameters


def _best_by_trace(learner: LearnerResults) -> list[Setting]:
    best: dict[float, Setting] = {}
    for setting in sorted(learner.settings, key=lambda setting: (setting.trace, setting.rank)):
        best.setdefault(setting.trace, setting)
    return list(best.values())


def prediction_section(title: str, runs: list[Run]) -> Section:
    section, learners = Section(title), gather_learners(runs)
    if not learners:
        return section
    add, ranked = section.parts.append, sorted(learners, key=lambda learner: learner.best.rank)
    fresh = " Where it was rerun on fresh trajectories, that is the unbiased figure." if learners[0].reruns else ""
    add(
        Table(
            "best",
            "Each learner's best setting by auc, among those that lost the fewest seeds." + fresh,
            [_row(learner, learner.best) for learner in ranked],
        )
    )
    caption = "Each learner's best setting, from its rerun if it had one: mean ± standard error, in bins."
    add(Picture("best-curves", caption, figures.best_curves(learners)))
    if stepped := with_step_sizes(learners):
        others = " Each point is the best over any other parameters."
        caption = "Sensitivity to the step size. A line leaves the top where it is worse than not learning."
        add(Picture("sensitivity", caption + others, figures.sensitivity(stepped)))
        caption = "Grey is off the scale; × marks divergence."
        add(Picture("heat-map", caption + others, figures.heat_maps(stepped)))
    caption = "Every setting that did not diverge. Those off the scale are drawn along the top."
    add(Picture("waterfall", caption, figures.waterfall(learners)))
    caption = "Final values of the best settings, averaged over runs, beside the true ones."
    on_map = len(learners[0].files[0]["map_shape"]) and not ranked[0].best.diverged
    add(Picture("values", caption, figures.values_on_map(ranked[0]) if on_map else figures.values_by_state(learners)))
    rows = [_row(learner, setting) for learner in learners for setting in _best_by_trace(learner)]
    if len(rows) > len(learners):
        add(Table("best-by-trace", "The best setting for each learner and each λ or ζ.", rows))
    return section
