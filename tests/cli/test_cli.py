import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from support import ROOT, TINY, configure, finish, rows_of, start, summary_of

from rlrun.compose.search_path import BUILT_IN


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("agent=LSTM_SAC", "Did you mean lstm_sac?"),
        ("agent=null", "Unknown agent"),
        ("env=Pendulum-v1", "env=gym env.id=Pendulum-v1"),
        ("experiment=colision_study", "Did you mean collision_study?"),
        ("agent.aplha=0.1", "Did you mean agent.alpha?"),
        ("agent=td agent.aplha=0.1", "Did you mean alpha?"),
        ("agent=td eta=2", "belongs to: gtd"),
        ("agent=abtd lmbda=0.5", "zeta"),
        ("stpes=5", "Did you mean steps?"),
        ("eval.evry=5", "Did you mean every?"),
        ("seed.x=5", "seed"),
        ("agent.gamma=1.5", "agent.gamma=1.5: it should be less than or equal to 1"),
        ("agent.lr=nan", "finite"),
        ("steps=1.5", "steps=1.5"),
        ("steps=true", "not true or false"),
        ("seed=-1", "seed=-1"),
        ("threads=0", "auto or a whole number"),
        ("agent=pursuit agent.control=both", "'central', 'shared' or 'concurrent'"),
        ("agent=td env=pendulum", "Valid for td: env=baird"),
        ("agent=sac buffer=lstm_replay", "Valid: buffer=transition_replay"),
        ("runs=3", "runs is for linear"),
        ("agent=td eval.mode=interleaved", "not for prediction"),
        ("env=gym", "env.id is required"),
        ("env=gym env.id=Pendlum-v1", "Did you mean: `Pendulum`?"),
        ("env=gym env.id=no_such_module:Name-v0", "no_such_module"),
        ("env.kwargs.gravity=1", "gravity"),
        ("env.observe=[5]", "env.observe=[5]"),
        ("env=mdp env.path=absent.json", "No such file"),
        ("env=pettingzoo env.id=no_such_module", "no_such_module"),
        ("env=pursuit env.n_evaders=200", "cannot fit"),
        ("env=pursuit env.constraint_window=0.1", "cannot fit"),
        ("env=pursuit env.curriculum=[{step:1,options:{obs_range:3}}]", "cannot change in a curriculum"),
        ("buffer.capacity=1e12", "The replay buffer would take"),
        ("buffer.batch_size=1e9", "One batch would take"),
        ("agent.hidden=1e6", "The networks would take"),
        ("env=pursuit buffer.envs=1e9", "One rollout would take"),
        ("agent=td runs=1e10", "The learners would take"),
        ("agent=td alpha=0.1,0.2", "add -m"),
        ("steps", "Unknown command"),
        ("resum x", "Did you mean resume?"),
        ("seed=1 steps = 5", "no spaces"),
        ("agent.layers=[1,", "Cannot read"),
        ("steps=${nothing}", "nothing"),
        ("hydra.sweep.dir=x", "add -m"),
        ("hydra.nothing=x", "hydra.nothing"),
        ("--config-dir absent", "not a folder"),
        ("init_from=absent", "does not exist"),
        ("resume", "A folder is needed"),
        ("resume .", "not the folder of a run"),
        ("eval .", "holds no checkpoint"),
        ("export absent", "does not exist"),
        ("report .", "holds no run"),
        ("-m agent=td,gtd alpha=0.1,-1", "agent.alpha=-1"),
        ("-m agent=td,etd eta=1,2", "agent.eta"),
        ("-m agent=td,lstm_sac env=collision", "do not go together"),
        ("-m env=gym env.id=CartPole-v1,Nothing-v0", "Nothing"),
        ("-m agent=td seed=0,1,-1", "seed=-1"),
        ("-m agent=td alpha=range(1,1e9) lmbda=0,1", "the limit is 10,000,000"),
        ("-m agent=td seed=0,1 init_from=absent", "does not exist"),
        ("-m seed=range(200000)", "the limit is 100,000"),
        ("-m agent=td alpha=interval(0.1,0.2)", "needs hydra/sweeper=optuna"),
        ("-m agent=td alpha=geomspace(0,1,3)", "positive ends"),
        ("-m agent=td hydra/sweeper=optuna lmbda=interval(0,2)", "agent.lmbda=2"),
        ("-m agent=td alpha=0.1,0.2 lmbda=0,0.5,1 hydra.sweeper.zip=[alpha,lmbda]", "alpha has 2, agent.lmbda has 3"),
        ("-m agent=td alpha=0.1,0.2 seed=0,1 hydra.sweeper.zip=[alpha,sede]", "Did you mean seed?"),
        ("-m agent=td seed=0,1 hydra.sweep.dir=s${seed}", "Put what differs between jobs in hydra.sweep.subdir"),
        ("-m agent=td seed=0,1 hydra.sweep.subdir=${steps}", "another job writes too"),
        ("-m agent=td seed=0,1 hydra.sweep.subdir=../${seed}", "inside the sweep's"),
        ("-m experiment=tune_gtd,collision_study", "differ in hydra/sweeper"),
        ("-m ~agent.nothing seed=0,1", "no such key"),
        ("agent.layers.5=8", "is a list of 2"),
        ("env.kwargs.g=???", "env.kwargs.g is required"),
        ("rerun .", "holds no checkpoint"),
        ("-m hydra/launcher=jobilb", "Did you mean joblib?"),
    ],
)
def test_bad_input_is_explained_and_starts_nothing(rlrun_cli, line, message):
    error = rlrun_cli(line, status=2).err
    assert message in error and "Traceback" not in error and len(error) < 900
    assert not list(Path().iterdir())


