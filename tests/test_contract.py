"""The promises that every family keeps."""

import random
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TINY, assert_same_run, comparable, rows_of, slow, stored_state, summary_of, trainer_for

from rlrun.run.checkpoints import Checkpoint, Checkpoints

LESS_COMMON = {"pursuit_central", "rnn_sac", "pettingzoo"}
every_agent = pytest.mark.parametrize(
    "line", [slow(line) if name in LESS_COMMON else line for name, line in TINY.items()], ids=TINY
)


def state_after(line, stops, between=lambda trainer: None):
    with closing(trainer_for(line)) as trainer:
        for stop in stops:
            trainer.advance(stop)
            between(trainer)
        return comparable(trainer.state())


@every_agent
def test_splitting_evaluating_and_saving_change_nothing(line):
    whole = state_after(line, [200])
    pieces = state_after(line, [1, 37, 38, 101, 200], lambda trainer: (trainer.evaluate(), trainer.state()))
    np.testing.assert_equal(pieces, whole)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(state_after(f"{line} seed=1", [200]), whole)


@every_agent
def test_restoring_in_mid_episode_is_exact(line):
    store = Checkpoints(Path("checkpoints"))
    store.folder.mkdir()
    with closing(trainer_for(line)) as trainer:
        trainer.advance(173)
        store.save(Checkpoint(173, {}, [], {}, store.journal.write(trainer.state())), keep=1)
    with closing(trainer_for(line)) as trainer:
        trainer.step = 173
        trainer.restore(Checkpoints(store.folder).to_resume().trainer)
        trainer.advance(200)
        np.testing.assert_equal(comparable(trainer.state()), state_after(line, [200]))


@every_agent
def test_global_random_state_is_neither_read_nor_moved(line):
    def global_state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    # Importing TensorFlow draws from Python's generator.
    trainer_for(line).close()
    results = []
    for seed in (1, 2):
        for seed_globally in (random.seed, np.random.seed, torch.manual_seed):
            seed_globally(seed)
        before = global_state()
        results.append(state_after(line, [60]))
        assert global_state() == before
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("name", ["lstm_sac", "pursuit", "gtd"])
def test_a_run_leaves_its_files_and_can_be_extended(rlrun_cli, name):
    line = TINY[name] + " agent.anneal_steps=100" * (name == "pursuit")
    out = rlrun_cli(f"{line} hydra.run.dir=whole checkpoint.keep=2").out
    assert "Finished at step 200" in out and out.endswith("Folder: whole\n")
    summary, metric = summary_of("whole"), "rmsve" if name == "gtd" else "return"
    assert (summary["status"], summary["steps"]) == ("finished", 200) and "numpy" in summary["versions"]
    assert Path("whole/metrics.csv").read_text().startswith(f"step,seconds,{metric}_mean,{metric}_stderr")
    assert [row["step"] for row in rows_of("whole/metrics.csv")] == ["0", "50", "100", "150", "200"]
    assert summary["metrics"][f"{metric}_mean"] == float(rows_of("whole/metrics.csv")[-1][f"{metric}_mean"])
    saved = sorted(path.stem for path in Path("whole/checkpoints").iterdir())
    assert saved == ["best", "step_000000180", "step_000000200"]
    assert Path("whole/curve.png").read_bytes().startswith(b"\x89PNG")

    rlrun_cli(f"{line} hydra.run.dir=extended steps=100")
    rlrun_cli("resume extended steps=200")
    assert rows_of("whole/metrics.csv") == rows_of("extended/metrics.csv")
    assert summary_of("extended")["auc"] == summary["auc"]
    np.testing.assert_equal(stored_state("whole"), stored_state("extended"))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "pace", "length"), [("lstm_sac", 2, 17), ("pursuit", 0.5, 12)])
def test_interleaved_evaluation_logs_each_episode_and_resumes(rlrun_cli, name, pace, length):
    line = f"{TINY[name]} eval.mode=interleaved eval.pace={pace} eval.deterministic=false"
    line += " agent.anneal_steps=0" * (name == "pursuit")
    rlrun_cli(f"{line} hydra.run.dir=whole")
    steps = [int(row["step"]) for row in rows_of("whole/metrics.csv")]
    assert steps == [np.ceil(length * episode / pace) for episode in range(1, int(200 * pace) // length + 1)]
    rlrun_cli(f"{line} hydra.run.dir=parts steps=91")
    rlrun_cli("resume parts steps=200")
    assert_same_run("whole", "parts")


def test_diagnostics_reach_tensorboard(rlrun_cli):
    from rlrun.teams.framework import tf

    rlrun_cli(f"{TINY['pursuit']} log_every=50 hydra.run.dir=run")
    (events,) = Path("run/tensorboard").iterdir()
    tags = {value.tag for event in tf.compat.v1.train.summary_iterator(str(events)) for value in event.summary.value}
    assert {"train/kl", "train/entropy", "train/explained_variance", "eval/caught_mean"} <= tags
