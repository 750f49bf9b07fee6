"""Files read the same however an editor saved them."""

import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_files
from test_prediction_tasks import TWO_STATES

from rlrun import InputError
from rlrun.compose.source import UserConfigSource
from rlrun.core import machine
from rlrun.linear.tasks.files import read_task, read_trajectory
from rlrun.teams.envs.maps import read_map


def read_config(path):
    result = UserConfigSource("test", str(path.parent)).load_config(path.name)
    return result.header["package"], result.config == {"steps": 1e5, "eval": {"every": 5}}


WALK = {"states": [0, 1, 2], "actions": [0, 0]}
SAMPLES = {
    "map.txt": ("..#\n#..\n", read_map, [[False, False, True], [True, False, False]]),
    "task.json": (json.dumps(TWO_STATES, indent=1), lambda path: read_task(path).values_ks, [[2, 2]]),
    "task.yaml": (yaml.dump(TWO_STATES), lambda path: read_task(path).values_ks, [[2, 2]]),
    "walk.yaml": (yaml.dump(WALK), lambda path: read_trajectory(path).states, [0, 1, 2]),
    "config.yaml": (
        "---\n# Café\n# @package _global_\nsteps: 1e5\neval:\n  every: 5\n",
        read_config,
        ("_global_", True),
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=15)
@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    trailing=st.sampled_from(["", "  ", "\t"]),
    blank_lines=st.booleans(),
)
def test_marks_line_ends_and_spaces_change_nothing(name, encoding, line_end, trailing, blank_lines):
    text, read, expected = SAMPLES[name]
    joint = (trailing + line_end) * (1 + blank_lines)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes((joint * blank_lines + text.replace("\n", joint)).encode(encoding))
        np.testing.assert_equal(read(Path(folder, name)), expected)


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("map.txt", b"..\n\n.x\n", "line 3, column 2"),
        ("map.txt", b"...\n..\n", "line 2"),
        ("map.txt", b"..\n.\xe9\n", "line 2"),
        ("map.txt", b"", "0 by 0"),
        ("task.json", b'{"start": [1,\n ]}', "line"),
        ("task.json", b'{"start": 1, "start": 2}', "'start' appears twice"),
        ("task.yaml", b"start: [1\nfeatures: 2", "line 2"),
        ("walk.yaml", b"states: 1\nstates: 2", "line 2"),
        ("walk.yaml", b"- 1", "by name"),
        ("config.yaml", b"eval:\n\tevery: 5", "line 2"),
    ],
)
def test_an_error_names_the_file_and_the_place(name, content, place):
    Path(name).write_bytes(content)
    with pytest.raises(InputError) as error:
        SAMPLES[name][1](Path(name).absolute())
    assert name in str(error.value) and place in str(error.value)


def test_a_table_may_hold_numbers_in_quotes_or_with_a_typeset_minus():
    Path("task.json").write_text(json.dumps(TWO_STATES | {"features": [["0.5", 1], ["\N{MINUS SIGN}2", 0]]}))
    assert read_task(Path("task.json")).features_sf.toarray().tolist() == [[0.5, 1], [-2, 0]]
    for doubtful in ("1,050", "1_0"):
        Path("task.json").write_text(json.dumps(TWO_STATES | {"features": [["0.5", 1], [doubtful, 0]]}))
        with pytest.raises(InputError, match=rf"features\[1\]\[0\] is '{doubtful}'"):
            read_task(Path("task.json"))


def test_an_npz_is_never_unpickled():
    np.savez("task.npz", transitions=np.array([{}], object))
    with pytest.raises(InputError, match=r"task\.npz"):
        read_task(Path("task.npz"))


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(10))
CHAIN = "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))


@pytest.mark.parametrize("name", ["task.yaml", "config.yaml"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("start: " + "[" * 5000, "40 levels"),
        (CHAIN, "40 levels"),
        ("initial_weights: &a [*a]", "inside itself"),
        ("start: &a {<<: *a}", "inside itself"),
        (BOMB, "aliases stand for more than"),
        ("#" * (2**25 + 1), "the limit for such a file"),
    ],
    ids=["nested", "chained", "cycle", "merged cycle", "bomb", "large"],
)
def test_yaml_beyond_a_limit_is_refused_before_it_is_built(name, text, words):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=words):
        SAMPLES[name][1](Path(name).absolute())


def test_aliases_within_the_limits_are_read():
    rest = yaml.dump({name: table for name, table in TWO_STATES.items() if name != "transitions"})
    Path("task.yaml").write_text(f"transitions: [&moves [[1, 0], [0, 1]], *moves]\n{rest}")
    np.testing.assert_equal(read_task(Path("task.yaml")).values_ks, [[2, 2]])


def test_other_input_beyond_a_limit_is_refused(rlrun_cli, monkeypatch):
    with zipfile.ZipFile("task.npz", "w") as archive, archive.open("start.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|b1", "fortran_order": False, "shape": (10**5,) * 3})
    assert "Cannot read" in rlrun_cli("env=mdp env.path=task.npz", status=2).err
    monkeypatch.setattr("rlrun.linear.tasks.files._MOST_ENTRIES", 1000)
    np.savez("task.npz", start=np.zeros(1001, bool))
    assert "the limit is 1,000" in rlrun_cli("env=mdp env.path=task.npz", status=2).err
    for depth, words in ((5000, "40 levels"), (50, "so many axes"), (500, "so many axes")):
        Path("task.json").write_text(
            json.dumps(TWO_STATES | {"start": 7}).replace("7", "[" * depth + "1" + "]" * depth)
        )
        assert words in rlrun_cli("env=mdp env.path=task.json", status=2).err
    assert "40 levels" in rlrun_cli("env.kwargs.a=" + "[" * 5000, status=2).err
    Path("map.txt").write_text(("." * 3000 + "\n") * 3000)
    with pytest.raises(InputError, match="the limit for such a file"):
        read_map(Path("map.txt"))


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/jobs/7/step",
            {"jobs/cpu.max": "150000 100000", "jobs/7/cpu.max": "max 100000", "jobs/7/memory.max": "5000"},
        ),
        (
            "4:cpu,cpuacct:/jobs/7\n3:memory:/elsewhere",
            {
                "cpu/jobs/cpu.cfs_quota_us": "1000",
                "cpu/jobs/cpu.cfs_period_us": "1000",
                "memory/memory.limit_in_bytes": "5000",
            }
            | {"cpu/jobs/7/cpu.cfs_quota_us": "-1", "cpu/jobs/7/cpu.cfs_period_us": "1000"},
        ),
    ],
)
def test_the_limits_of_nested_control_groups_hold(monkeypatch, membership, files):
    write_files(files | {"membership": membership})
    monkeypatch.delenv("RLRUN_CORES")
    monkeypatch.setattr(machine, "_MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(machine, "_GROUPS", Path())
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    assert (machine.cores(), machine.memory()) == (1, 5000)
    Path("membership").write_text("0::/")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    assert machine.cores() == 6