def test_numbers_and_aliases_as_people_type_them():
    assert configure("steps=1e5").steps == configure("steps=100_000").steps == 100_000
    assert (
        configure("task=collision alpha=1e-3 lambda=0.9").agent.model_dump().items()
        >= {"alpha": 0.001, "lmbda": 0.9}.items()
    )
    assert configure("agent=td alpha=.5 lmbda=1").agent.model_dump().items() >= {"alpha": 0.5, "lmbda": 1.0}.items()
    assert configure("agent=td alpha=2^-3").agent.alpha == 0.125
    assert configure("eval.every=${steps} steps=7").eval.every == 7


def test_partners_and_tuned_values():
    assert (configure("agent=gtd").env.kind, configure("env=rooms").agent.kind) == ("collision", "td")
    assert (configure("env=rooms").steps, configure("agent=rnn_sac").buffer.kind) == (50_000, "rnn_replay")
    assert (configure("").buffer.burn_in, configure("tuned/pair=null").buffer.burn_in) == (4, 48)
    assert configure("env=pursuit_small").buffer.kind == "rollout"


@pytest.mark.parametrize("path", sorted(BUILT_IN.glob("tuned/pair/*-*.yaml")), ids=lambda path: path.stem)
def test_every_tuned_pair_is_valid_and_applies(path):
    line = "agent={} env={}".format(*path.stem.split("-"))
    assert configure(line) != configure(f"{line} tuned/pair=null")


def test_list_names_every_choice(rlrun_cli):
    words = rlrun_cli("list").out.split()
    for group in ("agent", "env", "buffer", "experiment"):
        assert {path.stem for path in (ROOT / "conf" / group).glob("*.yaml")} <= set(words)


@pytest.mark.slow
def test_hydras_flags(rlrun_cli, monkeypatch):
    assert yaml.safe_load(rlrun_cli("agent=gtd eta=4 --cfg job --resolve").out)["agent"]["eta"] == 4
    assert "zeta: 0.5" in rlrun_cli("agent=abtd --help").out
    assert "--shell-completion" in rlrun_cli("--hydra-help").out
    assert "agent/lstm_sac" in finish(start("--info defaults")).out
    assert "steps=N" in rlrun_cli("resume --help").out
    monkeypatch.setenv("COMP_LINE", "rlrun agent=gtd agent.et")
    assert finish(start("-sc query=bash")).out.split() == ["agent.eta="]


@pytest.mark.parametrize(
    ("line", "absent"),
    [("--help", {"torch", "tensorflow", "numba", "numpy", "hydra"}), (TINY["gtd"], {"torch", "tensorflow"})],
)
def test_only_what_is_needed_is_imported(line, absent):
    log = finish(start(line, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})).err
    imported = {row.rpartition("|")[2].strip() for row in log.splitlines()}
    assert "rlrun" in imported and not imported & absent


def test_users_own_files_extend_built_in_ones(rlrun_cli):
    for name, text in {
        "agent/mine": "defaults: [gtd, _self_]\nalpha: 1e-3",
        "experiment/short": "# @package _global_\nsteps: 1e2\nruns: 2",
        "buffer/narrow": "defaults: [lstm_replay, _self_]\nwindow: 3",
        "agent/typo": "defaults: [td, _self_]\naplha: 1",
        "agent/bare": "alpha: 1",
        "env/rooms": "defaults: [collision]",
    }.items():
        Path(f"my conf/{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        Path(f"my conf/{name}.yaml").write_text(text)
    flag = "--config-dir 'my conf'"
    assert "env/rooms.yaml is shadowed" in rlrun_cli(f"{flag} agent=mine experiment=short hydra.run.dir=run").err
    stored = yaml.safe_load(Path("run/.hydra/config.yaml").read_text())
    assert (stored["agent"]["alpha"], stored["env"]["kind"], stored["steps"]) == (0.001, "collision", 100)
    assert "window: 3" in rlrun_cli(f"{flag} buffer=narrow --cfg job").out
    assert "Did you mean alpha?" in rlrun_cli(f"{flag} agent=typo", status=2).err
    assert "defaults: [NAME, _self_]" in rlrun_cli(f"{flag} agent=bare", status=2).err
    assert "Rename your file" in rlrun_cli(f"{flag} env=rooms", status=2).err
    assert " mine " in rlrun_cli(f"list {flag}").out


def test_overrides_on_resume_apply_or_are_refused_by_name(rlrun_cli):
    rlrun_cli(f"{TINY['gtd']} hydra.run.dir=run")
    for override, name in (
        ("alpha=0.5", "agent.alpha"),
        ("seed=1", "seed"),
        ("env=rooms", "env"),
        ("steps=5", "steps=5"),
        ("x=1", "x"),
    ):
        assert name in rlrun_cli(f"resume run {override}", status=2).err
    assert "Nothing is left" in rlrun_cli("resume run").out
    rlrun_cli("resume run steps=400 eval.every=100 checkpoint.keep=1")
    assert [row["step"] for row in rows_of("run/metrics.csv")][-3:] == ["200", "300", "400"]
    assert len(list(Path("run/checkpoints").glob("step*"))) == 1


@pytest.mark.parametrize("switch", ["eval.mode=off", "eval.every=0"])
def test_evaluation_can_be_turned_off(rlrun_cli, switch):
    rlrun_cli(f"{TINY['sac']} {switch} hydra.run.dir=run")
    assert rows_of("run/metrics.csv") == [] and summary_of("run")["status"] == "finished"


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "rlrun", "agent=td", "steps=400000", "eval.every=20000"]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert process.returncode == 0
    assert all(part in shown.decode() for part in ("━", "/s", " left", "rmsve", "Folder: outputs/"))
