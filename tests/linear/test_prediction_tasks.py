import json
import shutil
import tracemalloc
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import sparse
from support import assert_same_run, column, configure, newest, rows_of, slow, summary_of, trainer_for, transitions

from rlrun.linear.tasks import classic
from rlrun.linear.tasks.chains import long_run_shares
from rlrun.linear.tasks.walks import Walks
from rlrun.run.checkpoints import read_checkpoint

TWO_STATES = {
    "transitions": [[[1, 0], [0, 1]], [[1, 0], [0, 1]]],
    "rewards": [[[0, 0], [0, 1]], [[0, 0], [0, 1]]],
    "discount": 0.5,
    "features": [[1, 0], [0, 1]],
    "behavior": [[0.5, 0.5], [0.5, 0.5]],
    "target": [[0, 1], [0, 1]],
    "start": [1, 0],
}


def copy_as_stopped(folder, last_step):
    """As `cut`, without anything that its last step wrote."""
    ending = [f"step_*0{last_step}.*", "summary.json", "curves.npz", "metrics.csv"]
    if read_checkpoint(Path(folder, "checkpoints/best.safetensors")).step == last_step:
        ending.append("best.*")
    shutil.copytree(folder, "cut", ignore=shutil.ignore_patterns(*ending))


def task_of(line):
    return trainer_for(f"runs=1 {line}").source.task


@pytest.mark.parametrize(
    ("env", "error"), [("collision", 0.68908), ("rooms", 0.72294), ("high_variance_rooms", 0.70927)]
)
def test_the_error_of_zero_weights(env, error):
    assert trainer_for(f"env={env} runs=2").evaluate()["rmsve_mean"] == pytest.approx(error, abs=5e-6)


def test_solved_values_and_weightings_match_closed_forms():
    np.testing.assert_allclose(classic.collision().weighting_s * 35, [2, 4, 6, 8, 8, 4, 2, 1])
    np.testing.assert_allclose(classic.collision().values_ks[0], 0.9 ** np.arange(7, -1, -1))
    np.testing.assert_allclose(
        classic.boyan().values_ks[0], classic.boyan().features_sf @ [-24, -16, -8, 0], atol=1e-12
    )
    reach_right = (1 - (2 / 3) ** np.arange(1, 6)) / (1 - (2 / 3) ** 6)
    for features, rank in (("tabular", 5), ("inverted", 5), ("dependent", 3)):
        walk = task_of(f"env=random_walk env.features={features}")
        np.testing.assert_allclose(walk.values_ks[0], 2 * reach_right - 1)
        np.testing.assert_allclose(np.linalg.norm(walk.features_sf.toarray(), axis=1), 1)
        assert np.linalg.matrix_rank(walk.features_sf.toarray()) == rank
    assert walk.xi == pytest.approx((1 / 0.6, 2))


def test_sampled_walks_visit_states_as_often_as_the_weighting_says():
    task = classic.collision()
    path = np.hstack([piece[:, 1:] for piece in Walks(task, None, 0, 20).pieces(0, 10_000)])
    states, next_states = task.outcomes.state_x[path], task.outcomes.next_state_x[path]
    np.testing.assert_equal(next_states[:, :-1], states[:, 1:])
    np.testing.assert_allclose(np.bincount(states.ravel()) / path.size, task.weighting_s, atol=0.003)


def test_a_users_task_is_learned_and_kept_with_the_run(rlrun_cli):
    path = Path("my task, é=1.npz")
    np.savez(path, **TWO_STATES)
    rlrun_cli(f"env=mdp 'env.path={path}' alpha=0.1 runs=2 steps=500 eval.every=500 hydra.run.dir=run")
    path.unlink()
    rlrun_cli("resume run steps=2000")
    np.testing.assert_allclose(np.load("run/weights.npy"), 2, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": [[[1, 0], [0, 1]], [[0.5, 0.4], [0, 1]]]}, "transitions[1][0] sums to 0.9"),
        ({"behavior": [[0.5, 0.5], [1, 0]]}, "target[1][1] is 1, but the behaviour never takes"),
        ({"behavior": [[1.5, -0.5], [0.5, 0.5]]}, "behavior[0][1] is -0.5"),
        ({"features": [[1, 0]]}, "features has shape (1, 2)"),
        ({"features": [[1, 0], [1]]}, "features[1] has shape (1,)"),
        ({"start": [1, "a"]}, "start[1] is 'a'"),
        ({"start": [1, 1]}, "start sums to 2"),
        ({"discount": 1}, "no finite values"),
        ({"discount": 1.5}, "discount is 1.5"),
        ({"target": [[0, 0], [0, 0]]}, "target[0] is active only in"),
        ({"behaviour": 1}, "Did you mean behavior?"),
    ],
)
def test_a_bad_table_is_refused_by_its_entry(rlrun_cli, change, message):
    Path("task.json").write_text(json.dumps(TWO_STATES | change))
    error = rlrun_cli("env=mdp env.path=task.json", status=2).err
    assert "task.json" in error and message in error


