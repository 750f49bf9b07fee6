"""`env.record` in traces."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import configure

from rlrun.core.errors import InputError, SettingError
from rlrun.core.trainer import Recording
from rlrun.experience.playback import play
from rlrun.run.recordings import write_trace

WALK = "agent=sac env=gym env.id=habits:Walk agent.layers=[8] steps=1 eval.episodes=2"
IDLE = SimpleNamespace(reset=lambda: None, act=lambda observation: 0)


def assert_info_came_with_each_observation(trace):
    """A Walk's reset gives no info."""
    np.testing.assert_equal(trace["info.deep.time"], [np.nan, 1, 2, 3, 4, 5] * 2)
    np.testing.assert_allclose(np.nan_to_num(trace["info.deep.time"]), 50 * trace["observations"][:, 0], rtol=1e-6)
    np.testing.assert_equal(trace["info.pose"], ([[np.nan] * 3] + [[0] * 3] * 5) * 2)


def test_a_trace_has_the_info_of_each_rows_observation(rlrun_cli):
    rlrun_cli(f"{WALK} env.record=[pose] hydra.run.dir=run")
    rlrun_cli("eval run trace=trace.npz env.record=[pose,deep.time]")
    assert_info_came_with_each_observation(np.load("trace.npz"))
    # It comes only with an episode's last observation, which has no row.
    assert "info['is_success']" in rlrun_cli("eval run trace=trace.npz env.record=[is_success]", status=2).err


def test_so_does_that_of_any_policy(tmp_path):
    recording = Recording(keep_steps=True)
    play(configure(f"{WALK} env.record=[pose,deep.time]"), IDLE, recording)
    write_trace(tmp_path / "trace.npz", recording)
    assert_info_came_with_each_observation(np.load(tmp_path / "trace.npz"))


def test_a_key_that_never_appears_is_refused(rlrun_cli):
    assert "Did you mean pose?" in rlrun_cli(f"{WALK} env.record=[poses]", status=2).err
    with pytest.raises(SettingError, match="no poses"):
        play(configure(f"{WALK} env.record=[poses]"), IDLE, None)


def test_a_value_that_changes_its_shape_is_refused():
    with pytest.raises(InputError, match=r"info\['path'\] should keep one shape"):
        play(configure(f"{WALK} env.id=habits:Trail env.record=[path]"), IDLE, Recording(keep_steps=True))
