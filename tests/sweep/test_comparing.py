"""Halving, confirming and comparing, against runs that did without."""

import re
import shutil
import signal
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import (
    QUICK_ECHO,
    ROOT,
    TINY,
    assert_same_run,
    finish,
    rows_of,
    slow,
    start,
    stored_config,
    summary_of,
    wait_for,
    write_files,
)

import rlrun
from rlrun.compose.composer import Composer
from rlrun.compose.library import Sources
from rlrun.compose.overrides import read_assignments
from rlrun.sweep.entry import check_sweep
from rlrun.sweep.halving import planned_share

SHORT = "env=collision runs=3 steps=900"
STAGES = "hydra.sweeper.halving=true hydra.sweeper.confirm=2"
COMPARISON = f"experiment=compare agent=td,gtd {SHORT} seed=0 hydra.sweeper.confirm=2"
ECHO = f"-m {QUICK_ECHO} steps=9 eval.every=3"


def checked(line):
    composer = Composer(Sources())
    return check_sweep(composer, composer.recognise_groups(read_assignments(line.split())))


def finished(path, *keys):
    return {tuple(row[key] for key in keys) for row in rows_of(path) if row["status"] == "finished"}


@given(st.integers(9, 5000))
def test_halving_plans_about_a_quarter_of_the_steps(count):
    assert 7 / 27 - 1e-9 <= planned_share(count, [1 / 9, 1 / 3]) / count <= 7 / 27 + 0.9 / count


def test_fused_survivors_equal_the_full_grid_and_winners_meet_fresh_seeds(rlrun_cli):
    grid = f"-m agent=td,gtd {SHORT} alpha=2^-9..2^-1"
    rlrun_cli(f"{grid} hydra.sweep.dir=full")
    out = rlrun_cli(f"{grid} {STAGES} hydra.sweep.dir=halved").out
    full, halved = rows_of("full/results.csv"), rows_of("halved/results.csv")
    kept = [row for row in halved if row["status"] == "finished"]
    assert [row["agent"] for row in kept] == ["td", "gtd"] and all(row in full for row in kept)
    assert all((row["status"], row["auc"]) == ("pruned", "") for row in halved if row not in kept)
    assert out.index("confirmed on fresh seeds") < out.index("in tuning")
    confirmed = rows_of("halved/confirmed.csv")
    assert [(row["agent.alpha"], row["seed"]) for row in confirmed] == [
        (row["agent.alpha"], seed) for row in kept for seed in ("1000", "1001")
    ]
    rlrun_cli(f"agent=td {SHORT} alpha={kept[0]['agent.alpha']} seed=1001 hydra.run.dir=alone")
    assert summary_of("alone")["auc"] == float(confirmed[1]["auc"])
    assert len(rlrun.results("halved")) == 18


@pytest.mark.parametrize("name", ["ppo", slow("lstm_sac"), slow("pursuit")])
def test_a_promoted_run_equals_one_that_never_paused(rlrun_cli, name):
    rlrun_cli(f"-m {TINY[name]} agent.lr=0.01 hydra.sweeper.halving=[0.37] hydra.sweep.dir=sweep")
    rlrun_cli(f"{TINY[name]} agent.lr=0.01 hydra.run.dir=alone")
    assert Path("sweep/jobs/0/pauses.json").is_file()
    assert_same_run("alone", "sweep/jobs/0")


def test_tasks_never_compete_and_a_setting_that_loses_a_seed_is_pruned(rlrun_cli, echoes):
    axes = "agent.score=1,2 agent.fails_below=0,1 hydra.sweeper.zip=[agent.score,agent.fails_below]"
    line = f"{ECHO} {axes} seed=0,1 hydra.sweeper.halving=[0.3] hydra.sweep.dir=seeds"
    rlrun_cli(line, status=1)
    assert [row["status"] for row in rows_of("seeds/results.csv")][::3] == ["finished", "pruned"]
    rlrun_cli(f"{ECHO} +env.kwargs.size=1,2 agent.score=1,2 hydra.sweeper.halving=[0.3] hydra.sweep.dir=tasks")
    assert finished("tasks/results.csv", "env.kwargs.size", "agent.score") == {("1", "2"), ("2", "2")}
    assert summary_of("tasks/jobs/0")["steps"] == 3


def test_a_search_prunes_and_trains_no_setting_twice(rlrun_cli, echoes):
    search = "hydra/sweeper=optuna hydra/sweeper/sampler=random hydra.sweeper.n_trials=8 agent.score=1,2"
    out = rlrun_cli(f"{ECHO} {search} hydra.sweeper.halving=[0.25] hydra.sweeper.confirm=1 hydra.sweep.dir=s").out
    assert len(re.findall(r"^trial \d", out, re.MULTILINE)) == 8 and len(list(Path("s/jobs").iterdir())) == 2
    assert {(row["agent.score"], row["status"]) for row in rows_of("s/results.csv")} == {
        ("1", "pruned"),
        ("2", "finished"),
    }
    assert yaml.safe_load(Path("s/optimization_results.yaml").read_text())["best_params"] == {"agent.score": 2}
    assert [float(row["final"]) for row in rows_of("s/confirmed.csv")] == [102]