def test_a_trajectory_sets_the_steps_and_is_checked(rlrun_cli):
    Path("walk.yaml").write_text("states: [0, 1, 2, 3]\nactions: [0, 0, 0]")
    assert configure("env=collision env.trajectory=walk.yaml").steps == 3
    rlrun_cli("env=collision env.trajectory=walk.yaml hydra.run.dir=run")
    assert summary_of("run")["steps"] == 3
    assert "more than the 3" in rlrun_cli("env=collision env.trajectory=walk.yaml steps=4", status=2).err
    for text, message in (
        ("states: [0, 1, 3]\nactions: [0, 0]", "actions[1]"),
        ("states: [0, 8]\nactions: [0]", "states[1] is 8"),
        ("states: [0, 1.5]\nactions: [0]", "states[1] is 1.5"),
        ("states: [0]\nactions: [0]", "so 2 states"),
    ):
        Path("walk.yaml").write_text(text)
        assert message in rlrun_cli("env=collision env.trajectory=walk.yaml", status=2).err


@pytest.mark.parametrize("seed", range(20))
def test_long_run_shares_of_periodic_and_reducible_chains(seed):
    rng = np.random.default_rng(seed)
    moves = np.zeros((9, 9))
    for row in moves:
        count = rng.integers(1, 3)
        np.add.at(row, rng.integers(9, size=count), rng.dirichlet(np.ones(count) * 5))
    start = rng.dirichlet(np.ones(9)) if seed % 2 else np.eye(9)[0]
    limit = start @ np.linalg.matrix_power((moves + np.eye(9)) / 2, 2**16)
    np.testing.assert_allclose(long_run_shares(sparse.csr_array(moves), start), limit, atol=1e-9)


@pytest.mark.parametrize(
    ("experiment", "published"),
    [
        ("12_6", {("0.4", "0.7"): 0.2733, ("0.8", "0.3"): 0.2627}),
        slow("12_8", {("0.8", "0.4"): 0.2548, ("0.9", "0.3"): 0.2777}),
    ],
)
def test_the_textbooks_random_walk(rlrun_cli, experiment, published):
    # The values are means of 20,000 runs of an independent loop, with standard errors of 0.0004 or less.
    rlrun_cli(f"experiment=figure_{experiment} lmbda=0.4,0.8,0.9 alpha=0.3,0.4,0.7 runs=4000 hydra.sweep.dir=sweep")
    aucs = {(row["agent.lmbda"], row["agent.alpha"]): float(row["auc"]) for row in rows_of("sweep/results.csv")}
    assert {key: aucs[key] for key in published} == pytest.approx(published, abs=0.003)
    assert Path("sweep/sensitivity.png").is_file()


def test_bairds_weights_are_kept_and_drawn(rlrun_cli):
    rlrun_cli("experiment=figure_11_2 hydra.run.dir=run")
    kept, task, history = np.load("run/curves.npz")["weight_curves"][0, 0], classic.baird(), []
    w = task.initial_weights_f
    for t in transitions(task, 0, 1000):
        history.append(w)
        w = w + 0.01 * t.rho * (0.99 * w @ t.x_next - w @ t.x) * t.x
    np.testing.assert_allclose(kept.T, [*history, w])
    assert w[7] > 100 and Path("run/weights.png").is_file()


@pytest.mark.parametrize("env", ["states=400 env.groups=50 env.jump=40", "states=8 env.features=dependent"])
def test_the_error_is_taken_after_each_episode_and_each_run_keeps_its_curve(rlrun_cli, env):
    line = (
        f"env=random_walk env.{env} env.weighting=uniform alpha=0.1 lmbda=0.5 episodes=12 runs=3 agent.keep_runs=true"
    )
    rlrun_cli(f"{line} hydra.run.dir=run")
    task, errors = task_of(line), []
    w, z = np.zeros((2, task.features_sf.shape[1]))
    for t in transitions(task, 0, 12, in_episodes=True):
        z = t.rho * (t.gamma * 0.5 * z + t.x)
        w = w + 0.1 * (t.reward + t.gamma_next * w @ t.x_next - w @ t.x) * z
        errors += [np.sqrt(np.mean((task.features_sf @ w - task.values_ks[0]) ** 2))] * bool(t.ends)
    curves = np.load("run/curves.npz")
    np.testing.assert_allclose(curves["run_curves"][0, 0], errors, rtol=1e-6)
    assert (curves["run_auc"][0, 0], curves["run_final"][0, 0]) == pytest.approx((np.mean(errors), errors[-1]))
    np.testing.assert_allclose(column("run/metrics.csv", "rmsve_mean")[1:], curves["run_curves"][0].mean(axis=0), 1e-6)


