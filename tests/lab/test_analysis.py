"""The analyses, on activity whose answers are known."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import brentq
from support import rows_of

from rlrun import InputError
from rlrun.lab import neurons, statistics
from rlrun.lab.fixed_points import FIXED, slow_points
from rlrun.lab.trials import trials_of
from rlrun.networks.cells import Rnn


def self_excited(gains):
    cell = Rnn(1, len(gains))
    for parameter in cell.parameters():
        parameter.data.zero_()
    cell.rnn.weight_hh_l0.data += torch.diag(torch.tensor(gains))
    cell.rnn.weight_ih_l0.data += 1
    return cell


def test_a_bistable_unit_has_two_stable_points_and_a_saddle():
    root = brentq(lambda h: np.tanh(2 * h) - h, 0.1, 1)
    points = slow_points(self_excited([2.0, 0.5]), np.zeros(1), np.array([[0.9, 1], [0.7, 0], [0.1, 1], [-0.8, 0]]))
    points.sort(key=lambda point: point.state[0])
    np.testing.assert_allclose([point.state for point in points], [[-root, 0], [0, 0], [root, 0]], atol=1e-4)
    outer = [0.5, 2 * (1 - root**2)]
    np.testing.assert_allclose([point.eigenvalues for point in points], [outer, [2, 0.5], outer], atol=1e-3)
    assert max(point.speed for point in points) < FIXED


def test_past_the_fold_a_slow_point_is_left():
    (ghost,) = slow_points(self_excited([2.0]), np.array([0.55]), np.array([[-0.8]]))
    place = (-np.arctanh(0.5**0.5) - 0.55) / 2
    assert ghost.state[0] == pytest.approx(place, abs=0.01)
    assert ghost.speed == pytest.approx(-(0.5**0.5) - place, abs=1e-4)


def test_held_out_scores_reward_structure_and_not_overfitting():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=(200, 40)), np.arange(200) // 20
    assert statistics.held_out_fit(x, x @ rng.normal(size=(40, 5)) + 3, group) > 0.999
    assert -0.15 < statistics.held_out_fit(x, rng.normal(size=(200, 5)), group) < 0.02
    assert statistics.linear_cka(x, 3 * x @ np.linalg.qr(rng.normal(size=(40, 40)))[0] + 1) == pytest.approx(1)
    assert statistics.linear_cka(x[:, :1], x[:, :2].sum(1, keepdims=True)) == pytest.approx(
        np.corrcoef(x[:, 0], x[:, :2].sum(1))[0, 1] ** 2
    )
    assert statistics.decoding_accuracy(x, group) < 0.2
    assert statistics.decoding_accuracy(x + 10 * np.eye(40)[group], group) == 1
    shares = statistics.principal_components(x).share_p
    np.testing.assert_allclose(shares, np.linalg.eigvalsh(np.cov(x.T))[::-1] / x.var(axis=0, ddof=1).sum())


def three_trials():
    step = np.concatenate([np.arange(6), np.arange(8), np.arange(4)])
    since = step - np.repeat([2, 3, 9], [6, 8, 4])
    episode = np.repeat([0, 1, 2], [6, 8, 4])
    trace = {"episode": episode, "info.go": since >= 0, "info.side": 5.0 - episode, "activity": since[:, None]}
    return trials_of(trace, "side", "go")


def test_trials_are_aligned_to_their_own_events():
    trials = three_trials()
    assert (trials.dropped, trials.value_k.tolist(), trials.condition_r.tolist()) == (1, [4, 5], [1, 0])
    assert trials.means("activity")[..., 0].tolist() == [trials.time_t.tolist()] * 2 == [[-2, -1, 0, 1, 2, 3]] * 2


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"rates": np.ones((2, 6))}, r"axes \(condition, time, neuron\)"),
        ({"rates": np.ones((2, 6, 3))}, "condition axis"),
        ({"Rates": np.ones((2, 7, 3)), "conditions": [4, 5]}, "time axis has 7"),
        ({"a": [1], "b": [2]}, "called rates"),
        ({"rates": np.array([None])}, "cannot be read"),
    ],
)
def test_recordings_that_do_not_fit_are_refused_by_axis(arrays, words):
    np.savez("rates.npz", **arrays)
    with pytest.raises(InputError, match=words):
        neurons.compare("rates.npz", None, three_trials(), {})


def test_the_command_draws_and_finds_a_networks_own_activity_in_recordings(rlrun_cli):
    rlrun_cli("agent=ppo env=arm env.copies=8 agent.hidden=8 agent.encoder_lr=0.05 steps=1000 hydra.run.dir=run")
    rlrun_cli("eval run eval.episodes=16 trace=trace.npz")
    np.savez("rates.npz", rates=trials_of(dict(np.load("trace.npz")), "condition", "go").means("activity"))
    rlrun_cli("activity run by=condition align=go eval.episodes=16 recordings=rates.npz searches=1 lesions=1")
    trained, untrained = rows_of("run/activity/recordings.csv")
    assert float(trained["linear CKA"]) == pytest.approx(1) and float(trained["held-out R2"]) > 0.999
    assert float(untrained["linear CKA"]) < 0.99
    for name in ("units", "components", "decoding", "behaviour-hand", "fixed-points", "lesions"):
        assert all(Path(f"run/activity/{name}.{suffix}").stat().st_size for suffix in ("png", "pdf", "csv"))
    assert "info had no side" in rlrun_cli("activity run by=side", status=2).err
