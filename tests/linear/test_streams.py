"""Logged data, against a plain loop over its rows."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import assert_same_run, column, rows_of, summary_of, trainer_for
from test_prediction_tasks import copy_as_stopped

from rlrun.linear.family import LinearFamily
from rlrun.migrations.states import upgraded_state
from rlrun.run.saved import open_checkpoint

ROWS = 4300
_rng = np.random.default_rng(0)
LOG = {
    "one": np.ones(ROWS),
    "wave": np.sin(np.arange(ROWS) / 9).round(4),
    "noise": _rng.normal(size=ROWS).round(3),
    "trip": np.cumsum(_rng.random(ROWS) < 0.05) * (np.arange(ROWS) < 4000),
    "mu": _rng.choice([0.4, 0.6], ROWS),
    "pi": _rng.choice([0, 0.5, 0.7], ROWS),
}
QUESTIONS = (("wave", 0.9), ("noise", 0.0), ("one", 0.5))
ASKED = ",".join(f"{{cumulant:{name},discount:{discount}}}" for name, discount in QUESTIONS)
STREAM = f"env=stream env.inputs=[one,wave,noise] env.questions=[{ASKED}]"
NPZ = f"{STREAM} env.path=log.npz env.holdout=0"


@pytest.fixture(autouse=True)
def log(scratch_folder):
    np.savez("log.npz", **LOG)


def steps_of(cumulant, discount, episodes):
    """Each transition's row, cumulant and γ′."""
    trip = [*LOG["trip"] * episodes, LOG["trip"][-1] * episodes]
    rows = [t for t in range(ROWS - 1) if trip[t] == trip[t + 1]]
    return [(t, LOG[cumulant][t + 1], discount * (trip[t + 1] == trip[t + 2])) for t in rows]


def plain_td(x, steps, rho, made):
    (w, z), gamma = np.zeros((2, x.shape[1])), 0
    for t, reward, gamma_next in steps:
        made.append(w @ x[t])
        z = rho[t] * (gamma * 0.5 * z + x[t])
        w, gamma = w + 0.01 * (reward + gamma_next * w @ x[t + 1] - w @ x[t]) * z, gamma_next
    return w


def return_error(x, steps, w):
    misses, ahead, beyond = [], 0, 1
    for t, reward, gamma in reversed(steps):
        ahead, beyond = reward + gamma * ahead, gamma * beyond
        misses += [w @ x[t] - ahead] * bool(beyond <= 1e-3)
    return np.sqrt(np.mean(np.square(misses)))


def projected_error(x, steps, w, rho):
    rows = [t for t, *_ in steps]
    errors = [rho[t] * (reward + gamma * w @ x[t + 1] - w @ x[t]) for t, reward, gamma in steps]
    return np.sqrt(np.mean(np.square(x[rows] @ np.linalg.lstsq(x[rows], errors)[0])))


def features(kind):
    if kind == "raw":
        return np.column_stack([LOG[name] for name in ("one", "wave", "noise")])
    tiles = []
    for name in ("one", "wave", "noise"):
        share = (LOG[name] - LOG[name].min()) / (np.ptp(LOG[name]) or 1)
        tiles += [np.eye(5)[np.floor(4 * share + tiling / 8).astype(int)] for tiling in range(8)]
    return np.hstack(tiles)