def test_a_comparison_gives_each_agent_that_fits_its_defaults_and_the_same_budget():
    plan, _, findings, *_ = checked("experiment=compare env=gym env.id=CartPole-v1,Pendulum-v1")
    configs = {}
    for config in findings.configs:
        configs.setdefault((config.env.id, config.agent.kind), []).append(config)
    assert sorted(kind for name, kind in configs if name == "Pendulum-v1") == ["ppo", "sac"] and len(configs) == 5
    for own in configs.values():
        assert len(own) == 9 and own[0].agent == type(own[0].agent)()
        assert {(config.steps, config.eval.every) for config in own} == {(30_000, 1500)}
    # Each of 5 gets 2 seeds × (9/9 + 3 × 2/9 + 2/3) budgets, and 5 to confirm.
    assert "115 runs, 25 of them to confirm, and 1,450,000 steps" in list(findings.notes)[-1]
    assert plan.job_count == 90


def test_a_users_algorithm_declares_its_own_space():
    source = (ROOT / "docs/examples/td3.py").read_text()
    write_files({"spaced.py": f"{source}\n\nclass Mine(TD3):\n    search_space = {{'delay': [1, 2, 4]}}\n"})
    line = "experiment=compare agent=sac agent.algorithm=spaced:Mine env=gym env.id=Pendulum-v1 stop.seconds=5"
    configs = checked(line).findings.configs
    assert [config.agent.delay for config in configs if config.agent.algorithm] == [2, 1, 4]
    assert len(configs) == 12 and {config.stop.seconds for config in configs} == {5}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("experiment=compare agent=dqn,sac env=pendulum", "DQN needs discrete actions"),
        ("experiment=compare env=cartpole steps=10,20", "cannot sweep steps"),
        ("experiment=compare env=cartpole agent.nothing=1", "agent.nothing"),
        ("-m agent=td alpha=0.1,0.2 hydra.sweeper.halving=[2]", "hydra.sweeper.halving"),
        ("-m agent=td alpha=0.1,0.2 hydra.sweeper.confirm=-1", "hydra.sweeper.confirm"),
        ("-m env=cartpole agent.lr=0.1,0.2 eval.mode=off hydra.sweeper.confirm=2", "evaluation is off"),
    ],
)
def test_what_cannot_be_compared_is_refused(rlrun_cli, line, words):
    assert words in rlrun_cli(line, status=2).err and not Path("outputs").exists()


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison") / "sweep"
    finish(start(f"{COMPARISON} hydra.sweep.dir={folder}"))
    return folder


def assert_same_results(first, second):
    for name in ("results.csv", "confirmed.csv"):
        assert rows_of(Path(first, name)) == rows_of(Path(second, name))


def test_the_report_leads_with_fresh_seeds_and_states_its_methods(comparison):
    page = (comparison / "report.html").read_text()
    assert page.index("on fresh seeds") < page.index("Tuning seeds")
    methods = (comparison / "report/methods.txt").read_text()
    alpha = float(rows_of(comparison / "confirmed.csv")[0]["agent.alpha"])
    for words in ("900 steps", "td was run with 9 settings", f"alpha={alpha:.6g}", "1000 and 1001", rlrun.__version__):
        assert words in methods


@pytest.mark.parametrize("sign", ["jobs/0/pauses.json", slow("confirmed")])
def test_a_killed_comparison_resumes_to_the_same_results(comparison, rlrun_cli, sign):
    process = start(f"{COMPARISON} hydra.sweep.dir=killed")
    wait_for(Path("killed", sign).exists)
    process.kill()
    finish(process, -signal.SIGKILL)
    rlrun_cli("resume killed")
    assert_same_results(comparison, "killed")
    assert Path("killed/report.html").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_the_launcher_changes_no_decision(comparison, launcher):
    finish(start(f"{COMPARISON} hydra/launcher={launcher} hydra.sweep.dir=launched"))
    assert_same_results(comparison, "launched")


def test_a_sweep_sent_without_its_code_reruns_from_its_record(monkeypatch):
    Path("home").mkdir()
    shutil.copy(ROOT / "docs/examples/clipped.py", "home")
    line = f"-m agent=rule agent.rule=clipped:clipped {SHORT} alpha=0.001,0.01,0.1 {STAGES} hydra.sweep.dir=sweep"
    finish(start(line, cwd="home"))
    shutil.move("home/sweep", "sent")
    shutil.rmtree("home")
    assert "add code=recorded" in finish(start("rerun sent hydra.sweep.dir=refused"), 2).err
    finish(start("rerun sent code=recorded hydra.sweep.dir=again"))
    assert_same_results("sent", "again")
    assert stored_config("again/jobs/0")["agent"]["rule"] == "clipped:clipped" and not Path("refused").exists()
