"""The report on one task of the linear learners."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.analysis.control import score_picture
from rlrun.analysis.parts import Picture, ReportStyle, Scored, Section, Table
from rlrun.analysis.runs import Run
from rlrun.core.results import question_rows
from rlrun.linear.report import control, figures, sensitivity
from rlrun.linear.report.results import LearnerResults, Setting, gather_learners


def _row(learner: LearnerResults, setting: Setting) -> dict[str, Any]:
    row = {"learner": learner.label, "status": setting.status, "seeds": setting.finished_seeds, "of": setting.seeds}
    for prefix, source in (("", setting), ("rerun ", learner.rerun_of(setting))):
        if source:
            for name in ("auc", "final"):
                row[prefix + name], row[f"{prefix}{name} stderr"] = source.score(name)
    arrays, place = next(iter(setting.by_seed.values()))
    return row | ({"online": float(arrays["online"][place])} if "online" in arrays else {}) | setting.parameters


def _best_by_trace(learner: LearnerResults) -> list[Setting]:
    best: dict[float, Setting] = {}
    for setting in sorted(learner.settings, key=lambda setting: (setting.trace, setting.rank)):
        best.setdefault(setting.trace, setting)
    return list(best.values())


def _pictures(learners: list[LearnerResults], leader: LearnerResults, smooth: int) -> Iterator[Picture]:
    is_error = leader.best.sign > 0
    yield (figures.best_curves if is_error else control.return_curves)(learners, smooth)
    every = [
        {"learner": one.label, **setting.parameters, "auc": setting.auc, "auc stderr": setting.auc_stderr}
        for one in learners
        for setting in one.settings
    ]
    swept = sensitivity.swept_parameters(learners)
    caption = "Each title says what was held fixed, and what each point is the best over. Lines may leave the scale."
    caption += " Bars reach one standard error each way: over seeds, or with one seed over its repetitions."
    for name in swept:
        suffix = f"-{name}" if name != swept[0] else ""
        yield Picture(f"sensitivity{suffix}", caption, sensitivity.sensitivity(learners, name), every)
    stepped = [learner for learner in learners if "alpha" in learner.values and is_error]
    if any(min(learner.surface("alpha").aucs.shape) > 1 for learner in stepped):
        yield Picture("heat-map", "Grey is off the scale; × marks divergence.", sensitivity.heat_maps(stepped), every)
    if swept and is_error:
        caption = "Every setting that did not diverge. Those off the scale are drawn along the top."
        yield Picture("waterfall", caption, sensitivity.waterfall(learners), every)
    if kept := [learner for learner in learners if all("weight_curves" in arrays for arrays in learner.files)]:
        yield Picture("weights", "The weights of each learner's best setting.", figures.weights(kept))
    caption = "Final values of the best settings, averaged over repetitions, beside the true ones."
    if not is_error:
        if mapped := control.with_values(learners):
            yield Picture("values", "Of the best settings' final weights, averaged.", *control.value_maps(mapped))
    elif "predictions" in leader.kept:
        caption = "What the best settings predict near the log's end, beside the returns that followed."
        yield Picture("predictions", caption, figures.predictions(learners))
    elif len(leader.kept["map_shape"]) and not leader.best.diverged:
        yield Picture("values", caption, *figures.on_map(leader))
    else:
        yield Picture("values", caption, figures.by_state(learners))


def linear_section(title: str, runs: list[Run], look: ReportStyle) -> Section:
    learners = gather_learners(runs, look)
    if not learners:
        return Section(title)
    score_name = f"mean {learners[0].metric} of the best setting"
    section = Section(title, score_name=score_name, maximize=learners[0].best.sign < 0)
    ranked = sorted(learners, key=lambda learner: learner.best.rank)
    caption = "Each learner's best setting by auc, among those that lost the fewest seeds."
    if learners[0].reruns:
        caption += " Where it was rerun on fresh trajectories, that is the unbiased figure."
    section.parts.append(Table("best", caption, [_row(learner, learner.best) for learner in ranked]))
    if rows := [{"learner": one.kept_label} | row for one in ranked for row in question_rows(one.kept)]:
        caption = "Each question's error on the scored rows, beside that of predicting its mean there."
        section.parts.append(Table("questions", caption, rows))
    section.parts += _pictures(learners, ranked[0], look.smooth)
    if any(run.pauses for run in runs):
        for part in section.parts:
            part.caption += " Settings that halving pruned are left out."
    for learner in learners:
        best = learner.rerun_or_best
        aucs = {seed: arrays["auc"][row] for seed, (arrays, row) in best.by_seed.items() if not arrays["diverged"][row]}
        if aucs:
            scores = np.array(list(aucs.values()))
            section.scored.append(Scored(learner.label, learner.config, scores, best.seeds - len(aucs), list(aucs)))
    if any(len(one.scores) > 1 for one in section.scored):
        section.parts.append(score_picture(section.scored, section.score_name, look))
    rows = [_row(learner, setting) for learner in learners for setting in _best_by_trace(learner)]
    if len(rows) > len(learners):
        section.parts.append(Table("best-by-trace", "The best setting for each learner and each λ or ζ.", rows))
    return section
