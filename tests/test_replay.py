import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlrun.buffers.replay import EpisodeReplay
from rlrun.config.sac import LstmReplay, RnnReplay, TransitionReplay
from rlrun.core.errors import RunError


def filled(config, lengths):
    """Everything stored for step t of episode e says 1000e + t; the last episode is left running."""
    replay = EpisodeReplay(config, 1, 1, 1, np.random.default_rng(0))
    for episode, length in enumerate(lengths, 1):
        replay.begin(np.array([1000 * episode]))
        for code in range(1000 * episode, 1000 * episode + length):
            ends = code % 1000 == length - 1 and episode < len(lengths)
            replay.add(np.array([code]), code, np.array([code + 1]), ends, np.array([code + 1]))
    return replay


@given(
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=12),
    window=st.none() | st.integers(1, 8),
    burn_in=st.integers(0, 5),
    capacity=st.integers(26, 120),
)
def test_a_batch_of_everything_holds_each_recent_step_once(lengths, window, burn_in, capacity):
    replay = filled(RnnReplay(capacity=capacity, window=window, burn_in=burn_in, batch_size=999), lengths)
    batch, every_step = (replay.sample(), [1000 * e + t for e, length in enumerate(lengths, 1) for t in range(length)])
    codes, mask = batch.observation_bto[..., 0], batch.mask_bt
    learned = codes[:, :-1][mask]
    assert sorted(learned) == every_step[-len(replay) :]
    assert min(len(every_step), capacity // 2 - (window or 25) - burn_in) <= len(replay) < capacity
    np.testing.assert_equal(codes[:, 1:][mask], learned + 1)
    np.testing.assert_equal(batch.previous_action_bta[:, 1:, 0][mask], learned)
    np.testing.assert_equal(batch.previous_reward_bt[:, 1:][mask], learned)
    last_steps = [1000 * e + length - 1 for e, length in enumerate(lengths[:-1], 1)]
    np.testing.assert_equal(batch.terminated_bt[mask], np.isin(learned, last_steps))
    for row, row_mask, before, after in zip(codes, mask, batch.state_bs, batch.next_state_bs, strict=True):
        first, last = np.flatnonzero(row_mask)[[0, -1]]
        np.testing.assert_equal(row[: last + 2], row[0] + np.arange(last + 2))
        assert not row[last + 2 :].any()
        assert first == min(burn_in, row[first] % 1000)
        assert (before, after) == (row[0] if row[0] % 1000 else 0, row[0] + 1)
    steps = batch.transitions
    np.testing.assert_equal(steps.observation_no[:, 0], learned)
    np.testing.assert_equal(steps.state_ns[:, 0], np.where(learned % 1000, learned, 0))
    for after_step in (steps.next_observation_no, steps.next_state_ns, steps.action_na + 1):
        np.testing.assert_equal(after_step[:, 0], learned + 1)


def test_sampling_is_uniform_and_without_replacement():
    replay = filled(TransitionReplay(batch_size=5), [1, 12, 7])
    draws = np.array([replay.sample().observation_bto[:, 0, 0] for _ in range(2000)])
    assert all(len(set(draw)) == 5 for draw in draws)
    counts = np.unique(draws, return_counts=True)[1]
    assert len(counts) == 20 and abs(counts - 500).max() < 80


def test_an_episode_longer_than_the_buffer_needs_windows():
    assert len(filled(LstmReplay(capacity=20, window=4, burn_in=2), [100])) == 16
    with pytest.raises(RunError, match=r"buffer\.capacity=20"):
        filled(LstmReplay(capacity=20, window=None), [100])
