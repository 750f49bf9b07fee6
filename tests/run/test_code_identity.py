"""Results belong to the code that made them."""

import shutil
import sys
from pathlib import Path

import pytest
from support import column, rows_of, summary_of, write_files

import rlrun
from rlrun.run.fingerprint import fingerprint

OWN = """import gymnasium, rlrun
from prizes import PAY

class Paying(gymnasium.Wrapper):
    def __init__(self, **others):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.pay = PAY

class Scorer(rlrun.Trainer):
    def __init__(self, config):
        self.score = 1 * rlrun.make_env(config).pay
    def advance(self, to_step):
        self.step = to_step
    def evaluate(self):
        return {"return_mean": self.score}
    def state(self):
        return {}
    def restore(self, state):
        pass
    adopt = restore
"""
RUN = "--config-dir conf agent=scorer env=gym env.id=own:Paying steps=1"


@pytest.fixture
def fresh_cli(rlrun_cli, monkeypatch):
    """As if each command were a new process."""
    write_files({"a/own.py": OWN, "a/prizes.py": "PAY = 1\n", "a/conf/agent/scorer.yaml": "_target_: own.Scorer"})
    monkeypatch.chdir("a")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = sys.path.copy()

    def run(line, status=0):
        try:
            return rlrun_cli(line, status)
        finally:
            sys.path[:] = path
            for name in ("own", "prizes"):
                sys.modules.pop(name, None)

    return run


def settings_in(fresh_cli, folder):
    fresh_cli(f"report {folder}")
    (table,) = Path(folder, "report").glob("*-all-runs-runs.csv")
    return [(row["task"], row["setting"]) for row in rows_of(table)]


def test_runs_are_pooled_only_if_their_code_does_the_same(fresh_cli):
    fresh_cli(f"{RUN} seed=0 hydra.run.dir=out/0")
    write_files({"prizes.py": '"""What is paid."""\n\nPAY = (\n    1  # one\n)\n'})
    fresh_cli(f"{RUN} seed=1 hydra.run.dir=out/1")
    write_files({"own.py": OWN.replace("1 *", "2 *")})
    fresh_cli(f"{RUN} seed=0 hydra.run.dir=out/2")
    write_files({"prizes.py": "PAY = 5\n"})
    fresh_cli(f"{RUN} seed=0 hydra.run.dir=out/3")
    first, same, other_agent, other_env = settings_in(fresh_cli, "out")
    assert first == same
    assert other_agent[0] == first[0] and other_agent[1] != first[1]
    assert other_env[0] != first[0]
    assert "not counted again" not in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    "entry",
    [
        "from . import rules",
        "def make():\n    from pack.rules import pay\n    return pay()",
        "register('A-v0', entry_point='pack.rules:pay')",
        "rules = importlib.import_module('pack.rules')",
    ],
)
def test_a_fingerprint_follows_every_kind_of_import(entry):
    def with_pay(pay):
        files = {"pack/__init__.py": f"{entry}\nrules.pay", "pack/rules.py": f"def pay():\n    return {pay}"}
        write_files(files)
        return fingerprint({"id": "pack:make"}, [Path.cwd()])

    assert with_pay("1") == with_pay("( 1 )  # one") != with_pay("2")


def test_a_copied_project_uses_its_own_code_and_a_moved_run_is_offered_the_recorded(fresh_cli, monkeypatch, tmp_path):
    fresh_cli(f"{RUN} hydra.run.dir=out/run")
    fresh_cli(f"{RUN} hydra.run.dir=../outside")
    shutil.copytree(".", "../b")
    write_files({"../b/prizes.py": "PAY = 7\n"})
    result = fresh_cli("eval ../b/out/run")
    assert "return 7" in result.out and "code has changed" in result.err
    monkeypatch.chdir("../b")
    assert "return 1" in fresh_cli("eval ../a/out/run").out
    for run in ("out/run", "../outside"):
        assert "return 7" in fresh_cli(f"eval {run}").out
    fresh_cli("rerun out/run hydra.run.dir=again")
    assert summary_of("again")["final"] == 7

    monkeypatch.chdir(tmp_path)
    shutil.rmtree("a")
    offer = fresh_cli("rerun outside", status=2).err.partition("recorded code, add ")[2]
    fresh_cli(f"rerun outside hydra.run.dir=recorded {offer}")
    assert summary_of("recorded")["final"] == 1


@pytest.mark.slow
def test_what_differs_only_from_seed_to_seed_splits_no_setting(fresh_cli):
    fresh_cli(f"-m {RUN} seed=0,1 'env.kwargs.port=${{hydra:job.num}}' hydra.sweep.dir=old")
    assert len(set(settings_in(fresh_cli, "old"))) == 1
    for seed in (0, 1):
        fresh_cli(f"{RUN} seed={seed + 10} init_from=old/jobs/{seed} hydra.run.dir=new/{seed}")
    fresh_cli(f"{RUN} seed=12 hydra.run.dir=new/cold")
    first, second, cold = settings_in(fresh_cli, "new")
    assert first == second != cold
    fresh_cli(f"-m {RUN} seed=0,1 'init_from=old/jobs/${{seed}}' hydra.sweep.dir=swept")
    shutil.rmtree("old")
    assert len(set(settings_in(fresh_cli, "swept"))) == 1
    assert rlrun.results("swept")["init_from"].nunique() == 2


def test_a_moved_search_runs_its_further_trials_with_its_own_code(fresh_cli, monkeypatch, tmp_path):
    search = "hydra/sweeper=optuna hydra.sweeper.n_trials=1 'env.kwargs.x=interval(0,1)' hydra/sweeper/sampler=random"
    fresh_cli(f"-m {RUN} {search} hydra.sweep.dir=out/s")
    monkeypatch.chdir(tmp_path)
    shutil.move("a", "b")
    write_files({"b/prizes.py": "PAY = 7\n"})
    assert "Your code changed" in fresh_cli("resume b/out/s hydra.sweeper.n_trials=2").err
    assert column("b/out/s/results.csv", "final") == [1, 7]
