"""The report on one task whose runs play episodes: curves over seeds, final scores, and who beats whom."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from rlrun.analysis import statistics
from rlrun.analysis.by_key import against_keys
from rlrun.analysis.curves import Reader, curves_picture, training_curve
from rlrun.analysis.marks import add_key, draw_bars
from rlrun.analysis.parts import Picture, ReportStyle, Rows, Scored, Section, Table, interval_columns, rows_of
from rlrun.analysis.runs import Run, group_seeds
from rlrun.analysis.settings import Setting, count_in_words, evaluations, setting_of
from rlrun.core import plotting
from rlrun.core.results import PRUNED
from rlrun.core.stats import metric_names
from rlrun.core.types import Array

MOST_SHOWN = 12


def _scored(setting: Setting) -> Scored:
    seeds = [run.config["seed"] for run in setting.counted]
    return Scored(setting.label, setting.counted[0].config, setting.scores, setting.lost, seeds)


def _score_row(setting: Setting) -> dict[str, Any]:
    row: dict[str, Any] = {"setting": setting.label, "seeds": len(setting.counted), "of": setting.seeds}
    if setting.pruned_at:
        return row | {"status": PRUNED, "at step": setting.pruned_at}
    row["not counted"] = len(setting.others)
    if setting.counted:
        ends = [run.rows[-1]["step"] for run in setting.counted]
        row["at step"] = int(np.mean(ends) if setting.stops_itself else min(ends))
        row |= interval_columns("mean", statistics.mean_interval(setting.scores))
        row |= interval_columns("IQM", statistics.interquartile_interval(setting.scores))
        row |= _scored(setting).by_seed
    return row


def _score_table(settings: list[Setting], metric: str) -> Table:
    rows = [_score_row(setting) for setting in settings]
    caption = (
        f"Final {metric}, at the last step that all of a setting's seeds reached, or where stop.* ended each. "
        f"The mean's low and high bound a {statistics.STUDENT}. {statistics.CAUTION} "
        f"IQM is the mean without the lowest and the highest quarter, and has a {statistics.TUKEY}. "
        "A setting that lost seeds is ranked below all that did not, and its scores are those of the rest."
    )
    return Table("scores", caption, rows, {"mean interval": statistics.STUDENT, "IQM interval": statistics.TUKEY})


def _halving_table(settings: list[Setting], metric: str) -> Table:
    rows = []
    for setting in settings:
        runs = setting.counted + setting.others
        row: dict[str, Any] = {"setting": setting.label, "status": PRUNED if setting.pruned_at else runs[0].status}
        for share in sorted({share for run in runs for share in run.pauses}):
            row[f"at {share:.0%}"] = float(np.mean([run.pauses[share] for run in runs if share in run.pauses]))
        rows.append(row)
    caption = (
        f"The mean {metric} at each share of the budget at which settings were judged. "
        "A setting competed only with others of its agent, and a pruned one is not ranked."
    )
    return Table("halving", caption, rows)


def score_picture(scored: list[Scored], score_name: str, look: ReportStyle) -> Picture:
    figure = plotting.new_figure(6.5, 1.6 + 0.45 * len(scored))
    axes = figure.subplots(subplot_kw={"xlabel": score_name[:1].upper() + score_name[1:]})
    bars = []
    rows: Rows = []
    for one in scored:
        label = f"{one.label} (n = {count_in_words(len(one.scores), one.lost)})"
        bars.append((label, statistics.mean_interval(one.scores), one.scores, look.style(one.label)))
        rows += rows_of({"seed": np.array(one.seeds), score_name: one.scores}, setting=one.label)
    draw_bars(axes, bars)
    key = f"Markers: means. Ticks: each seed. Bars: {statistics.STUDENT}."
    add_key(figure, key)
    return Picture("seeds", f"{key} {statistics.CAUTION}", figure, rows)


def _curves(settings: list[Setting], metric: str, look: ReportStyle) -> Iterator[Picture]:
    def picture(name: str, read: Reader, x_label: str, y_label: str) -> Picture:
        return curves_picture(name, settings, read, (x_label, y_label), look)

    title = plotting.metric_label(metric)
    for axis, label in (("step", "Steps"), ("seconds", "Seconds")):
        read = partial(evaluations, metric=metric, axis=axis)
        yield picture(f"curves-by-{axis.removesuffix('s')}", read, label, f"{title} in evaluation")
    training = picture("training", partial(training_curve, column=metric), "Steps", f"{title} in training")
    training.caption = "Training episodes, with their exploration and rewards, in up to 50 bins. " + training.caption
    if training.rows:
        yield training
    runs = [run for setting in settings for run in setting.counted + setting.others]
    names = (name for run in runs for row in run.rows[-1:] for name in metric_names(row))
    sides = [name for name in names if name.startswith("return_")]
    for other in dict.fromkeys([*(key for run in runs for key in run.config.get("env.metrics") or []), *sides]):
        if other not in (metric, "return"):
            yield picture(f"curves-of-{other}", partial(evaluations, metric=other), "Steps", f"{other} in evaluation")


def _duels(settings: list[Setting], sign: int) -> Table:
    worst = min(min(sign * setting.scores) for setting in settings)
    rows = []

    def merits(setting: Setting) -> Array:
        return np.append(sign * setting.scores, [np.nextafter(worst, -math.inf)] * setting.lost)

    for first, second in combinations(settings, 2):
        probability, p_value = statistics.probability_of_improvement(merits(first), merits(second))
        rows.append({"setting": first.label, "beats": second.label, "probability": probability, "p-value": p_value})
    caption = (
        "The probability that a run of one setting beats a run of another on this task; one that did not finish loses. "
        "The p-value is Mann and Whitney's, and is not corrected for the number of pairs."
    )
    return Table("improvement", caption, rows)


def control_section(title: str, runs: list[Run], look: ReportStyle) -> Section:
    known = next((run.summary for run in runs if "metric" in run.summary), {"metric": "return", "maximize": True})
    is_reported = any(f"{look.metric}_mean" in row for run in runs for row in run.rows[-1:])
    metric = str(look.metric if is_reported else known["metric"])
    sign = 1 if known["maximize"] or metric != known["metric"] else -1
    settings = [setting_of(label, group, metric) for label, group in group_seeds(runs, ["steps"]).items()]
    settings.sort(key=lambda one: -(one.pruned_at or math.inf))
    settings.sort(key=lambda one: (one.lost / one.seeds, -sign * one.scores.mean() if one.counted else math.inf))
    scored = [setting for setting in settings if setting.counted]
    section = Section(title, [], list(map(_scored, scored)), f"final {metric}", maximize=sign > 0)
    drawn = [setting for setting in settings if not setting.pruned_at] or settings
    section.parts += _curves(drawn[:MOST_SHOWN], metric, look)
    if scored:
        section.parts.append(score_picture(section.scored[:MOST_SHOWN], section.score_name, look))
    if len(drawn) > MOST_SHOWN:
        for part in section.parts:
            part.caption += f" The best {MOST_SHOWN} of {len(drawn)} settings are drawn."
    # In a comparison every key changes at once, so a line along one of them would mislead.
    if not any(run.search == "compare" for run in runs):
        section.parts += against_keys(section.scored, section.score_name, look)
    section.parts.append(_score_table(settings, metric))
    if any(run.pauses for run in runs):
        section.parts.append(_halving_table(settings, metric))
    if len(scored) > 1:
        section.parts.append(_duels(scored[:MOST_SHOWN], sign))
    return section
