import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import TINY, rows_of, summary_of

from rlrun.analysis import statistics


@pytest.mark.parametrize("seeds", [1, 3, 8, 30])
def test_statistics_equal_scipys(seeds):
    first, second = np.random.default_rng(0).normal(size=(2, seeds)).round(1)
    assert statistics.interquartile_mean(first) == pytest.approx(stats.trim_mean(first, 0.25))
    wins = stats.mannwhitneyu(first, second).statistic
    assert statistics.probability_of_improvement(first, second) == pytest.approx(wins / seeds**2)
    _, *interval = statistics.with_interval(statistics.mean, first)
    if seeds == 1:
        assert all(map(math.isnan, interval))
    else:
        expected = stats.bootstrap([first], np.mean, method="percentile", random_state=0).confidence_interval
        assert interval == pytest.approx(expected, abs=0.08)
        assert statistics.band(first[:, None])[:, 0] == pytest.approx(expected, abs=0.08)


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
    assert (one["seeds"], one["mean low"]) == ("1", "") and scores["'=<i>$x^$"]["seeds"] == "0"
    assert len(table("improvement")) == 1
    assert sorted(row["status"] for row in table("runs")) == ["failed", *["finished"] * 6, "running", "unreadable"]
    page = Path("runs/report.html").read_text()
    assert "<b>" not in page and "<i>" not in page and "&lt;b&gt;" in page and "://" not in page
    pictures = [len(list(Path("runs/report").glob(f"*.{suffix}"))) for suffix in ("png", "pdf")]
    assert pictures == [page.count('src="data:image/png')] * 2 == [3, 3]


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
    assert drawn == {"best-curves", "sensitivity", "heat-map", "waterfall", "values"}
    notes = {row["run"]: (row["status"], row["note"]) for row in table("runs")}
    assert notes["s/jobs/0"] == ("finished", "2 of 6 settings diverged.") and notes["s/jobs/1"][0] == "pending"