@pytest.mark.parametrize("agent", ["td", "lstd"])
def test_a_budget_in_episodes_resumes_and_extends(rlrun_cli, agent):
    line = f"agent={agent} env=collision runs=3 agent.bins=4 eval.every=1 checkpoint.every=7"
    assert "at episode 12" in rlrun_cli(f"{line} episodes=12 hydra.run.dir=whole").out
    copy_as_stopped("whole", 12)
    rlrun_cli("resume cut")
    assert_same_run("whole", "cut")
    assert summary_of("whole")["final"] == pytest.approx(column("whole/metrics.csv", "rmsve_mean")[-1])
    rlrun_cli(f"{line} episodes=5 hydra.run.dir=short")
    rlrun_cli("rerun short episodes=12 hydra.run.dir=again")
    rlrun_cli("resume short episodes=12")
    assert summary_of("short")["auc"] == summary_of("again")["auc"] == summary_of("whole")["auc"]
    assert "cannot change between" in rlrun_cli("resume short episodes=null", status=2).err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("env=random_walk episodes=3 steps=100", "Give one of them"),
        ("env=baird episodes=3", "go on for ever"),
        ("env=rooms episodes=3", "go on for ever"),
        ("agent=sac episodes=3", "for linear agents"),
        ("env=random_walk env.groups=6", "more than env.states"),
        ("env=random_walk env.behavior=1", "never goes"),
        ("env=random_walk env.states=1e9", "GiB"),
        ("env=gym_table env.id=CartPole-v1", "needs a table P"),
        ("env=gym_table env.id=FrozenLake-v1 env.behavior=optimal", "the behaviour never takes"),
        ("env=gym_table env.id=FrozenLake-v1 env.target=best", "uniform, optimal, or a file"),
        ("env=gym_table env.id=FrozenLake-v1 env.target=none.npy", "none.npy"),
    ],
)
def test_what_a_task_cannot_do_is_refused(rlrun_cli, line, words):
    assert words in rlrun_cli(line, status=2).err


def test_a_long_walk_takes_memory_for_its_entries_alone():
    tracemalloc.start()
    try:
        task = task_of("env=random_walk env.states=20000 env.groups=2000 env.target=0.5 agent.rmspbe=true")
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(task.values_ks[0], 2 * np.arange(1, 20001) / 20001 - 1, atol=1e-7)
    # Time in a state falls off in straight lines from the start.
    visits = np.minimum(np.arange(1, 20001) / 10001, np.arange(20000, 0, -1) / 10000)
    np.testing.assert_allclose(task.weighting_s, visits / visits.sum(), rtol=1e-6)


def test_listed_outcomes_are_the_task_that_tables_give(rlrun_cli):
    listed = {name: table for name, table in TWO_STATES.items() if name not in ("transitions", "rewards", "discount")}
    rows = [[s, a, a, 1, a, 0.5] for a in (1, 0) for s in (0, 1)]
    for name, tables in {"dense": TWO_STATES, "listed": listed | {"outcomes": rows}}.items():
        Path(f"{name}.json").write_text(json.dumps(tables))
        rlrun_cli(f"env=mdp env.path={name}.json steps=100 runs=2 hydra.run.dir={name}")
    assert rows_of("dense/metrics.csv") == rows_of("listed/metrics.csv")
    for wrong, words in ((rows[1:], "state 0 and action 1 sum to 0"), ([[0, 2, 0, 1, 0, 0]], "outcomes[0][1] is 2")):
        Path("listed.json").write_text(json.dumps(listed | {"outcomes": wrong}))
        assert words in rlrun_cli("env=mdp env.path=listed.json", status=2).err


def test_gymnasiums_tables_have_their_known_values():
    cliff = task_of(f"env=gym_table env.id={newest('CliffWalking')} env.target=optimal env.discount=1")
    assert cliff.values_ks[0, 36] == pytest.approx(-13) and cliff.active_ks.sum() == 37
    # The chance of crossing the slippery lake, given all the time in the world.
    lake = task_of("env=gym_table env.id=FrozenLake-v1 env.target=optimal env.discount=1")
    assert lake.values_ks[0, 0] == pytest.approx(14 / 17)
    taxi = task_of(f"env=gym_table env.id={newest('Taxi')} env.target=optimal env.discount=1")
    assert taxi.start_s @ taxi.values_ks[0] == pytest.approx(7.93) and taxi.active_ks.sum() == 400


def test_a_policy_file_has_the_values_that_playing_the_env_gives(rlrun_cli):
    # Slipping leads from the start back to it in two ways, with different rewards.
    actions = [1] * 11 + [2] + ([0] * 11 + [2]) * 2 + [0] * 12
    np.save("policy.npy", actions)
    Path("policy.json").write_text(json.dumps(np.eye(4)[actions].tolist()))
    line = f"env=gym_table env.id={newest('CliffWalking')} env.kwargs.is_slippery=true env.discount=0.8 runs=2 steps=50"
    env, returns = gymnasium.make(newest("CliffWalking"), is_slippery=True), np.zeros(600)
    for episode in range(len(returns)):
        state, _ = env.reset(seed=episode)
        for time in range(30):
            state, reward, ends, *_ = env.step(actions[state])
            returns[episode] += 0.8**time * reward
            if ends:
                break
    solved = task_of(f"{line} env.target=policy.npy").values_ks[0, 36]
    assert solved == pytest.approx(returns.mean(), abs=3 * returns.std() / np.sqrt(len(returns)))
    rlrun_cli(f"{line} env.target=policy.json hydra.run.dir=run")
    Path("policy.json").unlink()
    rlrun_cli("resume run steps=60")
    assert np.load("run/curves.npz")["true_values"][0, 36] == solved
