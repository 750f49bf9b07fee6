"""What earlier releases stored opens whole. `stored.py` wrote it, with what each release itself made of it."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import stored
import yaml
from support import DATA, rows_of, slow, stored_config, summary_of

from rlrun.config.tree import flatten
from rlrun.migrations.states import upgraded_state
from rlrun.registry import family_of
from rlrun.run.checkpoints import FORMAT
from rlrun.run.saved import open_checkpoint

FOLDERS = sorted(path for path in DATA.glob("format_*/*") if path.is_dir())
SWEEPS = [path for path in FOLDERS if (path / "sweep.json").exists()]
RUNS = [path for path in FOLDERS if path not in SWEEPS]
CURRENT = [path for path in FOLDERS if path.parent.name == f"format_{FORMAT}"]


def each(folders):
    """Until the format is raised, no migration lies between its runs and today's."""
    is_quick = {"team_fixed", "team_qmix", "sarsa_episodes", "prediction_log", "ppo"}.__contains__
    folders = [slow(one) if one in CURRENT and not is_quick(one.name) else one for one in folders]
    return pytest.mark.parametrize("folder", folders, ids=lambda path: f"{path.parent.name}-{path.name}")


def but(folders, *names):
    """The names are of those whose stored form another of the same format has too."""
    return [path for path in folders if f"{path.parent.name[-1]}/{path.name}" not in names]


def expected_of(folder):
    path = folder.with_suffix(".json")
    return json.loads(path.read_text()) if path.exists() else {}


def repeats(folder):
    """Continuous SAC and copies draw their noise in another order today, so a resume gives other numbers."""
    if folder in CURRENT:
        return True
    ports = {name: kind for name, kind, _ in expected_of(folder).get("ports", [])}
    return "float" not in ports.get("action", "") and folder.name not in ("stopped_sweep", "gru_sac_copies")


def assert_same_table(rows, expected):
    """To rounding: another CPU, or another order of the same sums, moves the last digits."""
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected, strict=True):
        for key, cell in wanted.items():
            assert row[key] == cell or float(row[key]) == pytest.approx(float(cell), rel=2e-3, abs=1e-4), key


def test_each_format_keeps_every_kind_of_run_and_sweep():
    for folder in DATA.glob("format_*"):
        assert {path.name for path in folder.iterdir()} >= {*stored.RUNS, *stored.SWEEPS}
    assert {"sac", "pursuit", "prediction", "sweep", *stored.SINCE_FORMAT_2} <= {path.name for path in FOLDERS}
    assert {*stored.SINCE_FORMAT_2, *stored.SINCE_FORMAT_3} <= {path.name for path in CURRENT}


@each([folder for folder in RUNS if "actions" in expected_of(folder)])
def test_a_stored_policy_acts_as_it_did(folder):
    expected = expected_of(folder)
    np.testing.assert_allclose(stored.actions_of(folder, expected["observations"]), expected["actions"], atol=1e-5)


@each([DATA / "format_1/lstm_sac_reward", DATA / "format_1/gru_sac_mixed", DATA / "format_2/plain_sac_picture"])
def test_a_stored_policy_exports_with_the_ports_that_it_had(rlrun_cli, folder):
    rlrun_cli(f"export {folder} out=policy.onnx")
    assert stored.ports_of("policy.onnx") == expected_of(folder)["ports"]


