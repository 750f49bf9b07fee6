"""Files read the same however an editor saved them."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from test_prediction_tasks import TWO_STATES

from rlrun import InputError
from rlrun.compose.source import UserConfigSource
from rlrun.families.prediction.tasks.files import read_task, read_trajectory
from rlrun.families.pursuit.envs.maps import read_map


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


def test_an_npz_is_never_unpickled():
    np.savez("task.npz", transitions=np.array([{}], object))
    with pytest.raises(InputError, match=r"task\.npz"):
        read_task(Path("task.npz"))
