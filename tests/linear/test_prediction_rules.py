"""The rules, against the studies' own results, a plain loop, and theory."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import DATA, summary_of, transitions

from rlrun.linear.rules import RULES
from rlrun.linear.trainer import PredictionTrainer
from rlrun.registry import parse_run

REFERENCES = {path: json.loads(path.read_text()) for path in sorted((DATA / "reference").glob("*.json"))}
CASES = [(path, case) for path, reference in REFERENCES.items() for case in reference["cases"]]


def learn(rule, env, /, steps, runs=1, settings=None, threads=1, **parameters):
    groups = {"agent": {"kind": rule, **parameters}, "buffer": {"kind": "none"}}
    groups["env"] = {"kind": env} if isinstance(env, str) else env
    trainer = PredictionTrainer(parse_run({**groups, "steps": steps, "runs": runs, "threads": threads}), settings)
    trainer.advance(steps)
    trainer.close()
    return trainer


def test_there_are_66_cases_and_17_rules():
    assert len(CASES) == 66 and len(RULES) == 17


@pytest.mark.parametrize(("path", "case"), CASES, ids=[f"{path.stem}-{case['agent']}" for path, case in CASES])
def test_reference_case(path, case):
    steps = len(REFERENCES[path]["actions"])
    trainer = learn(case["agent"], {"kind": path.stem, "trajectory": str(path)}, steps, **case["params"])
    np.testing.assert_allclose(trainer.weights()[0], case["weights"], rtol=0, atol=1e-9)


def plain_loop(task, question, steps, rule, alpha=0.0, lmbda=0.0, eta=0.0, beta=0.0):
    """The equations as they are written, with no skipped steps and no change of basis. Gives w and each error."""
    features = task.features_sf.toarray()
    w, v, z, b, k, u, target = np.zeros((7, features.shape[1]))
    matrix, gamma, rho_last, follow_on, errors = np.zeros((len(w), len(w))), 0.0, 0.0, 0.0, []
    for t in transitions(task, question, steps):
        errors.append(np.sqrt(task.weighting_ks[question] @ (features @ w - task.values_ks[question]) ** 2))
        x, x_next, rate, reward, gamma_next, rho = t.x, t.x_next, alpha * t.active, t.reward, t.gamma_next, t.rho
        change = x - gamma_next * x_next
        delta = reward - w @ change
        if rule == "htd":
            z, b = rho * (gamma * lmbda * z + x), gamma * lmbda * b + x
            w, v = (w + rate * (delta * z + (z - b) @ v * change), v + rate * eta * (delta * z - b @ v * change))
        elif rule == "gem_etd":
            w, k, u = (
                w + rate * (u @ x) * rho * delta * x,
                k + rate * eta * (1 + gamma_next * rho * (u @ x) - u @ x_next - k @ x_next) * x_next,
                u + rate * eta * ((k @ x_next) * (x_next - gamma_next * rho * x) - beta * u),
            )
        else:
            follow_on = beta * (gamma > 0) * rho_last * follow_on + 1
            z = rho * (gamma * lmbda * z + (lmbda + (1 - lmbda) * follow_on) * x)
            matrix, target = matrix + np.outer(z, change), target + reward * z
        gamma, rho_last = gamma_next, rho
    # The least norm, where each feature's largest size is 1.
    unit = np.abs(features).max(axis=0)
    solved = np.linalg.lstsq(matrix / np.outer(unit, unit), target / unit, rcond=1e-10)[0] / unit
    return solved if rule == "lsetd" else w, errors


def awkward_task():
    """Two questions that keep their discount through inactive states, with redundant features."""
    rng = np.random.default_rng(0)
    target = rng.dirichlet([3, 3], (2, 6))
    target[0, :2] = target[1, 3] = 0
    tables = {
        "transitions": rng.dirichlet(np.ones(6), (6, 2)),
        "rewards": rng.normal(size=(2, 6, 2, 6)),
        "discount": rng.choice([0, 0.5, 0.9], (2, 6, 2, 6)),
        "features": rng.normal(size=(6, 4)) @ rng.normal(size=(4, 5)) / 4,
        "behavior": np.full((6, 2), 0.5),
        "target": target,
        "start": np.eye(6)[0],
    }
    np.savez("task.npz", **tables)
    return {"kind": "mdp", "path": "task.npz"}


@pytest.mark.parametrize("env", ["rooms", awkward_task])
@pytest.mark.parametrize(
    ("rule", "parameters"),
    [
        ("htd", {"alpha": 0.01, "lmbda": 0.7, "eta": 2}),
        ("gem_etd", {"alpha": 0.005, "eta": 2, "beta": 0.1}),
        ("lsetd", {"lmbda": 0.4, "beta": 0.3}),
    ],
)
def test_the_kernel_equals_a_plain_loop_and_its_scores_are_exact(env, rule, parameters):
    trainer = learn(rule, env if isinstance(env, str) else env(), 1234, **parameters)
    questions = range(len(trainer.source.task.target_ksa))
    weights, errors = zip(
        *(plain_loop(trainer.source.task, k, 1234, rule, **parameters) for k in questions), strict=True
    )
    assert np.abs(weights).max() > 0.01
    np.testing.assert_allclose(trainer.weights()[0], weights, atol=1e-8)
    if rule != "lsetd":
        scores, errors = trainer.conclude(Path()), np.mean(errors, axis=0)
        assert (scores["auc"], scores["final"]) == pytest.approx((errors.mean(), errors[-12:].mean()), rel=1e-11)
        with np.load("curves.npz") as curves:
            binned = [part.mean() for part in np.split(errors, curves["edges"][1:-1])]
            np.testing.assert_allclose(curves["mean"][0], binned, rtol=1e-6)


@pytest.mark.parametrize(
    ("env", "first", "second"),
    [
        ("collision", ("gtd", {"eta": 0, "lmbda": 0.5}), ("td", {"lmbda": 0.5})),
        ("collision", ("gtd", {"lmbda": 1}), ("td", {"lmbda": 1})),
        ("collision", ("tdrc", {"beta": 0, "lmbda": 0.5}), ("gtd", {"lmbda": 0.5})),
        ("collision", ("etd", {"lmbda": 1}), ("td", {"lmbda": 1})),
        ("collision", ("etd_beta", {"beta": 0, "lmbda": 0.5}), ("td", {"lmbda": 0.5})),
        ("collision", ("etd_beta", {"beta": 0.9, "lmbda": 0.5}), ("etd", {"lmbda": 0.5})),
        ("collision", ("tree_backup", {}), ("td", {})),
        ("collision", ("abtd", {"zeta": 0}), ("td", {})),
        ("collision", ("lsetd", {"beta": 0, "lmbda": 0.5}), ("lstd", {"lmbda": 0.5})),
        ("boyan", ("htd", {"lmbda": 0.5}), ("td", {"lmbda": 0.5})),
        ("boyan", ("vtrace", {"lmbda": 0.5}), ("td", {"lmbda": 0.5})),
    ],
)
def test_rules_reduce_to_one_another(env, first, second):
    ours, theirs = (learn(rule, env, 500, 2, **parameters).weights() for rule, parameters in (first, second))
    assert np.abs(ours).max() > 0.01
    np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_td_diverges_on_baird(rlrun_cli):
    assert "Diverged" in rlrun_cli("agent=td env=baird runs=5 eval.every=5000 hydra.run.dir=run").out
    assert summary_of("run")["status"] == "diverged" and summary_of("run")["final"] > 1e6


@pytest.mark.parametrize("rule", ["gtd", "gtd2", "pgtd2", "tdrc"])
def test_gradient_rules_drive_rmspbe_down_on_baird(rule):
    # Baird's features span every state, so at first it is the whole Bellman error.
    first = np.sqrt((6 * (0.99 * 12 - 3) ** 2 + (0.99 * 12 - 12) ** 2) / 7)
    assert learn(rule, "baird", 1, alpha=1e-12, rmspbe=True).evaluate()["rmspbe_mean"] == pytest.approx(first)
    assert learn(rule, "baird", 20_000, 5, alpha=0.004, rmspbe=True).evaluate()["rmspbe_mean"] < 0.03


def test_lstd_finds_boyans_weights(rlrun_cli):
    rlrun_cli("agent=lstd env=boyan eval.every=10000 hydra.run.dir=run")
    weights = np.load("run/weights.npy")
    assert weights.shape == (50, 1, 4)
    stderr = weights[:, 0].std(axis=0) / np.sqrt(50)
    assert (abs(weights[:, 0].mean(axis=0) - [-24, -16, -8, 0]) < 4 * stderr).all() and stderr.max() < 0.02


@pytest.mark.parametrize(("rule", "env"), [("gtd", "collision"), ("etd", "rooms")])
def test_a_fused_setting_equals_that_setting_alone_beside_diverging_ones(rule, env):
    alphas = [50.0, 0.001, *[9.0] * 8, 0.002]
    fused = learn(rule, env, 3000, 4, {"agent.alpha": alphas}, threads=3, lmbda=0.5)
    fused.conclude(Path())
    results = dict(np.load("curves.npz"))
    assert results["diverged"].tolist() == [alpha > 1 for alpha in alphas]
    for index in (1, 10):
        alone = learn(rule, env, 3000, 4, alpha=alphas[index], lmbda=0.5)
        np.testing.assert_equal(alone.weights(), fused.weights(index))
        for name, score in alone.conclude(Path()).items():
            assert score == ("finished" if name == "status" else results[name][index])


def test_the_kernel_leaves_subnormal_numbers_working():
    learn("td", "collision", 10)
    assert np.float64(1e-308) / 100 > 0


def test_settings_that_overflow_are_set_aside_without_touching_the_others():
    alphas = [0.001 * (1 + place) if place % 3 == 0 else 50.0 + place for place in range(40)]
    fused = learn("gtd", "collision", 3000, 3, {"agent.alpha": alphas}, lmbda=0.5)
    assert fused.source.questions[0]._live_blocks == 2
    calm = learn("gtd", "collision", 3000, 3, {"agent.alpha": alphas[::3]}, lmbda=0.5)
    results = []
    for trainer in (fused, calm):
        trainer.conclude(Path())
        results.append(dict(np.load("curves.npz")))
    assert results[0]["diverged"].tolist() == [alpha > 1 for alpha in alphas]
    np.testing.assert_equal(*([one[name][:: len(one[name]) // 13] for name in ("auc", "mean")] for one in results))
    np.testing.assert_equal(fused.weights(39), calm.weights(13))
