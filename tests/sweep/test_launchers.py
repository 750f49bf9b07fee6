"""Real sweeps through Hydra's plugins."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import optuna
import psutil
import pytest
import yaml
from hydra.errors import MissingConfigException
from support import (
    DATA,
    QUICK_ECHO,
    ROOT,
    TINY,
    finish,
    rows_of,
    start,
    stored_config,
    summary_of,
    wait_for,
    without_network,
)

from rlrun import InputError
from rlrun.cli.main import command
from rlrun.compose.errors import plain_errors
from rlrun.compose.overrides import read_assignment
from rlrun.run.claiming import sole_writer
from rlrun.sweep.axes import axis_values
from rlrun.sweep.search_space import Axis, stored_axis

# A fused chunk, and a trainer whose module lies only beside the user's config.
GRID = "-m agent=gtd,mine alpha=0.01,0.1 steps=80 eval.every=40"
FILES = {
    "agent/mine.yaml": "_target_: my_trainers.Mine",
    "my_trainers.py": (ROOT / "tests/echo_env.py").read_text()
    + "class Mine(Builder):\n    def __init__(self, config):\n"
    "        self.score, self.fails = 3, False",
}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """The sweep's command line, and what it gives on this machine's cores."""
    folder = tmp_path_factory.mktemp("conf")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    line = f"--config-dir {folder} {GRID}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RLRUN_CORES", "1")
        assert command(shlex.split(f"{line} hydra.sweep.dir={folder}/local")) == 0
    return line, rows_of(folder / "local/results.csv")


def test_submitit_gives_the_local_results(grid, rlrun_cli):
    line, expected = grid
    rlrun_cli(f"{line} hydra/launcher=submitit_local 'hydra.sweep.dir=a b,c=é'")
    assert rows_of("a b,c=é/results.csv") == expected and len(expected) == 3


@pytest.mark.slow
def test_a_ray_cluster_of_two_nodes_gives_the_local_results(grid):
    isolate = without_network()
    line, expected = grid
    with tempfile.TemporaryDirectory(prefix="r") as home:
        # Without this file, a Ray head asks cloud metadata services where it is.
        Path(home, "ray_bootstrap_config.yaml").write_text("cluster_name: test\n")
        settings = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        script = [sys.executable, ROOT / "tests/ray_cluster.py", *shlex.split(line), f"hydra.sweep.dir={Path.cwd()}/s"]
        subprocess.run([*isolate, *script], env=os.environ | settings, check=True, timeout=400)
    assert rows_of("s/results.csv") == expected


@pytest.mark.slow
def test_a_requeued_job_continues_from_its_checkpoint(rlrun_cli):
    line = f"{TINY['lstm_sac']} env=gym env.id=toy_envs:Slow-v0 env.kwargs.brake=brake steps=1500 eval.every=500"
    Path("brake").touch()
    process = start(f"-m {line} hydra/launcher=submitit_local hydra.sweep.dir=s")
    wait_for(lambda: list(Path("s").glob("jobs/0/checkpoints/step*")))
    _, worker = (
        p for p in psutil.Process(process.pid).children(recursive=True) if "rlrun.sweep.fork_server" in p.cmdline()
    )
    # The signal by which Slurm tells submitit that a job is being pre-empted.
    worker.parent().parent().send_signal(signal.SIGUSR2)
    wait_for(lambda: summary_of("s/jobs/0")["status"] == "interrupted")
    Path("brake").unlink()
    finish(process)
    rlrun_cli(f"{line} hydra.run.dir=alone")
    assert rows_of("alone/metrics.csv") == rows_of("s/jobs/0/metrics.csv")
    assert len(list(Path("s/jobs/0/tensorboard").iterdir())) == 2


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_a_job_that_its_launcher_loses_spares_the_rest(rlrun_cli, echoes, launcher):
    line = f"-m {QUICK_ECHO} agent._target_=echo_env.Assassin agent.score=0,1,2 hydra/launcher={launcher}"
    assert "The launcher lost this job" in finish(start(f"{line} hydra.sweep.dir=s"), status=1).err
    assert [row["status"] for row in rows_of("s/results.csv")] == ["failed", "finished", "finished"]


@pytest.mark.slow
def test_a_resume_leaves_a_running_jobs_folder_alone(rlrun_cli, echoes):
    rlrun_cli(f"-m {QUICK_ECHO} steps=200 hydra.sweep.dir=s")
    with sole_writer(Path("s/jobs/0")):
        process = start("resume s steps=300")
        assert "Waiting for jobs/0" in process.stdout.readline()
        assert stored_config("s/jobs/0")["steps"] == 200
    finish(process)
    assert summary_of("s/jobs/0")["steps"] == 300


SEARCH = "experiment=tune_gtd runs=2 steps=300 eval.every=0 'alpha=choice(0.02,50)' eta=1 'lmbda=range(0,1,0.25)'"


@pytest.mark.slow
def test_optuna_minimises_error_outlives_divergence_and_resumes_into_its_database(rlrun_cli):
    line = f"{SEARCH} hydra.sweeper.sampler.n_startup_trials=2"
    rlrun_cli(f"{line} hydra.sweeper.n_trials=6 hydra.sweep.dir=whole")
    rlrun_cli(
        f"{line} hydra.sweeper.storage=sqlite:///x.db hydra.sweeper.study_name=x "
        "hydra.sweeper.n_trials=3 hydra.sweep.dir=s"
    )
    rlrun_cli("resume s hydra.sweeper.n_trials=6")
    rows = rows_of("s/results.csv")
    assert rows == rows_of("whole/results.csv") and {row["status"] for row in rows} == {"finished", "diverged"}
    best, study = (
        yaml.safe_load(Path("s/optimization_results.yaml").read_text()),
        optuna.load_study(study_name="x", storage="sqlite:///x.db"),
    )
    assert best["best_value"] == study.best_value == min(float(row["auc"]) for row in rows)
    assert [trial.params["agent.lmbda"] for trial in study.trials] == [float(row["agent.lmbda"]) for row in rows]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("range(0,1,0.3)", [0.0, 0.3, 0.6, 0.9]),
        ("range(0.1,0.4,0.1)", [0.1, 0.2, 0.3]),
        ("range(0,0.9,0.3)", [0.0, 0.3, 0.6]),
        ("range(1,0,-0.3)", [1.0, 0.7, 0.4, 0.1]),
        ("range(10,0,-3)", [10, 7, 4, 1]),
        ("range(0.5,0.6,7)", [0.5]),
        ("int(range(1e3,4e3,1e3))", [1000, 2000, 3000]),
        ("float(range(stop=int(2.5),start=0))", [0.0, 1.0]),
        ("sort(range(0,1,0.3),reverse=true)", [0.9, 0.6, 0.3, 0.0]),
        ("sort(range(10,0,-3))", [1, 4, 7, 10]),
        ("range(0,1e-30,3e-31)", [0.0, 3e-31, 6e-31, 9e-31]),
        ("range(1,1.0000000000003,1e-13)", [1.0, 1.0000000000001, 1.0000000000002]),
        ("range(0,1,0.3333333333333333)", [0.0, 0.3333333333333333, 0.6666666666666666, 0.9999999999999999]),
        ("0,false,1,1.0,[2]", [0, False, 1, 1.0, [2]]),
    ],
)
def test_an_axis_holds_exactly_its_values_in_a_grid_and_in_a_search(text, values):
    assignment = read_assignment(f"x={text}")
    assert repr(axis_values(assignment, None)) == repr(values)
    axis = Axis(stored_axis(assignment, None))
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = {repr(axis.from_optuna(study.ask({"x": axis.distribution}).params["x"])) for _ in range(50)}
    assert drawn == set(map(repr, values))
    for value in values:
        optuna.trial.create_trial(params={"x": axis.for_optuna(value)}, distributions={"x": axis.distribution}, value=0)


@pytest.mark.slow
def test_a_search_neither_repeats_nor_labels_an_agent_by_an_axis_that_it_lacks(rlrun_cli):
    search = "hydra/sweeper=optuna hydra/sweeper/sampler=grid hydra.sweeper.n_trials=2 hydra.sweep.dir=s"
    rlrun_cli(f"-m agent=td,gtd steps=5 runs=1 eta=1,2 {search}")
    rlrun_cli("resume s hydra.sweeper.n_trials=9")
    points = sorted((row["agent"], row["agent.eta"]) for row in rows_of("s/results.csv"))
    assert points == [("gtd", "1"), ("gtd", "2"), ("td", "")]


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("env=random_walk env.states=5,7", "changes env.states"),
        ("objective=auc,final", "cannot be compared"),
        ("hydra.sweeper.study_name=x", "storage, which is not set"),
        ("'runs=tag(log,range(1,9))'", "is for an interval"),
        ("hydra.sweeper.direction=minimize", "Unknown key hydra.sweeper.direction"),
        ("hydra/sweeper/sampler=motpe", "Did you mean tpe"),
    ],
)
def test_a_search_that_would_mislead_is_refused(rlrun_cli, override, words):
    assert words in rlrun_cli(f"-m agent=td hydra/sweeper=optuna lmbda=0,1 {override}", status=2).err


@pytest.mark.slow
def test_a_search_whose_trials_all_fail_names_no_best(rlrun_cli, echoes):
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=1 agent.score=1,2 hydra.sweep.dir=s"
    rlrun_cli(f"-m {QUICK_ECHO} agent.fails_below=1 {search}", status=1)
    assert Path("s/results.csv").exists() and not Path("s/optimization_results.yaml").exists()


@pytest.mark.slow
def test_a_stored_search_that_names_retired_options_resumes(rlrun_cli):
    shutil.copytree(DATA / "format_2/stopped_search", "s")
    plan = json.loads(Path("s/sweep.json").read_text())
    plan["arguments"].remove("agent.alpha=interval(0.01,0.1)")
    plan["arguments"] += [
        "hydra.sweeper.search_space={alpha:{type:float,low:0.01,high:0.1}}",
        "hydra.sweeper.direction=minimize",
        "hydra.sweeper.max_failure_rate=0.5",
        "hydra.sweeper.study_name=x",
        "hydra/sweeper/sampler=motpe",
    ]
    Path("s/sweep.json").write_text(json.dumps(plan))
    rlrun_cli("resume s")
    expected = json.loads((DATA / "format_2/stopped_search.json").read_text())["resumed"]
    assert [row["agent.alpha"] for row in rows_of("s/results.csv")] == [row["agent.alpha"] for row in expected]
    assert [row["status"] for row in rows_of("s/results.csv")] == ["finished"] * 3


def test_a_setting_that_a_search_repeats_is_listed_once(rlrun_cli):
    search = "hydra/sweeper=optuna hydra/sweeper/sampler=random hydra.sweeper.n_trials=5 hydra.sweep.dir=s"
    # With so small a step size, both settings score the same, and must still be told apart.
    table = rlrun_cli(f"-m agent=td steps=5 runs=1 alpha=1e-300 lmbda=0.25,0.75 {search}").out.partition("Best")[2]
    assert len(rows_of("s/results.csv")) == 2 and len({row["auc"] for row in rows_of("s/results.csv")}) == 1
    assert [table.count(f"\n{value} ") for value in (0.25, 0.75)] == [1, 1]


@pytest.mark.slow
def test_a_search_imports_once_gives_each_trial_a_process_and_takes_a_functions_further_keys(rlrun_cli, echoes):
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=3 hydra.sweeper.n_jobs=1 'agent.score=interval(0,1)'"
    further = "hydra.sweeper.custom_search_space=echo_env.suggest hydra.sweep.dir=s"
    rlrun_cli(f"-m {QUICK_ECHO} agent._target_=echo_env.Foundling {search} {further}")
    assert stored_config("s/jobs/0")["env"]["kwargs"] == {"size": 7}
    servers, workers = zip(*(map(int, path.stem.split("-")) for path in Path().glob("*.pids")), strict=True)
    assert len(set(servers)) == 1 and len(set(workers)) == 3 and not psutil.pid_exists(servers[0])


@pytest.mark.slow
def test_optuna_maximises_return():
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=2 'agent.lr=interval(0.001,0.1)'"
    finish(start(f"-m {TINY['lstm_sac']} {search} hydra.sweep.dir=s"))
    finals = [float(row["final"]) for row in rows_of("s/results.csv")]
    assert yaml.safe_load(Path("s/optimization_results.yaml").read_text())["best_value"] == max(finals) > min(finals)


def test_a_missing_plugin_gives_the_install_command():
    with pytest.raises(InputError, match=r'pip install "\.\[slurm\]"'), plain_errors():
        raise MissingConfigException("absent", "hydra/launcher/submitit_slurm", ["basic"])
