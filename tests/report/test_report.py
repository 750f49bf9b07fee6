import json
import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from support import TINY, rows_of, summary_of

from rlrun.analysis import statistics
from rlrun.analysis.across_tasks import across_tasks
from rlrun.analysis.curves import curves_picture
from rlrun.analysis.parts import ReportStyle, Scored, Section
from rlrun.analysis.settings import Setting


@pytest.mark.parametrize("seeds", [3, 10])
def test_intervals_cover_the_truth_as_often_as_they_say(seeds):
    draws = np.random.default_rng(seeds).normal(size=(600, 2, seeds))
    _, low, high = statistics.mean_interval(draws[:, 0].T)
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.025)
    for intervals in (
        map(statistics.interquartile_interval, draws[:, 0]),
        (statistics.across_tasks(np.mean, [tasks[0] - 1, tasks[1] + 1]) for tasks in draws[:300]),
    ):
        assert np.mean([low < 0 < high for _, low, high in intervals]) > 0.9
    assert all(map(math.isnan, statistics.mean_interval(draws[0, 0, :2])[1:]))


def test_statistics_have_the_values_worked_out_by_hand():
    scores = np.array([1.0, 2, 3, 4, 5, 6, 7, 100])
    assert statistics.interquartile_interval(scores)[0] == 4.5
    assert statistics.probability_of_improvement(np.array([3.0, 4, 5]), np.array([0.0, 1, 2])) == (
        1,
        pytest.approx(2 / math.comb(6, 3)),
    )
    assert statistics.performance_profile([scores, np.array([0.0, 9])], np.array([4, 50])).tolist() == [0.5, 1 / 16]
    assert statistics.smoothed(np.array([0.0, 3, 0, 6, 1]), 3).tolist() == [0, 1, 3, 7 / 3, 1]
    # Each task's seeds agree, so a stratified bootstrap has nothing to vary.
    assert statistics.across_tasks(np.mean, [np.zeros(3), np.ones(3)]) == (0.5, 0.5, 0.5)


def test_a_task_counts_no_more_for_having_more_seeds():
    few, many = np.array([0.0, 0.3, 0.4]), np.array([0.1, 0.5, 0.6, 0.7, 0.8, 1, 0.9, 0.2, 0.65])
    assert statistics.across_tasks(np.average, [few, many])[0] == pytest.approx((few.mean() + many.mean()) / 2)
    value, low, high = statistics.across_tasks(statistics.interquartile_mean, [few, many])
    assert value == pytest.approx(stats.trim_mean(np.r_[few.repeat(6), many.repeat(2)], 0.25)) and low < value < high


def test_every_seed_is_drawn_and_the_figure_names_its_interval():
    runs = [SimpleNamespace(config={"seed": seed}) for seed in range(8)]

    def read(run):
        return np.array([0, 10]), np.array([0.0, run.config["seed"]])

    picture = curves_picture("c", [Setting("a", "return", runs, [])], read, ("Steps", "Return"), ReportStyle())
    ends = [line.get_ydata().tolist() for line in picture.figure.axes[0].lines]
    assert ends == [[0, 3.5], *([0, seed] for seed in range(8))]
    assert "Student's t" in picture.figure.get_supxlabel()


def table(name):
    (path,) = Path().glob(f"*/report/*-{name}.csv")
    return rows_of(path)


