"""The manual's examples run, its links lead somewhere, and the package installs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, TINY, assert_same_run, configure, summary_of, write_files

import rlrun

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXTENDING = (ROOT / "docs/extending.md").read_text()


def commands(text):
    return re.findall(
        r"^rlrun (.*?)(?: +#.*)?$", "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), re.MULTILINE
    )


def test_the_examples_of_extending_learn(rlrun_cli):
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    corridor, chain, _, _, climber, *_ = commands(EXTENDING)
    for name, line in {"chain": chain, "climber": climber}.items():
        rlrun_cli(f"{line.partition(' hydra.run')[0]} hydra.run.dir={name}")
    assert "length: 4" in rlrun_cli(f"{corridor} --cfg job").out
    assert summary_of("chain")["final"] < 0.05
    assert summary_of("climber")["final"] > 100
    rlrun_cli(f"{climber} steps=20 hydra.run.dir=resumed")
    rlrun_cli("resume resumed steps=40")
    assert_same_run("climber", "resumed")
    rlrun_cli("eval climber eval.episodes=2 env.kwargs.max_episode_steps=9 video=film.gif trace=trace.npz")
    trace, policy = np.load("trace.npz"), rlrun.load("climber", trust_code=True)
    assert [policy.act(seen) for seen in trace["observations"]] == trace["actions"].tolist()
    assert len(trace["actions"]) == 18 and Path("film.gif").read_bytes().startswith(b"GIF")


@pytest.mark.slow
def test_the_tutorials_commands_give_what_it_says(rlrun_cli):
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("outputs"))
    text = (ROOT / "docs/tutorial.md").read_text()
    printed = "".join(rlrun_cli(line).out for line in commands(text))
    assert summary_of("outputs/first")["final"] > -250 and summary_of("outputs/corridor")["final"] == -3
    for line in re.findall(r"^(?:e?td |0\.00|Points).*", text, re.MULTILINE):
        assert line in printed
    assert Path("outputs/sweep/report.html").is_file() and summary_of("outputs/cell")["status"] == "finished"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_single_runs_compose(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for line in commands(text):
        if "=" in shlex.split(line)[0] and "env=stream" not in line:
            assert configure(line).steps > 0


@pytest.fixture
def from_the_wheel():
    """The variables of a Python that has the wheel. With -S it leaves out the editable install."""
    shutil.copytree(
        ROOT, "source", ignore=shutil.ignore_patterns(".*", "outputs", "*.egg-info", "__pycache__", "build")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "source"], check=True, capture_output=True
    )
    (wheel,) = Path("source/dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall("installed")
    return {"PYTHONPATH": f"{Path('installed').absolute()}:{sysconfig.get_path('purelib')}"}


def test_the_wheel_has_every_file_and_works_beside_its_clone(from_the_wheel):
    shipped = {path.relative_to("installed") for path in Path("installed/rlrun").rglob("*.*")}
    sources = {path.relative_to("source") for path in Path("source/rlrun").rglob("*.*")}
    assert shipped == sources | {Path("rlrun", path.relative_to("source")) for path in Path("source/conf").rglob("*.*")}
    command = [sys.executable, "-S", "-m", "rlrun", "agent=gtd", "--cfg=job"]
    # At the top of a clone, `python -m` finds the clone's package first, as in a launcher's jobs.
    for folder in (".", "source"):
        assert b"kind: gtd" in subprocess.run(command, cwd=folder, env=from_the_wheel, capture_output=True).stdout


def test_the_wheel_trains_and_resumes_the_example_cell_from_an_empty_folder(rlrun_cli, from_the_wheel):
    Path("empty").mkdir()
    shutil.copy(ROOT / "docs/examples/min_gru.py", "empty")
    line = f"{TINY['lstm_sac']} agent.cell=min_gru:MinGru"
    for step in [f"{line} steps=100 hydra.run.dir=run", "resume run steps=200"]:
        command = [sys.executable, "-S", "-P", "-m", "rlrun", *shlex.split(step)]
        subprocess.run(command, cwd="empty", env=from_the_wheel, check=True, capture_output=True)
    rlrun_cli(f"{line} import_path=[empty] hydra.run.dir=whole")
    assert_same_run("whole", "empty/run")


@pytest.mark.slow
def test_setup_names_a_wrong_python_mends_a_half_made_venv_and_retries_a_failed_install():
    shutil.copytree(ROOT / "scripts", "scripts")
    # With no index, the install fails at once.
    write_files({"pyproject.toml": "[project]\nname = 'x'", "constraints.txt": "", ".venv/bin/python": ""})
    write_files({"old": '#!/bin/sh\n[ "$1" = --version ] && echo Python 3.9.2'})
    Path("old").chmod(0o755)
    for python, words in (("./old", "./old is Python 3.9.2"), (sys.executable, "The install failed")):
        variables = {"PATH": os.environ["PATH"], "PYTHON": python, "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
        result = subprocess.run(["scripts/run", "--version"], env=variables, capture_output=True, text=True)
        assert result.returncode == 1 and words in result.stderr and not list(Path(".venv").glob("installed*"))
    assert Path(".venv/bin/pip").exists()
