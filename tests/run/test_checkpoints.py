import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import TINY, assert_same_run, summary_of

import rlrun
from rlrun.run import best
from rlrun.run.checkpoints import Checkpoint, Checkpoints, read_checkpoint, write_checkpoint

LEAVES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**130), 2**130),
    st.floats(),
    st.text(),
    arrays.arrays(
        st.sampled_from(["f4", "f8", "i8", "u1", "u8", "?"]), arrays.array_shapes(min_dims=0, min_side=0)
    ).map(np.transpose),
)
TREES = st.recursive(
    LEAVES, lambda node: st.lists(node, max_size=3) | st.dictionaries(st.text("a/0é"), node, max_size=3)
)


def checkpoint_of(state, step=1):
    return Checkpoint(step, {}, [], {}, state)


@given(TREES)
def test_any_state_comes_back_as_it_was(tree):
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(Path(folder, "saved"), checkpoint_of({"tree": tree}))
        np.testing.assert_equal(read_checkpoint(Path(folder, "saved")).trainer, {"tree": tree})


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 8))
def test_no_flipped_bit_or_cut_gives_other_contents(where, bit):
    state = {"weights": np.arange(40.0), "count": 7}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "saved")
        write_checkpoint(path, checkpoint_of(state))
        data = bytearray(path.read_bytes())
        place = int(where * len(data))
        data[place] ^= 1 << bit & 255
        path.write_bytes(data if bit < 8 else data[:place])
        try:
            loaded = read_checkpoint(path)
        except rlrun.InputError:
            return
    np.testing.assert_equal(vars(loaded), vars(checkpoint_of(state)))


def test_an_object_is_refused_and_never_pickled():
    for value in (object(), np.array([object()]), {1: 2}):
        with pytest.raises(TypeError, match="trainer/model"):
            write_checkpoint(Path("saved"), checkpoint_of({"model": value}))
    assert not list(Path().iterdir())


def test_the_old_checkpoint_stays_until_the_new_one_is_on_disk(monkeypatch):
    store, seen, sync = Checkpoints(Path()), [], os.fsync
    store.save(checkpoint_of({}, 1), keep=1)
    monkeypatch.setattr(os, "fsync", lambda file: (sync(file), seen.append([p.stem[-1] for p in store.periodic()])))
    store.save(checkpoint_of({}, 2), keep=1)
    assert seen == [["1"], ["1", "2"]] and len(store.periodic()) == 1


def test_quick_improvements_are_written_together_and_leave_the_same_best(rlrun_cli, monkeypatch):
    line, writes = "agent=gtd env=collision runs=2 steps=3000 eval.every=20 alpha=0.05 lmbda=0.9", []
    save = Checkpoints.save_best
    monkeypatch.setattr(Checkpoints, "save_best", lambda *arguments: writes.append(save(*arguments)))
    counts = []
    for seconds in (0, 1e9):
        monkeypatch.setattr(best, "SECONDS_BETWEEN_WRITES", seconds)
        rlrun_cli(f"{line} hydra.run.dir={seconds:.0f}")
        counts.append(len(writes) - sum(counts))
    assert counts[0] > 5 and counts[1] == 2
    assert_same_run("0", "1000000000")
    kept = read_checkpoint(Path("1000000000/checkpoints/best.safetensors"))
    assert kept.rows[-1]["step"] == kept.step < 3000


def test_a_damaged_checkpoint_gives_way_to_the_one_before(rlrun_cli):
    rlrun_cli(f"{TINY['lstm_sac']} hydra.run.dir=whole")
    rlrun_cli(f"{TINY['lstm_sac']} hydra.run.dir=run steps=150")
    latest = Path("run/checkpoints/step_000000150.safetensors")
    latest.write_bytes(latest.read_bytes()[:-9])
    warning = rlrun_cli("resume run steps=200").err
    assert "step_000000150.safetensors is damaged" in warning and "instead" in warning
    assert_same_run("whole", "run")
    for path in Path("run/checkpoints").glob("*.safetensors"):
        path.write_bytes(b"")
    assert "Every checkpoint" in rlrun_cli("resume run steps=300", status=2).err


def test_newer_formats_are_refused_by_name(rlrun_cli):
    rlrun_cli(f"{TINY['gtd']} hydra.run.dir=run")
    latest = Path("run/checkpoints/step_000000200.safetensors")
    with safe_open(latest, "numpy") as file:
        header = file.metadata() | {"rlrun_format": "99"}
    save_file(load_file(latest), latest, header)
    assert "format 99" in rlrun_cli("resume run steps=300", status=2).err
    assert latest.exists()
    Path("run/summary.json").write_text(json.dumps(summary_of("run") | {"format": 98}))
    assert "format 98" in rlrun_cli("resume run", status=2).err


def test_loading_imports_nothing_that_the_checkpoint_names(rlrun_cli):
    rlrun_cli(f"{TINY['sac']} hydra.run.dir=run")
    checkpoint = read_checkpoint(Path("run/checkpoints/best.safetensors"))
    Path("tripwire.py").write_text("open('tripped', 'w').close()")
    checkpoint.config["env"]["id"] = "tripwire:Any-v0"
    write_checkpoint(Path("edited"), checkpoint)
    assert rlrun.load("edited").act(np.zeros(4)) in (0, 1)
    checkpoint.config["agent"] = {"_target_": "tripwire.Any"}
    write_checkpoint(Path("edited"), checkpoint)
    with pytest.raises(rlrun.InputError, match=r"agent._target_=tripwire.Any.*trust_code=True"):
        rlrun.load("edited")
    assert not Path("tripped").exists()