@pytest.mark.parametrize(
    ("kind", "episodes", "off_policy"),
    [("raw", False, False), ("raw", True, True), ("tiles", True, False), ("tiles", False, True)],
)
def test_a_log_is_learned_and_scored_as_a_plain_loop_does(rlrun_cli, kind, episodes, off_policy):
    options = " env.episode=trip" * episodes + " env.behavior=mu env.target=pi" * off_policy
    rlrun_cli(
        f"{NPZ} env.features={kind} alpha=0.01 lmbda=0.5 agent.rmspbe=true agent.bins=1{options} hydra.run.dir=run"
    )
    x, rho = features(kind), LOG["pi"] / LOG["mu"] if off_policy else LOG["one"]
    steps = [steps_of(*question, episodes) for question in QUESTIONS]
    weights, summary = [plain_td(x, own, rho, []) for own in steps], summary_of("run")
    np.testing.assert_allclose(np.load("run/weights.npy")[0], weights, atol=1e-10)
    errors = {"rmspbe": np.mean([projected_error(x, *pair, rho) for pair in zip(steps, weights, strict=True)])}
    if not off_policy:
        errors["rmsre"] = np.mean([return_error(x, *pair) for pair in zip(steps, weights, strict=True)])
    assert {key: summary["metrics"][f"{key}_mean"] for key in errors} == pytest.approx(errors, 1e-5)
    assert summary["steps"] == len(steps[0])
    kept = np.load("run/predictions.npz")
    np.testing.assert_allclose(kept["predictions"], weights @ x[kept["rows"]].T, atol=1e-9)
    assert ("returns" in kept) != off_policy and Path("run/predictions.png").is_file()


def returns_of(rewards, discounts):
    """Of each row, as far as they are known."""
    returns, ahead, beyond = [], 0, 1
    for reward, gamma in zip(rewards[:0:-1], np.broadcast_to(discounts, ROWS)[:0:-1], strict=True):
        ahead, beyond = reward + gamma * ahead, gamma * beyond
        returns += [ahead] * bool(beyond <= 1e-3)
    return np.array(returns[::-1])


def test_a_log_is_scored_on_its_end_and_as_it_went_beside_the_mean(rlrun_cli):
    line = "env=stream env.inputs=[one,wave,noise] env.questions=[{cumulant:[wave,noise],discount:[0.5,mu]}]"
    out = rlrun_cli(f"{line} env.path=log.npz alpha=0.01 lmbda=0.5 hydra.run.dir=run").out
    x, cut, metrics = features("raw"), 3440, summary_of("run")["metrics"]
    ratios, online = [], []
    for cumulant, discount in product(("wave", "noise"), (0.5, "mu")):
        gammas = LOG["mu"] if discount == "mu" else discount * LOG["one"]
        steps = [(t, LOG[cumulant][t + 1], gammas[t + 1]) for t in range(cut - 1)]
        made, returns = [], returns_of(LOG[cumulant], gammas)
        w = plain_td(x, steps, LOG["one"], made)
        error = np.sqrt(np.mean(np.square(x[cut : len(returns)] @ w - returns[cut:])))
        assert metrics[f"rmsre_{cumulant}_{discount}_mean"] == pytest.approx(error, 1e-6)
        assert metrics[f"baseline_{cumulant}_{discount}_mean"] == pytest.approx(returns[cut:].std())
        ratios.append(error / returns[cut:].std())
        online.append(np.sqrt(np.mean(np.square(made - returns[: cut - 1]))) / returns[: cut - 1].std())
    assert summary_of("run")["final"] == pytest.approx(np.mean(ratios), 1e-6) and "error of the mean" in out
    assert metrics["online_relative_rmsre_mean"] == pytest.approx(np.mean(online), 1e-6)
    assert evaluated(rlrun_cli, "") == pytest.approx(metrics["rmsre_mean"], 1e-5)


def test_held_out_rows_reach_neither_the_weights_nor_the_tiles():
    weights = []
    for stretch in (1, 50):
        np.savez("log.npz", **LOG | {"wave": LOG["wave"] * np.where(np.arange(ROWS) < 3440, 1, stretch)})
        trainer = trainer_for(f"{STREAM} env.path=log.npz env.features=tiles agent.bins=1")
        trainer.advance(3439)
        weights.append(trainer.weights())
    np.testing.assert_equal(*weights)


