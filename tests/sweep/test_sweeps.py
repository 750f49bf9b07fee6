import os
import shutil
import signal
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK_ECHO, ROOT, finish, rows_of, slow, start, summary_of, wait_for, write_files

from rlrun.compose.composer import Composer
from rlrun.compose.interpolation import ResolverCache
from rlrun.compose.library import Sources
from rlrun.compose.overrides import read_assignment, read_assignments, value_text
from rlrun.sweep.axes import axis_values
from rlrun.sweep.experiments import read_experiments
from rlrun.sweep.plan import Case, Plan
from rlrun.sweep.planning import grid_cases

SHORT = "env=collision runs=3 steps=300"
TOY = f"{QUICK_ECHO} agent._target_=echo_env.Walker steps=200 eval.every=50 checkpoint.every=60"


def plan_of(line):
    composer = Composer(Sources())
    return Plan([], grid_cases(composer, read_experiments(composer, read_assignments(line.split())), ResolverCache()))


@given(st.lists(st.integers(1, 4), min_size=4, max_size=4), st.integers(1, 20))
def test_jobs_cover_the_grid_exactly_once(sizes, chunk):
    axes = {key: list(range(size)) for key, size in zip(("runs", "seed", "alpha", "lmbda"), sizes, strict=True)}
    case = Case({}, None, [], dict(list(axes.items())[:2]), dict(list(axes.items())[2:]), chunk)
    jobs = list(Plan(list(axes), [case]).jobs())
    points = [tuple(job.labels(index)[key] for key in axes) for job in jobs for index in range(job.size)]
    assert sorted(points) == list(product(*axes.values()))
    assert len({job.name for job in jobs}) == case.job_count and max(job.size for job in jobs) <= chunk


@given(
    st.recursive(
        st.integers() | st.floats(allow_nan=False) | st.booleans() | st.text("a1 ,='é/.e"), st.lists, max_leaves=4
    )
)
def test_a_printed_value_parses_back(value):
    assert read_assignment(f"key={value_text(value)}").parsed.value() == value


def test_geometric_ranges():
    assert axis_values(read_assignment("alpha=2^-2..2^0,3"), None) == [0.25, 0.5, 1, 3]
    assert axis_values(read_assignment("alpha=geomspace(1e-3,0.1,3)"), None) == [0.001, 0.01, 0.1]


@pytest.mark.slow
@pytest.mark.parametrize(("task", "steps"), [("collision", 20_000), ("high_variance_rooms", 50_000)])
def test_a_study_has_the_papers_16416_settings(task, steps):
    plan = plan_of(f"experiment={task}_study")
    config = plan.point(next(plan.jobs())).config()
    assert sum(case.setting_count for case in plan.cases) == 16_416 and len(plan.cases) == 11
    assert (config.env.kind, config.steps, config.runs) == (task, steps, 50)


RULES = """
import rlrun

@rlrun.rule(alpha=0.01)
def f(m, t, p):
    m.w += p.alpha * t.reward * t.x

@rlrun.rule(alpha=0.01)
def g(m, t, p):
    m.w += p.alpha * t.x
"""


@pytest.mark.parametrize(
    ("axes", "points"),
    [
        ("agent=td,rule agent.rule=two_rules:f,two_rules:g", 3),
        ("agent=td,rule agent.rule=two_rules:f,two_rules:g env=collision,boyan seed=0,1", 12),
        ("agent=td,rule agent.rule=two_rules:f,two_rules:g alpha=.1,.1 hydra.sweeper.zip=[agent.rule,alpha]", 3),
        ("agent=td,rule agent.rule=two_rules:f,two_rules:g alpha=.1,.2 hydra.sweeper.zip=[agent.rule,alpha]", 4),
        ("agent=td,gtd,td env=collision,boyan eta=1,2 hydra.sweeper.zip=[env,eta]", 4),
        ("agent=td,gtd eta=1,2,3 seed=0,0,1 hydra.sweeper.zip=[eta,seed]", 5),
        ("agent=td,sac eval.episodes=2,3", 3),
    ],
)
def test_an_axis_does_not_repeat_a_case_that_it_does_not_apply_to(axes, points):
    write_files({"two_rules.py": RULES})
    plan = plan_of(axes)
    labels = [repr(job.labels(index)) for job in plan.jobs() for index in range(job.size)]
    assert len(set(labels)) == len(labels) == points


WORRIER = """
import warnings
import echo_env
from rlrun.core.errors import warn

class Worrier(echo_env.Builder):
    def __init__(self, config, **others):
        super().__init__(config, **others)
        self.seed = config.seed
        self.folder = config.env.kwargs["folder"]

    def advance(self, to_step):
        super().advance(to_step)
        warnings.warn("a library's worry")
        warn(f"At step {1000 * self.seed + to_step:,}, {self.folder} is odd.")
        if self.seed == 1:
            warn("Only one job has this.")
"""


