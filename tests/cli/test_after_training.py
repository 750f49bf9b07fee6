"""rlrun eval, rlrun export and init_from."""

import shutil
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from scipy import stats
from support import DATA, TINY, rows_of, slow, summary_of

import rlrun


def printed_score(result):
    return float(result.out.splitlines()[1].split()[1])


@pytest.mark.parametrize(
    ("name", "column"), [("lstm_sac", "return_mean"), slow("pursuit", "return_mean"), ("gtd", "rmsve_mean")]
)
def test_any_checkpoint_reproduces_its_logged_score_after_a_move(rlrun_cli, name, column):
    rlrun_cli(f"{TINY[name]} checkpoint.every=50 hydra.run.dir=first")
    shutil.move("first", "moved")
    shutil.copy("moved/checkpoints/step_000000100.safetensors", "lone")
    logged = [float(row[column]) for row in rows_of("moved/metrics.csv")]
    best = (min if name == "gtd" else max)(logged)
    chosen = "moved checkpoint=best" + ("" if name == "gtd" else " eval.seed=0")
    for target, expected in (("moved", logged[-1]), ("lone", logged[2]), (chosen, best)):
        assert printed_score(rlrun_cli(f"eval {target}")) == pytest.approx(expected, rel=1e-5)
    rlrun_cli(f"{TINY[name]} init_from=moved steps=50 hydra.run.dir=next")
    assert float(rows_of("next/metrics.csv")[0][column]) == pytest.approx(logged[-1], rel=1e-12)


def test_traces_videos_and_intervals_of_sac(rlrun_cli):
    rlrun_cli(f"{TINY['lstm_sac']} hydra.run.dir=run")
    result = rlrun_cli("eval run eval.episodes=12 eval.seed=5 trace=out/trace.npz video=out/film.mp4")
    trace = np.load("out/trace.npz")
    assert trace["observations"].shape == (12 * 17, 3) and trace["states"].shape == (12 * 17, 16)
    returns = np.bincount(trace["episode"], trace["rewards"])
    low, high = stats.ttest_1samp(returns, 0).confidence_interval()
    assert f"t interval {low:.4g} to {high:.4g}: 95%" in result.out
    policy = rlrun.load("run")
    np.testing.assert_allclose(
        [policy.act(seen) for seen in trace["observations"][:17]], trace["actions"][:17], atol=1e-5
    )
    assert imageio_ffmpeg.count_frames_and_secs("out/film.mp4")[0] == 17
    assert printed_score(rlrun_cli("eval run eval.seed=6")) != printed_score(rlrun_cli("eval run"))
    for override, message in (
        ("agent.lr=1", "agent.lr cannot change"),
        ("video=a.avi", ".gif or .mp4"),
        ("env.observe=[0]", "do not fit"),
    ):
        assert message in rlrun_cli(f"eval run {override}", status=2).err


def test_a_team_is_evaluated_and_filmed_under_other_options(rlrun_cli):
    rlrun_cli(f"{TINY['pursuit']} hydra.run.dir=run")
    rlrun_cli("eval run env.n_evaders=20 env.n_pursuers=3 env.max_cycles=9 video=film.gif trace=trace.npz")
    with Image.open("film.gif") as film:
        assert film.n_frames == 9
    assert np.load("trace.npz")["observations"].shape == (18, 3, 27)
    assert "standard rewards" in rlrun_cli("eval run env.catch_reward=1", status=2).err
    assert "for a team" in rlrun_cli(f"{TINY['sac']} init_from=run", status=2).err


PLAIN_TENSORFLOW = """
import sys, numpy as np, tensorflow as tf
result = tf.saved_model.load("run/saved_model").act(np.load("seen.npy"))
np.savez("result.npz", **result)
assert "rlrun" not in sys.modules
"""


@pytest.mark.slow
def test_a_saved_model_plays_whole_episodes_as_the_loaded_policy_does(rlrun_cli):
    rlrun_cli(f"{TINY['pursuit']} agent.control=concurrent hydra.run.dir=run")
    rlrun_cli("export run")
    env = rlrun.pursuit_env(x_size=10, y_size=10, n_pursuers=2, n_evaders=5, obs_range=3, max_cycles=40)
    policy, seen, actions = rlrun.load("run"), [], []
    for episode in range(3):
        observations, _ = env.reset(seed=episode)
        while env.agents:
            chosen = policy.act(observations, deterministic=True)
            seen.append(list(observations.values()))
            actions.append(list(chosen.values()))
            observations, *_ = env.step(chosen)
    np.save("seen.npy", seen)
    subprocess.run([sys.executable, "-c", PLAIN_TENSORFLOW], check=True)
    result = np.load("result.npz")
    assert result["likeliest_actions"].tolist() == actions and len(np.unique(actions)) > 1
    np.testing.assert_allclose(result["probabilities"].sum(-1), 1, rtol=1e-5)
    assert "not a SavedModel" in rlrun_cli("export run out=run", status=2).err


def test_prediction_has_weights_and_no_policy(rlrun_cli):
    rlrun_cli(f"{TINY['gtd']} hydra.run.dir=run")
    assert "weights.npy" in rlrun_cli("export run", status=2).err
    assert np.load(Path("run/weights.npy")).shape == (3, 1, 6) and summary_of("run")["maximize"] is False


COPYCAT = """
import rlrun

class Copycat(rlrun.Trainer):
    def __init__(self, config): pass
    def advance(self, to_step): self.step = to_step
    def evaluate(self): return {"return_mean": 0.0, "return_stderr": 0.0}
    def state(self): return {"starts": {"brief": 0, "long": 5}}
    def restore(self, state): pass

    @classmethod
    def policy(cls, config, state):
        class Policy:
            def reset(self): pass
            def act(self, seen): return {agent: seen[agent] + state["starts"][agent] for agent in seen}
        return Policy()
"""


def test_a_users_trainer_for_a_team_is_played_through_its_policy(rlrun_cli):
    Path("copycat.py").write_text(COPYCAT)
    Path("conf/agent").mkdir(parents=True)
    Path("conf/agent/copycat.yaml").write_text("_target_: copycat.Copycat")
    rlrun_cli("--config-dir conf agent=copycat env=pettingzoo env.id=toy_envs:Leavers steps=1 hydra.run.dir=run")
    assert rlrun.load("run", trust_code=True).act({"long": 2}) == {"long": 7}
    # One is paid at each of its 2 steps, and the other at each of its 6.
    assert printed_score(rlrun_cli("eval run eval.episodes=2 trace=trace.npz")) == 4
    assert np.load("trace.npz")["alive"].sum() == 2 * (2 + 6)
    assert "no export" in rlrun_cli("export run trust_code=true", status=2).err


@pytest.mark.slow
def test_a_team_and_then_sac_load_in_one_process():
    runs = [str(DATA / "format_1" / name) for name in ("team_shared", "plain_sac")]
    script = f"import rlrun; print([rlrun.load(run) for run in {runs}][1].act([0, 0, 0, 0]))"
    assert subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout in (b"0\n", b"1\n")