def test_a_sweep_is_not_rerun_on_the_same_log_and_its_best_point_is_scored_on_another(rlrun_cli):
    line = f"{STREAM} env.path=log.npz env.features=tiles env.questions=[{{cumulant:wave,discount:0}}] agent.bins=2"
    result = rlrun_cli(f"-m {line} alpha=0.0001,0.01,1 hydra.sweeper.rerun_best=[agent.lmbda] hydra.sweep.dir=run")
    assert "fresh trajectories" not in result.out and "env.path=OTHER" in result.err
    rlrun_cli(f"{line} alpha=0.01 hydra.run.dir=alone")
    np.savez("other.npz", **{name: values[100:200] for name, values in LOG.items()})
    alone = rlrun_cli("eval alone env.path=other.npz").out
    assert "baseline_wave_0 " in alone and rlrun_cli("eval run env.path=other.npz").out.endswith(alone)


def test_least_squares_on_a_log_is_blind_to_units():
    results = []
    for unit in (1, 1e-9):
        np.savez("log.npz", **LOG, small=unit * LOG["wave"])
        trainer = trainer_for(f"agent=lstd {NPZ} env.inputs=[one,small] agent.bins=1")
        trainer.advance(ROWS - 1)
        results.append([*(trainer.weights() * [1, unit]).ravel(), trainer.evaluate()["rmsre_mean"]])
    np.testing.assert_allclose(*results, atol=1e-7)
    assert results[0][4:6] == pytest.approx([2, 0], abs=1e-9)


@pytest.mark.slow
def test_a_sweep_equals_its_settings_alone_and_a_run_resumes_without_the_file(rlrun_cli):
    line = f"agent=gtd {NPZ} env.features=tiles env.episode=trip env.questions=[{{cumulant:wave,discount:0.9}}]"
    rlrun_cli(f"-m {line} alpha=2^-10..2^0 threads=2 hydra.sweep.dir=sweep")
    rlrun_cli(f"{line} alpha=2^-8 checkpoint.every=1500 hydra.run.dir=whole")
    rows = rows_of("sweep/results.csv")
    assert float(rows[2]["auc"]) == summary_of("whole")["auc"] and rows[-1]["status"] == "diverged"
    Path("log.npz").unlink()
    copy_as_stopped("whole", summary_of("whole")["steps"])
    rlrun_cli("resume cut")
    assert_same_run("whole", "cut")
    rlrun_cli("report whole")
    assert list(Path("whole/report").glob("*predictions.png")) and Path("sweep/predictions.png").is_file()


CLEAN = "time,Air temp,load,note\n1,20.5,3,a\n2,-1.25,4,b\n3,2e1,1.5,\n4,7,0,d\n"
SMALL = (
    "env=stream env.path=log.csv env.holdout=0 'env.inputs=[Air temp,load]' env.questions=[{cumulant:load,discount:0}]"
)


def test_a_csv_gives_the_weights_of_its_numbers():
    Path("log.csv").write_text(CLEAN.replace(",a", ""))
    trainer = trainer_for(f"{SMALL} alpha=0.001 env.uneven_rows=true")
    trainer.advance(3)
    w = np.zeros(2)
    for x, reward in zip(np.array([[20.5, 3], [-1.25, 4], [20, 1.5]]), (4, 1.5, 0), strict=True):
        w += 0.001 * (reward - w @ x) * x
    np.testing.assert_allclose(trainer.weights()[0, 0], w, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (CLEAN, "env.decimal=comma", "',' as its decimal mark"),
        (CLEAN, "env.episode=note", "Line 4, column note, is empty"),
        (CLEAN, "env.episode=time", "two rows in a row"),
        (CLEAN, "env.behavior=load env.target=load", "Row 2, column load, holds 3"),
        (CLEAN, "env.behavior=load", "go together"),
        (CLEAN, "env.questions=[{cumulant:load,discount:0.9}]", "too few"),
        (CLEAN, "steps=4", "more than the 3 transitions"),
        (CLEAN, "env.holdout=0.2", "no transition to score"),
        (CLEAN, "env.holdout=0.5 steps=2", "that env.holdout=0.5 keeps back"),
        (CLEAN, "env.questions=[{cumulant:load,discount:time}]", "holds 2, which cannot be a discount"),
        (CLEAN, "runs=2", "one trajectory"),
        (CLEAN, "env.tiles=3", "for env.features=tiles"),
        (CLEAN, "env.features=tiles env.tiles=99", "the limit is 4,096"),
    ],
)
def test_a_bad_log_is_refused_by_row_and_column(rlrun_cli, text, options, words):
    Path("log.csv").write_text(text)
    assert words in rlrun_cli(f"{SMALL} {options}", status=2).err


