"""A finished run keeps its results, what can be repaired is, and scores mean what they say."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import DATA, TINY, column, rows_of, stored_config, stored_state, summary_of, write_files

SCRIPTED = """import rlrun
class Scripted(rlrun.Trainer):
    def __init__(self, config, scores):
        self.config, self.scores = config, scores
    def advance(self, to_step):
        self.step = to_step
    def evaluate(self):
        return {"return_mean": self.scores[self.step] / self.config.eval.episodes, "seed_mean": self.config.eval_seed}
    def state(self):
        return {"step": self.step}
    def restore(self, state):
        pass
    def adopt(self, state):
        self.step = state["step"]
"""
RUN = "--config-dir conf agent=scripted env=cartpole steps=4 eval.every=1 eval.episodes=1 checkpoint.every=1"


@pytest.fixture(autouse=True)
def scripted():
    write_files(
        {"scripted.py": SCRIPTED, "conf/agent/scripted.yaml": "_target_: scripted.Scripted\nscores: [0,1,9,3,4,5,7,6]"}
    )


def results_in(folder):
    names = ["metrics.csv", "curve.png", "curves.npz", "weights.npy"]
    files = {path: path.stat().st_mtime_ns for name in names for path in Path(folder).rglob(name)}
    return files, {key: summary_of(path.parent)[key] for path in files for key in ("final", "auc", "status", "steps")}


@pytest.mark.parametrize("line", [RUN, TINY["gtd"]])
def test_only_extending_trains_a_finished_run(rlrun_cli, line):
    rlrun_cli(f"{line} hydra.run.dir=run")
    before = results_in("run")
    shutil.rmtree("run/checkpoints")
    for change in ("label=x", "checkpoint.keep=5", "stop.seconds=1000", ""):
        rlrun_cli(f"resume run {change}")
    assert stored_config("run")["label"] == "x"
    for change, cause in (("steps=2", "behind"), ("eval.episodes=7", "rlrun eval"), ("steps=300", "no checkpoint")):
        assert cause in rlrun_cli(f"resume run {change}", status=2).err
    Path("run/summary.json").write_text("")
    rlrun_cli("resume run")
    assert results_in("run") == before


def test_a_finished_sweep_takes_a_label_and_repairs_its_jobs(rlrun_cli):
    rlrun_cli(f"-m {TINY['gtd']} alpha=0.01,0.02 hydra.sweep.dir=sweep")
    before, table = results_in("sweep"), rows_of("sweep/results.csv")
    Path("sweep/jobs/0/summary.json").write_text("{")
    rlrun_cli("resume sweep label=x")
    assert stored_config("sweep/jobs/0")["label"] == "x"
    assert (results_in("sweep"), rows_of("sweep/results.csv")) == (before, table)


def test_a_sweep_does_not_train_over_a_finished_job_that_has_no_checkpoint(rlrun_cli):
    rlrun_cli(f"-m {RUN} hydra.sweep.dir=sweep")
    before = results_in("sweep")
    shutil.rmtree("sweep/jobs/0/checkpoints")
    assert "no checkpoint" in rlrun_cli("resume sweep steps=6", status=2).err
    rlrun_cli("resume sweep")
    assert results_in("sweep") == before


@pytest.mark.parametrize(
    ("damage", "change"), [(Path.unlink, ""), (lambda path: path.write_bytes(path.read_bytes()[:50]), "steps=6")]
)
def test_a_lost_best_is_repaired_or_named(rlrun_cli, damage, change):
    for name, keep in (("kept", 3), ("gone", 1)):
        rlrun_cli(f"{RUN} checkpoint.keep={keep} hydra.run.dir={name}")
        damage(Path(name, "checkpoints/best.safetensors"))
    assert "made again" in rlrun_cli(f"resume kept {change}").err
    assert stored_state("kept", "best")["step"] == 2
    assert "from step 2, is lost" in rlrun_cli(f"resume gone {change}").err
    assert "is lost" in summary_of("gone")["notes"][0]
    assert "is lost" in rlrun_cli("eval gone checkpoint=best", status=2).err


def test_a_damaged_summary_and_lost_metrics_come_back(rlrun_cli):
    rlrun_cli(f"{RUN} hydra.run.dir=run")
    rows, final = rows_of("run/metrics.csv"), summary_of("run")["final"]
    for text in ("", "[]", "\0" * 20):
        Path("run/summary.json").write_text(text)
        rlrun_cli("resume run")
        assert summary_of("run")["final"] == final
    Path("run/metrics.csv").unlink()
    rlrun_cli("resume run")
    assert rows_of("run/metrics.csv") == rows


def test_a_changed_evaluation_chooses_its_own_best(rlrun_cli):
    rlrun_cli(f"{RUN} hydra.run.dir=run")
    rlrun_cli("resume run steps=6 eval.episodes=10")
    rlrun_cli("resume run steps=7")
    assert column("run/metrics.csv", "return_mean") == [0, 1, 9, 3, 4, 0.5, 0.7, 0.6]
    assert stored_state("run", "best")["step"] == 6
    assert stored_state("run/checkpoints/best_until_4.safetensors")["step"] == 2


def test_the_best_is_scored_on_episodes_that_did_not_choose_it(rlrun_cli):
    rlrun_cli(f"{RUN} seed=5 hydra.run.dir=run")
    shutil.copy("run/checkpoints/best.safetensors", "renamed.safetensors")

    def seed_of(arguments):
        return float(rlrun_cli(f"eval {arguments}").out.split()[-1])

    assert seed_of("run") == seed_of("run checkpoint=best eval.seed=5") == 5
    assert seed_of("run checkpoint=best") == seed_of("renamed.safetensors") != 5


@pytest.mark.parametrize("line", [f"{TINY['sac']} steps=15", f"{TINY['pursuit']} steps=10"])
def test_a_run_that_made_no_update_says_so(rlrun_cli, line):
    assert "nothing was learned" in rlrun_cli(f"{line} hydra.run.dir=run").err
    assert "nothing was learned" in summary_of("run")["notes"][0]
    assert "nothing was learned" not in rlrun_cli("resume run steps=30").err


@pytest.mark.parametrize("name", ["format_1/rnn_sac", "format_1/plain_sac_picture", "format_2/team_shared"])
def test_init_from_takes_the_stored_networks_unless_told_otherwise(rlrun_cli, name):
    old, stored = DATA / name, stored_config(DATA / name)
    groups = Path(old, ".hydra/overrides.yaml").read_text().replace("- ", "").split()
    line = " ".join(word for word in groups if word.startswith(("agent=", "env")))
    result = rlrun_cli(f"{line} init_from={old} steps=1 eval.episodes=2 hydra.run.dir=run")
    assert f"agent.layers=[{stored['agent']['layers'][0]}]" in result.out
    np.testing.assert_allclose(
        column("run/metrics.csv", "return_mean")[0], column(old / "metrics.csv", "return_mean")[-1], rtol=1e-4
    )
    assert "fit" in rlrun_cli(f"{line} init_from={old} agent.layers=[5]", status=2).err