def test_a_sweep_shows_each_of_its_jobs_warnings_once(rlrun_cli, echoes):
    write_files({"worrier.py": WORRIER})
    line = f"-m {QUICK_ECHO} agent._target_=worrier.Worrier seed=0,1 env.kwargs.folder='${{hydra:runtime.output_dir}}'"
    for command in (f"{line} 'hydra.sweep.dir=a b'", "resume 'a b' steps=9"):
        python, odd, lone = rlrun_cli(command).err.splitlines()
        assert "a library's worry [in 2 of" in python and "is odd. [in 2 of" in odd
        assert "Only one job has this. [in 1 of" in lone
    assert not rlrun_cli("resume 'a b'").err


@pytest.mark.slow
def test_a_sweep_does_not_repeat_what_its_checks_said(rlrun_cli, echoes):
    write_files({"loud.py": "import warnings\nfrom echo_env import Builder\nwarnings.warn('on import')"})
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=2 hydra.sweeper.n_jobs=1 'agent.score=interval(0,1)'"
    error = rlrun_cli(f"-m {QUICK_ECHO} agent._target_=loud.Builder {search} hydra.sweep.dir=s").err
    assert error == "warning: UserWarning: on import\n" and "on import" in Path("s/jobs/1/log.txt").read_text()


def test_a_crashed_jobs_log_and_a_searchs_best_hold_no_variables_value(rlrun_cli, echoes):
    crash = "import os\nif 'KEY' in os.environ and os.getpid() != %d:\n    os.system('echo $KEY')\n"
    crash += "    if os.environ['KEY'] == 'hunter2':\n        os._exit(3)\nfrom echo_env import Builder"
    write_files({"teller.py": crash % os.getpid()})
    search = "hydra/sweeper=optuna hydra/sweeper/sampler=grid +hydra.job.env_set.KEY=hunter2,hunter3"
    result = rlrun_cli(f"-m {QUICK_ECHO} agent._target_=teller.Builder {search} hydra.sweep.dir=s", status=1)
    files = [*Path("s").glob("jobs/*/*.txt"), *Path("s").glob("jobs/*/*.json"), Path("s/optimization_results.yaml")]
    assert "hunter" not in "".join([result.out, result.err, *(path.read_text() for path in files)])
    assert "oc.env:KEY" in Path("s/jobs/0/log.txt").read_text()


def test_a_fused_sweep_equals_its_points_run_alone(rlrun_cli):
    out = rlrun_cli(f"-m agent=td,gtd {SHORT} alpha=0.01,0.03,9 lmbda=0,0.9 eta=1,2 hydra.sweep.dir=s").out
    rows = rows_of("s/results.csv")
    assert [(row["agent"], row["agent.eta"]) for row in rows] == [("td", "")] * 6 + [("gtd", "1.0"), ("gtd", "2.0")] * 6
    assert all((row["status"] == "diverged") == (row["agent.alpha"] == "9.0") for row in rows)
    assert "With one seed, the standard error is over" in out
    assert len(list(Path("s/jobs").iterdir())) == 2 and Path("s/sensitivity.png").exists()
    with np.load("s/jobs/1/curves.npz") as curves:
        assert curves["mean"].shape == curves["stderr"].shape == (12, 100)
    rlrun_cli(out.split("Rerun the best: rlrun ")[1].splitlines()[0] + " hydra.run.dir=best")
    best = min(rows, key=lambda row: float(row["auc"]))
    assert all(summary_of("best")[name] == float(best[name]) for name in ("auc", "auc_stderr", "final", "final_stderr"))


def test_a_parameter_that_is_interpolated_is_not_fused():
    plan = plan_of("agent=gtd alpha=0.01,0.02 eta=${agent.alpha}")
    assert [plan.point(job).config().agent.eta for job in plan.jobs()] == [0.01, 0.02]


@pytest.mark.slow
def test_the_table_groups_over_seeds(rlrun_cli):
    out = rlrun_cli(f"-m agent=td {SHORT} seed=0,1,2,2 alpha=0.001,0.03 hydra.sweep.dir=s").out
    aucs = [float(row["auc"]) for row in rows_of("s/results.csv") if row["agent.alpha"] == "0.03"]
    assert len(set(aucs)) == len(aucs) == 3
    each = ", ".join(f"{auc:.4g}" for auc in aucs)
    assert f"0.03 {np.mean(aucs):.4g} ± {np.std(aucs, ddof=1) / 3**0.5:.3g} 3 {each}" in " ".join(out.split())
    assert "With one seed" not in out


