"""Runs from a script and from a real Jupyter kernel, and their results as tables."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
from support import DATA, ROOT, TINY, assert_same_run, column, finish, rows_of, summary_of, wait_for

import rlrun

FROM_A_SCRIPT = """
import logging, os, signal, sys
import gymnasium, rlrun

class Coin(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, PRIZE, True, False, {}

PRIZE = 7.0
gymnasium.register("Coin-v0", Coin)
def state():
    return os.getcwd(), dict(os.environ), [*map(signal.getsignal, (2, 15))], [*logging.root.handlers], [*sys.path]
before = state()
runs = [rlrun.train(*line.split()) for line in sys.argv[1:]]
assert state() == before and "hydra" not in sys.modules
assert runs[1].summary["final"] == PRIZE
assert set(rlrun.multirun(*sys.argv[2].split(), "env.id=__main__:Coin", "seed=1,2")["final"]) == {PRIZE}
assert len(rlrun.curves()) > len(rlrun.results()) == 4 and not {"torch", "tensorflow", "numba"} & set(sys.modules)
assert len(runs[0].policy().state) and runs[1].policy().act(0) in (0, 1)
"""


def script(text, *arguments, **options):
    Path("script.py").write_text(text)
    command = [sys.executable, "script.py", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lstm_sac", "pursuit"])
def test_a_script_trains_any_family_on_its_own_env_and_is_left_as_it_was(name):
    result = finish(script(FROM_A_SCRIPT, TINY[name], "agent=sac env=gym env.id=Coin-v0 steps=5 eval.episodes=1"))
    assert "Only this program defines Coin-v0" in result.err and "0/200 steps" in result.out


def test_train_gives_what_the_command_line_does(rlrun_cli):
    run = rlrun.train(*TINY["gtd"].split(), "label=_my $run (1)", "hydra.run.dir=a b")
    rlrun_cli(f"{TINY['gtd']} hydra.run.dir=typed")
    assert_same_run(run.folder, "typed")
    assert run.folder == Path.cwd() / "a b" and run.config["label"] == "_my $run (1)"
    assert run.metrics["rmsve_mean"].tolist() == column("typed/metrics.csv", "rmsve_mean")
    (row,) = rlrun.results(run.folder).to_dict("records")
    assert (row["auc"], row["agent.lmbda"], row["status"]) == (run.summary["auc"], 0.5, "finished")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["agent=gtd", "agent.alpah=1"], "Did you mean alpha?"),
        (["experiment=figure_12_6"], "Use rlrun.multirun"),
        (["--help"], "takes KEY=VALUE"),
        ([["agent=gtd"]], "a string of its own"),
    ],
)
def test_a_mistake_raises(overrides, words):
    with pytest.raises(rlrun.InputError, match=words):
        rlrun.train(*overrides)
    assert not Path("outputs").exists()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_or_the_callers_death_leaves_a_run_that_resumes(number):
    line = "agent=td env=boyan runs=2 steps=1e9 eval.every=1e5 hydra.run.dir=run"
    # A shell's background job begins with Ctrl-C ignored.
    text = "import rlrun, signal, sys\nsignal.signal(2, signal.default_int_handler)\nrlrun.train(*sys.argv[1:])"
    process = script(text, *line.split())
    wait_for(lambda: Path("run/metrics.csv").exists() and len(rows_of("run/metrics.csv")) > 1)
    process.send_signal(number)
    assert ("KeyboardInterrupt" in finish(process, -number).err) == (number == signal.SIGINT)
    wait_for(lambda: rlrun.results("run")["status"].tolist() == ["interrupted"])
    steps = summary_of("run")["steps"] + 10
    assert rlrun.resume("run", f"steps={steps}").summary["steps"] == steps


def test_tables_hold_every_point_of_what_release_1_stored():
    shutil.copytree(DATA / "format_1", "old")
    results, curves = rlrun.results("old"), rlrun.curves("old")
    assert "unreadable" not in set(results["status"])
    for path in Path("old").glob("*/results.csv"):
        finished = [row for row in rows_of(path) if row["status"] == "finished"]
        own = rlrun.results(path.parent).query("status == 'finished'")
        assert own["auc"].tolist() == [float(row["auc"]) for row in finished]
        if finished and "agent.alpha" in finished[0]:
            assert own["agent.alpha"].tolist() == [float(row["agent.alpha"]) for row in finished]
    assert set(results.query("status == 'finished'")["folder"]) <= set(curves["folder"])
    fused = curves[[Path(folder, "settings.json").exists() for folder in curves["folder"]]].query(
        "status == 'finished'"
    )
    means = fused.groupby(["folder", "auc"])["rmsve_mean"].mean()
    assert len(means) > 1
    np.testing.assert_allclose(means, means.index.get_level_values("auc"), rtol=0.01)


@pytest.mark.slow
def test_the_example_notebook_runs_in_a_kernel(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbformat.read(ROOT / "docs/examples/tour.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    assert any("\r" in output.get("text", "") for output in outputs)