def test_control_runs_are_grouped_labelled_and_never_dropped(rlrun_cli):
    line = f"{TINY['lstm_sac']} steps=100"
    for name, overrides in {
        "a0": "",
        "a1": "seed=1",
        "a2": "seed=2 steps=150",
        "b": "agent.tau=0.5",
        "twin": "steps=50",
    }.items():
        rlrun_cli(f"{line} {overrides} hydra.run.dir=runs/{name}")
    for name, status in (("=1+1<b>$x^$", "failed"), ("killed", "running")):
        shutil.copytree("runs/b", f"runs/{name}")
        Path(f"runs/{name}/summary.json").write_text(json.dumps(summary_of("runs/b") | {"status": status}))
    Path("runs/killed/.hydra/choices.yaml").write_text("agent: '=<i>$x^$'\nenv: pendulum")
    shutil.copytree("runs/b", "runs/torn")
    Path("runs/torn/summary.json").write_text("{")
    shutil.copytree("runs/b", "runs/blank")
    Path("runs/blank/metrics.csv").write_text("step,seconds,return_mean\n0,1,\n100,2,\n")
    rlrun_cli("report runs runs/a0")

    scores = {row["setting"]: row for row in table("scores")}
    many, one = scores["lstm_sac tau=0.05"], scores["lstm_sac tau=0.5"]
    at_100 = [float(rows_of(f"runs/a{seed}/metrics.csv")[2]["return_mean"]) for seed in range(3)]
    assert (many["seeds"], many["not counted"], many["at step"]) == ("3", "1", "100")
    assert float(many["mean low"]) < float(many["mean"]) == pytest.approx(np.mean(at_100))
    for row in (many, table("by-agent-tau")[0]):
        assert [float(row[f"seed {seed}"]) for seed in range(3)] == at_100
    assert "Student's t" in many["mean interval"] and "Tukey" in many["IQM interval"]
    assert (one["seeds"], one["mean low"]) == ("1", "") and scores["'=<i>$x^$"]["seeds"] == "0"
    assert len(table("improvement")) == 1
    assert sorted(row["status"] for row in table("runs")) == ["failed", *["finished"] * 6, "killed", "unreadable"]
    page = Path("runs/report.html").read_text()
    assert "<b>" not in page and "<i>" not in page and "&lt;b&gt;" in page and "://" not in page
    assert page.count("95%") == page.count("95% only if") + page.count("95% if") > 0
    pictures = list(Path("runs/report").glob("*.png"))
    assert len(pictures) == page.count('src="data:image/png') == 5
    for path in pictures:
        assert b"/FontFile2" in path.with_suffix(".pdf").read_bytes() and rows_of(path.with_suffix(".csv"))
    assert [float(row["mean"]) for row in table("by-agent-tau")] == [float(many["mean"]), float(one["mean"])]
    rlrun_cli("report runs/a0 runs/a1 metric=length smooth=3 width=3.3 height=2")
    (path,) = Path("runs/a0/report").glob("*by-step.png")
    assert Image.open(path).size == (495, 300) and {row["mean"] for row in rows_of(path.with_suffix(".csv"))} == {
        "17.0"
    }
    assert "Did you mean length?" in rlrun_cli("report runs metric=lenght", status=2).err


def test_settings_are_compared_across_tasks_and_tasks_are_not():
    errors = {5: {"a": [1, 2, 3], "b": [4, 5]}, 7: {"a": [10, 10, 30], "b": [20, 40, 50]}}
    sections = []
    for states, own in errors.items():
        scored = [
            Scored(label, {"env.states": states}, np.array(scores, float), 3 - len(scores), list(range(len(scores))))
            for label, scores in own.items()
        ]
        sections.append(Section(f"walk {states}", [], scored, "error", maximize=False))
    parts = {part.name: part.rows for part in across_tasks(sections, ReportStyle()).parts}
    # The seed that b lost scores 0.
    shares = {"a": [1, 0.75, 0.5, 1, 1, 0.5], "b": [0.25, 0, 0, 0.75, 0.25, 0]}
    for row in parts["aggregates"]:
        own = shares[row["setting"]]
        assert [one["normalised score"] for one in parts["normalised"] if one["setting"] == row["setting"]] == own
        assert (row["IQM"], row["mean"]) == pytest.approx((stats.trim_mean(own, 0.25), np.mean(own)))
    by_key = [(row["line"], row["env.states"], row["mean"]) for row in parts["by-env.states"]]
    assert by_key == [(label, states, np.mean(errors[states][label])) for label in "ab" for states in errors]
    assert parts["profiles"] and "improvement" not in parts


@pytest.mark.slow
def test_prediction_sweeps_and_lone_runs_share_a_report(rlrun_cli):
    short = "runs=2 steps=600 eval.every=300"
    rlrun_cli(f"-m agent=td,abtd env=rooms {short} alpha=0.01,0.1,99 lmbda=0,1 hydra.sweep.dir=s")
    rlrun_cli(f"agent=lstd env=collision {short} hydra.run.dir=lone")
    shutil.rmtree("s/jobs/1")
    rlrun_cli("report s lone")
    best = min((row for row in rows_of("s/results.csv") if row["agent"] == "td"), key=lambda row: float(row["auc"]))
    assert [(row["learner"], row["auc"]) for row in table("rooms-best")] == [("td", best["auc"])]
    assert float(table("collision-best")[0]["auc"]) == summary_of("lone")["auc"]
    drawn = {path.stem.partition("rooms-")[2] for path in Path("s/report").glob("*rooms*.pdf")}
    assert drawn == {"best-curves", "sensitivity", "sensitivity-lmbda", "heat-map", "waterfall", "values"}
    notes = {row["run"]: (row["status"], row["note"]) for row in table("runs")}
    assert notes["s/jobs/0"] == ("finished", "2 of 6 settings diverged.") and notes["s/jobs/1"][0] == "pending"
