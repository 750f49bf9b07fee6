"""Logged data, against a plain loop over its rows."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import assert_same_run, column, rows_of, summary_of, trainer_for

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
NPZ = f"{STREAM} env.path=log.npz"


@pytest.fixture(autouse=True)
def log(scratch_folder):
    np.savez("log.npz", **LOG)


def steps_of(cumulant, discount, episodes):
    """Each transition's row, cumulant and γ′."""
    trip = [*LOG["trip"] * episodes, LOG["trip"][-1] * episodes]
    rows = [t for t in range(ROWS - 1) if trip[t] == trip[t + 1]]
    return [(t, LOG[cumulant][t + 1], discount * (trip[t + 1] == trip[t + 2])) for t in rows]


def plain_td(x, steps, rho):
    (w, z), gamma = np.zeros((2, x.shape[1])), 0
    for t, reward, gamma_next in steps:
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


@pytest.mark.parametrize("kind", ["raw", "tiles"])
@pytest.mark.parametrize(("episodes", "off_policy"), [(False, False), (True, False), (True, True)])
def test_a_log_is_learned_and_scored_as_a_plain_loop_does(rlrun_cli, kind, episodes, off_policy):
    options = " env.episode=trip" * episodes + " env.behavior=mu env.target=pi" * off_policy
    rlrun_cli(
        f"{NPZ} env.features={kind} alpha=0.01 lmbda=0.5 agent.rmspbe=true agent.bins=1{options} hydra.run.dir=run"
    )
    x, rho = features(kind), LOG["pi"] / LOG["mu"] if off_policy else LOG["one"]
    steps = [steps_of(*question, episodes) for question in QUESTIONS]
    weights, summary = [plain_td(x, own, rho) for own in steps], summary_of("run")
    np.testing.assert_allclose(np.load("run/weights.npy")[0], weights, atol=1e-10)
    errors = {"rmspbe": np.mean([projected_error(x, *pair, rho) for pair in zip(steps, weights, strict=True)])}
    if not off_policy:
        errors["rmsre"] = np.mean([return_error(x, *pair) for pair in zip(steps, weights, strict=True)])
    assert {key[:-5]: value for key, value in summary["metrics"].items() if key.endswith("_mean")} == pytest.approx(
        errors, 1e-5
    )
    assert summary["final"] == pytest.approx(errors[summary["metric"]], 1e-5) and summary["steps"] == len(steps[0])
    kept = np.load("run/predictions.npz")
    np.testing.assert_allclose(kept["predictions"], weights @ x[kept["rows"]].T, atol=1e-9)
    assert ("returns" in kept) != off_policy and Path("run/predictions.png").is_file()


def test_least_squares_on_a_log_is_blind_to_units():
    results = []
    for unit in (1, 1e-9):
        np.savez("log.npz", **LOG, small=unit * LOG["wave"])
        trainer = trainer_for(f"agent=lstd {NPZ} env.inputs=[one,small] agent.bins=1")
        trainer.advance(ROWS - 1)
        results.append([*(trainer.weights() * [1, unit]).ravel(), trainer.evaluate()["rmsre_mean"]])
    np.testing.assert_allclose(*results, atol=1e-7)
    assert results[0][4:6] == pytest.approx([2, 0], abs=1e-9)


def test_a_sweep_equals_its_settings_alone_and_a_run_resumes_without_the_file(rlrun_cli):
    line = f"agent=gtd {NPZ} env.features=tiles env.episode=trip env.questions=[{{cumulant:wave,discount:0.9}}]"
    rlrun_cli(f"-m {line} alpha=2^-10..2^0 threads=2 hydra.sweep.dir=sweep")
    rlrun_cli(f"{line} alpha=2^-8 checkpoint.every=1500 hydra.run.dir=whole")
    rows = rows_of("sweep/results.csv")
    assert float(rows[2]["auc"]) == summary_of("whole")["auc"] and rows[-1]["status"] == "diverged"
    Path("log.npz").unlink()
    shutil.copytree("whole", "cut", ignore=shutil.ignore_patterns(f"*{summary_of('whole')['steps']}*", "summary.json"))
    rlrun_cli("resume cut")
    assert_same_run("whole", "cut")
    rlrun_cli("report sweep whole")
    assert list(Path("sweep/report").glob("*predictions.png")) and Path("sweep/predictions.png").is_file()