@pytest.mark.slow
def test_a_study_reruns_its_best_settings_on_fresh_trajectories(rlrun_cli):
    out = rlrun_cli("experiment=collision_study agent=etd lmbda=0,1 runs=3 steps=300 hydra.sweep.dir=s").out
    first, again = rows_of("s/results.csv"), rows_of("s/rerun.csv")
    assert len(first) == 38 and sorted(row["agent.lmbda"] for row in again) == ["0.0", "1.0"]
    for row in again:
        winner = min((r for r in first if r["agent.lmbda"] == row["agent.lmbda"]), key=lambda r: float(r["auc"]))
        assert row["agent.alpha"] == winner["agent.alpha"] and row["auc"] != winner["auc"]
    rlrun_cli(out.split("Rerun the best: rlrun ")[1].splitlines()[0] + " hydra.run.dir=best")
    assert summary_of("best")["auc"] == float(again[0]["auc"])


@pytest.mark.slow
def test_scores_on_different_gym_envs_are_not_ranked_together(rlrun_cli):
    out = rlrun_cli("-m agent=sac env=gym env.id=CartPole-v1,Pendulum-v1 steps=5 eval.episodes=1").out
    assert "Best settings on CartPole-v1:" in out and "Best settings on Pendulum-v1:" in out


@pytest.mark.slow
def test_all_three_families_share_a_sweep(rlrun_cli):
    out = rlrun_cli("-m agent=pursuit,lstm_sac,gtd steps=64 eval.episodes=2 env.max_cycles=5 hydra.sweep.dir=s").out
    assert [row["status"] for row in rows_of("s/results.csv")] == ["finished"] * 3
    assert out.count("Best settings on") == 3
    rlrun_cli("agent=lstm_sac steps=64 eval.episodes=2 hydra.run.dir=alone")
    assert rows_of("alone/metrics.csv") == rows_of("s/jobs/1/metrics.csv")


def test_failures_are_isolated_reported_and_retried(rlrun_cli, echoes):
    faults = "env.id=toy_envs:Faulty-v0 env.kwargs.mended=mended env.kwargs.fault=raise,SIGSEGV,SIGKILL,none"
    error = rlrun_cli(f"-m {TOY} {faults} hydra.sweep.dir=s", status=1).err
    assert all(cause in error for cause in ("the simulator broke", "killed by SIGSEGV", "killed by SIGKILL"))
    rows = rows_of("s/results.csv")
    assert [row["status"] for row in rows] == ["failed"] * 3 + ["finished"]
    assert all("toy_envs.py" in Path("s", row["traceback"]).read_text() for row in rows[:2])
    finished = Path("s/jobs/3/summary.json").stat().st_mtime_ns
    Path("mended").touch()
    rlrun_cli("resume s")
    assert {(row["status"], row["auc"]) for row in rows_of("s/results.csv")} == {("finished", rows[3]["auc"])}
    assert Path("s/jobs/3/summary.json").stat().st_mtime_ns == finished


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), slow(signal.SIGKILL, -9)])
def test_a_stopped_sweep_leaves_no_worker_and_resumes(rlrun_cli, echoes, monkeypatch, number, status):
    monkeypatch.setenv("RLRUN_CORES", "2")
    line = f"{TOY} env.id=toy_envs:Slow-v0 env.kwargs.brake=brake steps=300"
    Path("brake").touch()
    process = start(f"-m {line} seed=0,1 'hydra.sweep.dir=a b,c=é'")
    wait_for(lambda: list(Path("a b,c=é").glob("jobs/0/checkpoints/step*")))
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    finish(process, status)
    wait_for(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), 30)
    assert workers and summary_of("a b,c=é/jobs/0")["status"] == "interrupted"
    Path("brake").unlink()
    rlrun_cli("resume 'a b,c=é'")
    rlrun_cli(f"{line} hydra.run.dir=alone")
    assert rows_of("alone/metrics.csv") == rows_of("a b,c=é/jobs/0/metrics.csv")


def test_a_sweep_is_extended_and_refuses_other_changes(rlrun_cli):
    rlrun_cli(f"-m agent=td {SHORT} lmbda=0,1 hydra.sweep.dir=s")
    for override in ("seed=1", "agent.lmbda=1", "steps=5", "hydra.sweep.dir=x"):
        assert override.partition("=")[0] in rlrun_cli(f"resume s {override}", status=2).err
    rlrun_cli("resume s steps=500")
    rlrun_cli(f"agent=td {SHORT} lmbda=1 steps=500 hydra.run.dir=whole")
    assert [float(rows_of("s/results.csv")[1][name]) for name in ("auc", "final")] == [
        summary_of("whole")[name] for name in ("auc", "final")
    ]


@pytest.mark.slow
def test_a_sweep_finds_its_files_when_resumed_from_elsewhere(rlrun_cli, monkeypatch):
    shutil.copy(ROOT / "docs/examples/chain.yaml", "chain.yaml")
    rlrun_cli("-m agent=td env=mdp env.path=chain.yaml steps=50 hydra.sweep.dir=s")
    expected = rows_of("s/results.csv")
    shutil.rmtree("s/jobs")
    monkeypatch.chdir("s")
    rlrun_cli("resume .")
    assert rows_of("results.csv") == expected
