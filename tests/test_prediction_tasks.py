import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import configure, summary_of, trainer_for

from rlrun.families.prediction.tasks import classic
from rlrun.families.prediction.tasks.walks import Walks

TWO_STATES = {
    "transitions": [[[1, 0], [0, 1]], [[1, 0], [0, 1]]],
    "rewards": [[[0, 0], [0, 1]], [[0, 0], [0, 1]]],
    "discount": 0.5,
    "features": [[1, 0], [0, 1]],
    "behavior": [[0.5, 0.5], [0.5, 0.5]],
    "target": [[0, 1], [0, 1]],
    "start": [1, 0],
}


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
        walk = classic.random_walk(features)
        np.testing.assert_allclose(walk.values_ks[0], 2 * reach_right - 1)
        np.testing.assert_allclose(np.linalg.norm(walk.features_sf, axis=1), 1)
        assert np.linalg.matrix_rank(walk.features_sf) == rank
    assert walk.xi == pytest.approx((1 / 0.6, 2))


def test_sampled_walks_visit_states_as_often_as_the_weighting_says():
    task = classic.collision()
    walks = Walks(task, None, 0, 20)
    path = walks.take(0, 10_000)[:, 1:]
    np.testing.assert_equal(walks.next_state_x[path[:, :-1]], walks.state_x[path[:, 1:]])
    np.testing.assert_allclose(np.bincount(walks.state_x[path].ravel()) / path.size, task.weighting_s, atol=0.003)


@pytest.mark.parametrize("suffix", ["json", "yaml", "npz"])
def test_a_users_task_is_learned_and_kept_with_the_run(rlrun_cli, suffix):
    path = Path(f"my task, é=1.{suffix}")
    if suffix == "npz":
        np.savez(path, **TWO_STATES)
    else:
        path.write_text((json.dumps if suffix == "json" else yaml.dump)(TWO_STATES))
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