CLEAN = "time,Air temp,load,note\n1,20.5,3,a\n2,-1.25,4,b\n3,2e1,1.5,\n4,7,0,d\n"
SMALL = "env=stream env.path=log.csv 'env.inputs=[Air temp,load]' env.questions=[{cumulant:load,discount:0}]"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace(";", "\t"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("time,Air temp,load", "load2,AIR  TEMP,Load").replace("\n", "\r\n"),
        '\ufeff"The load and Air temp, in\nMay"\nload\n\n' + CLEAN,
        "sep=;\nTitle;;;\n" + EUROPEAN.replace("\n2", "\n\n;;;\n  \n2") + ";;;\n\n",
        CLEAN.replace("20.5", '"20,5"').replace("-1.25", '"-1,25"').replace("1.5", '"1,5"').replace("b", '"b,\nc"'),
        CLEAN.replace("\n", ",\n").replace("note,", "note"),
    ],
)
def test_a_csv_as_people_save_it_gives_the_same_weights(text):
    Path("log.csv").write_bytes(text.encode())
    trainer, w = trainer_for(f"{SMALL} alpha=0.001"), np.zeros(2)
    trainer.advance(3)
    for x, reward in zip(np.array([[20.5, 3], [-1.25, 4], [20, 1.5]]), (4, 1.5, 0), strict=True):
        w += 0.001 * (reward - w @ x) * x
    np.testing.assert_allclose(trainer.weights()[0, 0], w, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("Title\n\n" + CLEAN.replace("-1.25", ""), "", "Row 5, column Air temp, is empty"),
        (CLEAN.replace(",4,b", ",n/a,b"), "", "Row 3, column load, holds 'n/a'"),
        (CLEAN.replace(",4,b", ",NaN,b"), "", "Row 3, column load, holds 'NaN'"),
        (CLEAN.replace(",4,b", ""), "", "Row 3, column load, is empty"),
        (CLEAN.replace("20.5", "20,5"), "", "Row 2 has more cells"),
        (CLEAN.replace("-1.25,4", "-1,25,4,0"), "", "line 3"),
        (EUROPEAN.replace(";4;b", ";1.234;b"), "", "Row 3, column load, holds '1.234'"),
        ("Air temp\tload\n1,234\t1\n2\t3\n", "", "env.decimal=comma"),
        (CLEAN, "env.decimal=comma", "decimal mark is ','"),
        (CLEAN + "Total,1,2,\n", "", "Row 6 says 'Total'"),
        (CLEAN.replace("load", "lead"), "", "Did you mean lead?"),
        (CLEAN.replace("note", "load"), "", "2 columns are called load"),
        (CLEAN.encode("utf-16").decode("latin-1"), "", "UTF-8"),
        ("", "", "empty"),
        (CLEAN[:24], "", "no rows"),
        (CLEAN, "env.episode=note", "Row 4, column note, is empty"),
        (CLEAN, "env.episode=time", "two rows in a row"),
        (CLEAN, "env.behavior=load env.target=load", "Row 2, column load, holds 3"),
        (CLEAN, "env.behavior=load", "go together"),
        (CLEAN, "env.questions=[{cumulant:load,discount:0.9}]", "too few"),
        (CLEAN, "steps=4", "more than the 3 transitions"),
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
    assert column("episodes/metrics.csv", "rmsre_mean")[3] == summary_of("steps")["final"]


def test_least_squares_on_tiles_reaches_the_fit_that_numpy_finds():
    trainer = trainer_for(
        f"agent=lstd {NPZ} env.features=tiles env.questions=[{{cumulant:wave,discount:0}}] agent.bins=1"
    )
    trainer.advance(ROWS - 1)
    fitted = np.linalg.lstsq(features("tiles")[:-1], LOG["wave"][1:], rcond=1e-6)[0]
    np.testing.assert_allclose(trainer.weights()[0, 0], fitted, atol=1e-8)


def test_weights_are_scored_on_another_log_only_with_their_own_tiles(rlrun_cli):
    rlrun_cli(f"{NPZ} env.features=tiles agent.bins=1 hydra.run.dir=run")
    np.savez("other.npz", **{name: values[:300] for name, values in LOG.items()})
    cure = rlrun_cli("eval run env.path=other.npz", status=2).err.partition("add ")[2].rstrip(".\n")
    held_out = float(rlrun_cli(f"eval run env.path=other.npz {cure}").out.partition("rmsre ")[2])
    assert held_out == pytest.approx(summary_of("run")["final"], rel=0.2)