def test_a_budget_in_a_logs_episodes(rlrun_cli):
    rlrun_cli(f"{NPZ} env.episode=trip episodes=3 hydra.run.dir=episodes")
    steps = [gamma for *_, gamma in steps_of("one", 1, True)]
    rlrun_cli(f"{NPZ} env.episode=trip steps={np.flatnonzero(np.equal(steps, 0))[2] + 1} hydra.run.dir=steps")
    assert column("episodes/metrics.csv", "relative_rmsre_mean")[3] == summary_of("steps")["final"]


def test_least_squares_on_tiles_reaches_the_fit_that_numpy_finds():
    trainer = trainer_for(
        f"agent=lstd {NPZ} env.features=tiles env.questions=[{{cumulant:wave,discount:0}}] agent.bins=1"
    )
    trainer.advance(ROWS - 1)
    fitted = np.linalg.lstsq(features("tiles")[:-1], LOG["wave"][1:], rcond=1e-6)[0]
    np.testing.assert_allclose(trainer.weights()[0, 0], fitted, atol=1e-8)


def evaluated(rlrun_cli, line):
    return float(rlrun_cli(f"eval run {line}").out.partition(" rmsre ")[2].split()[0])


@pytest.mark.parametrize(
    ("options", "reordered"),
    [
        ("agent=lstd", "[noise,one,wave]"),
        ("env.features=tiles env.together=[[wave,noise]]", "[noise,one,wave] env.together=[[noise,wave]]"),
    ],
)
def test_weights_follow_their_columns_and_questions_by_name(rlrun_cli, options, reordered):
    rlrun_cli(f"{NPZ} {options} agent.bins=1 hydra.run.dir=run")
    asked = ",".join(f"{{cumulant:{name},discount:{discount}}}" for name, discount in (*QUESTIONS[1:], QUESTIONS[0]))
    other_order = f"env.inputs={reordered} env.questions=[{asked}]"
    error = summary_of("run")["metrics"]["rmsre_mean"]
    assert evaluated(rlrun_cli, other_order) == pytest.approx(error, rel=1e-3)
    line = f"{NPZ} {options} {other_order} init_from=run steps=200 eval.every=100 checkpoint.every=100 agent.bins=2"
    rlrun_cli(f"{line} hydra.run.dir=next")
    assert column("next/metrics.csv", "rmsre_mean")[0] == pytest.approx(error, rel=1e-9)
    copy_as_stopped("next", 200)
    rlrun_cli("resume cut")
    assert_same_run("next", "cut")


def test_weights_are_scored_on_another_log_with_their_own_tiles(rlrun_cli):
    rlrun_cli(f"{NPZ} env.features=tiles env.questions=[{{cumulant:wave,discount:0}}] agent.bins=1 hydra.run.dir=run")
    np.savez("other.npz", **{name: values[:20] for name, values in LOG.items()})
    misses = features("tiles")[:19] @ np.load("run/weights.npy")[0, 0] - LOG["wave"][1:20]
    assert evaluated(rlrun_cli, "env.path=other.npz") == pytest.approx(np.sqrt(np.mean(misses**2)), rel=1e-3)
    for change, stored in {
        "env.inputs=[one,wave,mu]": "env.inputs=[one,wave,noise]",
        "env.questions=[{cumulant:noise,discount:0}]": "env.questions=[{cumulant:wave,discount:0.0}]",
        "env.tiles=9 env.tilings=4": "env.tilings=8",
        "env.together=[[one,wave]]": "env.together=[[one],[wave],[noise]]",
        "env.ranges={one:[0,2]}": "env.ranges.one=[1.0,1.0]",
    }.items():
        assert stored in rlrun_cli(f"eval run {change}", status=2).err