@each(but(RUNS, "1/sac", "1/pursuit", "1/prediction", "1/team_shared", "2/team_central", "2/team_concurrent"))
def test_a_stored_run_evaluates_and_resumes_with_the_values_that_it_had(rlrun_cli, folder):
    shutil.copytree(folder, "old")
    budget = stored.budget_key(folder.name)
    before, config = summary_of("old"), flatten(yaml.safe_load(Path("old/.hydra/config.yaml").read_text()))
    score = float(rlrun_cli("eval old").out.splitlines()[1].split()[1])
    if config["eval.mode"] == "episodes":
        assert score == pytest.approx(before["metrics"][f"{before['metric']}_mean"], rel=1e-3)
    result = rlrun_cli(f"resume old {budget}=300")
    for said in (result.out, str(summary_of("old").get("notes"))):
        assert ("today's arithmetic" in said) != (folder in CURRENT)
    warnings = [line for line in result.err.splitlines() if "warning" in line]
    rows, earlier = rows_of("old/metrics.csv"), rows_of(folder / "metrics.csv")
    assert rows[: len(earlier)] == earlier
    # Another CPU may round Pendulum's sines otherwise, and conjugate gradients magnify rounding.
    assert all("env cannot be restored" in line and "toy_envs" not in config["env.id"] for line in warnings)
    if (
        "resumed" in expected_of(folder)
        and not warnings
        and config.get("agent.algorithm") != "trpo"
        and repeats(folder)
    ):
        assert_same_table(rows, expected_of(folder)["resumed"])
    assert (summary_of("old")["status"], summary_of("old")["steps"]) == ("finished", 300)
    now = flatten(yaml.safe_load(Path("old/.hydra/config.yaml").read_text()))
    migrated = {"env.path", "env.strict_files", "agent.kind", "agent.anneal_steps"}
    assert {key for key in config if now.get(key) != config[key]} <= {"steps", budget, *migrated}


@each([*but(SWEEPS, "1/stopped_search", "2/stopped_search", "1/stopped_sweep"), slow(DATA / "format_1/stopped_sweep")])
def test_a_stored_sweep_finishes_as_it_would_have(rlrun_cli, folder):
    shutil.copytree(folder, "old")
    rlrun_cli("resume old")
    expected = expected_of(folder).get("resumed") or rows_of(folder / "results.csv")
    if not repeats(folder):
        expected = [expected[0], *({"seed": row["seed"], "status": "finished"} for row in expected[1:])]
    assert_same_table(rows_of("old/results.csv"), expected)
    if folder.name == "sweep":
        rlrun_cli("resume old steps=300")
        assert summary_of("old/jobs/0")["steps"] == 300


def test_copies_that_had_a_ring_each_keep_every_row_and_their_episodes():
    checkpoint, folder = open_checkpoint(DATA / "format_2/gru_sac_copies")
    old = folder.checkpoints.journal.read(checkpoint.trainer)[0]
    with closing(family_of(folder.config()).trainer(folder.config(), None)) as trainer:
        trainer.step = checkpoint.step
        trainer.restore(upgraded_state(folder.config(), old))
        ring, running = trainer.state()["replay"]["shared"], trainer.envs.running_e.tolist()
    assert running == [copy["env"]["running"] for copy in (old, *old["other_copies"])] and any(running)
    for copy, name in enumerate(["rows", "copy1", "copy2"]):
        lane = old["replay"][name]
        rows = np.concatenate(lane.views(lane.oldest, lane.count))
        for field in rows.dtype.names:
            np.testing.assert_equal(ring.slots[field][ring.slots["copy"] == copy], rows[field])


def test_everything_stored_is_reported(rlrun_cli):
    shutil.copytree(DATA / "format_1", "old", ignore=shutil.ignore_patterns("sweep", "prediction", "*fused*"))
    rlrun_cli("report old")
    (table,) = Path("old/report").glob("*-all-runs-runs.csv")
    statuses = {row["run"].removeprefix("old/"): row["status"] for row in rows_of(table)}
    assert {statuses[name] for name in stored.RUNS} == {"finished"}
    assert [statuses[f"stopped_sweep/jobs/{job}"] for job in range(3)] == ["finished", "interrupted", "pending"]


def test_a_format_1_search_finishes_as_it_would_have_and_its_variables_reach_every_job(rlrun_cli):
    shutil.copytree(DATA / "format_1/stopped_search", "old")
    plan = json.loads(Path("old/sweep.json").read_text())
    plan["arguments"].append("+hydra.job.env_set.KEY=hunter2")
    Path("old/sweep.json").write_text(json.dumps(plan))
    assert "today's arithmetic" in rlrun_cli("resume old").out
    assert [stored_config(f"old/jobs/{job}")["env_set"] for job in range(3)] == [{"KEY": "hunter2"}] * 3
    assert_same_table(rows_of("old/results.csv"), expected_of(DATA / "format_1/stopped_search")["resumed"])