def test_a_tasks_weights_are_refused_for_other_features(rlrun_cli):
    rlrun_cli("env=random_walk steps=100 runs=2 hydra.run.dir=run")
    rlrun_cli("eval run env.target=0.5")
    assert "for other features" in rlrun_cli("eval run env.features=inverted", status=2).err
    rlrun_cli("env=collision steps=100 runs=2 hydra.run.dir=drawn")
    assert "its seed" in rlrun_cli("env=collision steps=100 runs=2 seed=1 init_from=drawn", status=2).err


def error_after_learning(options, **columns):
    np.savez("log.npz", **LOG | columns)
    trainer = trainer_for(f"{NPZ} env.questions=[{{cumulant:wave,discount:0}}] agent.bins=1 {options}")
    trainer.advance(ROWS - 1)
    return next(value for name, value in trainer.evaluate().items() if name.endswith("_mean"))


@pytest.mark.parametrize("options", ["agent=lstd", "env.features=tiles"])
@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e-9), (0, 1e-300), (0, 4e307)])
def test_an_inputs_offset_and_unit_change_nothing(options, offset, unit):
    ahead = np.roll(LOG["wave"], -1) + np.random.default_rng(1).uniform(-2, 2, ROWS)
    moved = error_after_learning(options, noise=offset + unit * ahead)
    assert moved == pytest.approx(error_after_learning(options, noise=ahead), rel=1e-4)


@pytest.mark.parametrize("policies", ["", "env.behavior=mu env.target=pi"])
@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e-200), (0, 1e200)])
def test_the_error_keeps_its_digits_at_any_offset_and_unit_of_the_cumulant(policies, offset, unit):
    # Off-policy, least squares would leave no projected error, so these weights stay as they are given.
    errors = []
    for shift, scale in ((0, 1), (offset, unit)):
        np.savez("log.npz", **LOG, level=shift + scale * LOG["wave"])
        trainer = trainer_for(f"{NPZ} env.questions=[{{cumulant:level,discount:0}}] {policies}")
        trainer.adopt(trainer.state() | {"weights": np.array([[[shift, 0.5 * scale, 0]]])})
        metrics = trainer.evaluate()
        errors.append(
            [metrics[f"{trainer.metric.removeprefix('relative_')}_mean"] / scale, metrics[f"{trainer.metric}_mean"]]
        )
    assert errors[1] == pytest.approx(errors[0], rel=1e-4)


def test_a_stored_run_is_matched_by_name_or_refused_if_its_log_was_misread(rlrun_cli):
    shutil.copytree(Path(__file__).parent.parent / "data/format_2/prediction_log", "old")
    checkpoint, folder = open_checkpoint(Path("old"))
    config = folder.config_at(checkpoint)
    family = LinearFamily()
    state = upgraded_state(config, checkpoint.trainer)
    reordered = config.model_copy(update={"env": config.env.model_copy(update={"inputs": ["b", "a"]})})
    assert family.evaluate(reordered, state, None)["rmsre_mean"] == pytest.approx(0.9395715933021352)
    rows = pd.read_csv(config.env.path)
    rows["a"] *= 1000
    rows.to_csv(config.env.path, index=False)
    for line in ("eval old", "resume old steps=300"):
        assert "misread" in rlrun_cli(line, status=2).err
