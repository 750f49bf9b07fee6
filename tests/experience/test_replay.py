import copy

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlrun.core.errors import RunError
from rlrun.envs.reading import Seen
from rlrun.envs.spaces import parts_of
from rlrun.experience.config import LstmReplay, RnnReplay, TransitionReplay
from rlrun.experience.replay import EpisodeReplay
from rlrun.experience.rows import RowFormat

ROW = RowFormat(parts_of(spaces.Box(0, 1e5, (1,))), 1, 1)


def seen(codes, rewards=0, terminated=False, copies=0):
    blank = Seen(*[None] * len(Seen._fields))
    observation = [np.reshape(codes, (-1, 1))]
    return blank._replace(copy_c=np.ravel(copies), observation=observation, reward_c=rewards, terminated_c=terminated)


def filled(config, lengths):
    """Everything stored for step t of episode e says 1000e + t; the last episode is left running."""
    replay = EpisodeReplay(config, ROW, np.random.default_rng(0))
    for episode, length in enumerate(lengths, 1):
        replay.begin(seen(1000 * episode))
        for code in range(1000 * episode, 1000 * episode + length):
            ends = code % 1000 == length - 1 and episode < len(lengths)
            replay.add(seen(code + 1, code, ends), code, code + 1)
    return replay


def restored(config, state):
    replay = EpisodeReplay(config, ROW, np.random.default_rng(1))
    replay.restore(copy.deepcopy(state))
    return replay


any_replay = given(
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=12),
    window=st.none() | st.integers(1, 8),
    burn_in=st.integers(0, 5),
    capacity=st.integers(26, 120),
)


@any_replay
def test_a_batch_of_everything_holds_each_recent_step_once(lengths, window, burn_in, capacity):
    replay = filled(RnnReplay(capacity=capacity, window=window, burn_in=burn_in, batch_size=999), lengths)
    batch, every_step = (replay.sample(), [1000 * e + t for e, length in enumerate(lengths, 1) for t in range(length)])
    codes, mask = batch.observation[0][..., 0], batch.mask_bt[:, :-1]
    learned = codes[:, :-1][mask]
    assert sorted(learned) == every_step[-len(replay) :]
    assert min(len(every_step), capacity // 2 - (window or 25) - burn_in) <= len(replay) < capacity
    np.testing.assert_equal(codes[:, 1:][mask], learned + 1)
    np.testing.assert_equal(batch.previous_action_bta[:, 1:, 0][mask], learned)
    np.testing.assert_equal(batch.previous_reward_bt[:, 1:][mask], learned)
    last_steps = [1000 * e + length - 1 for e, length in enumerate(lengths[:-1], 1)]
    np.testing.assert_equal(batch.terminated_bt[:, 1:][mask], np.isin(learned, last_steps))
    np.testing.assert_equal(batch.state_btm[..., 0], np.where(codes % 1000, codes, 0))
    for row, row_mask in zip(codes, mask, strict=True):
        first, last = np.flatnonzero(row_mask)[[0, -1]]
        np.testing.assert_equal(row, row[0] + np.minimum(np.arange(len(row)), last + 1))
        assert first == min(burn_in, row[first] % 1000, row[first] - codes.min())


@any_replay
def test_the_rows_alone_give_back_the_same_sequences(lengths, window, burn_in, capacity):
    config = RnnReplay(capacity=capacity, window=window, burn_in=burn_in)
    replay = filled(config, lengths)
    again = restored(config, replay.state())
    assert len(again) == len(replay) and again.can_go_on()
    np.testing.assert_equal(vars(again.sample()), vars(replay.sample()))


@any_replay
def test_no_sequence_reaches_into_or_across_lost_rows(lengths, window, burn_in, capacity):
    config = RnnReplay(capacity=capacity, window=window, burn_in=burn_in, batch_size=999)
    state = filled(config, lengths).state()
    state["rows"].slots[capacity // 3 : capacity // 2] = 0
    replay = restored(config, state)
    replay.begin(seen(99_000))
    replay.add(seen(99_001), 0, 0)
    batch = replay.sample()
    codes = batch.observation[0][..., 0]
    assert codes.all() and np.isin(np.diff(codes), (0, 1)).all() and batch.mask_bt.sum() == len(replay)


def test_sampling_is_uniform_and_without_replacement():
    replay = filled(TransitionReplay(batch_size=5), [1, 12, 7])
    draws = np.array([replay.sample().observation[0][:, 0, 0] for _ in range(2000)])
    assert all(len(set(draw)) == 5 for draw in draws)
    counts = np.unique(draws, return_counts=True)[1]
    assert len(counts) == 20 and abs(counts - 500).max() < 80


def test_an_episode_longer_than_the_buffer_needs_windows():
    assert len(filled(LstmReplay(capacity=20, window=4, burn_in=2), [100])) == 16
    with pytest.raises(RunError, match=r"buffer\.capacity=20"):
        filled(LstmReplay(capacity=20, window=None), [100])


@given(
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=12),
    n_step=st.integers(2, 40),
    capacity=st.integers(3, 120),
)
def test_n_step_transitions_stay_within_their_episode_and_the_ring(lengths, n_step, capacity):
    batch = filled(TransitionReplay(capacity=capacity, batch_size=999), lengths).sample(n_step, 0.9)
    for row, (start, end) in enumerate(batch.observation[0][..., 0].astype(int)):
        episode, time = divmod(start, 1000)
        span = min(n_step, lengths[episode - 1] - time)
        assert (end - start, batch.span_b[row], batch.previous_action_bta[row, 1, 0]) == (span, span, start)
        assert batch.previous_reward_bt[row, 1] == pytest.approx(sum(0.9**k * (start + k) for k in range(span)))
        assert batch.terminated_bt[row, 1] == (episode < len(lengths) and time + span == lengths[episode - 1])


@given(
    ends=st.lists(st.lists(st.booleans(), min_size=3, max_size=3), min_size=1, max_size=40),
    window=st.integers(1, 5),
    burn_in=st.integers(0, 3),
    capacity=st.integers(30, 90),
    priority=st.sampled_from([0, 0.5]),
)
def test_copies_that_share_the_ring_keep_their_episodes_apart(ends, window, burn_in, capacity, priority):
    """Step t of episode e says 100e + t."""
    config = LstmReplay(capacity=capacity, window=window, burn_in=burn_in, batch_size=99, priority=priority)
    rows = RowFormat(parts_of(spaces.Box(0, 1e5, (1,))), 1, 1, copies=3)
    replay, again = (EpisodeReplay(config, rows, np.random.default_rng(seed), 3) for seed in (0, 1))
    codes, is_over, episodes, steps = np.zeros(3), np.ones(3, bool), 0, []
    for ending in ends:
        if count := is_over.sum():
            codes[is_over], episodes = 100 * (episodes + 1 + np.arange(count)), episodes + count
            replay.begin(seen(codes[is_over], copies=np.flatnonzero(is_over)))
        steps += codes.tolist()
        codes, is_over = codes + 1, np.array(ending)
        replay.add(seen(codes, codes, is_over, np.arange(3)), codes[:, None], 0)
    again.restore(copy.deepcopy(replay.state()))
    batch = replay.sample()
    np.testing.assert_equal(vars(again.sample()), vars(batch))
    drawn = batch.observation[0][..., 0]
    assert np.isin(np.diff(drawn), (0, 1)).all() and (np.diff(drawn)[batch.mask_bt[:, :-1]] == 1).all()
    learned = drawn[batch.mask_bt].tolist()
    assert set(steps[-3:]) <= set(learned) <= set(steps) and len(set(learned)) == len(replay)
    assert priority or len(learned) == len(replay)


def test_priorities_and_their_weights_follow_the_papers_formulas():
    errors = np.random.default_rng(0).exponential(size=1500) + 1
    replay = filled(TransitionReplay(capacity=2000, batch_size=500, priority=0.6, correction=0.4), [999, 501])
    heads = np.r_[1:1000, 1001:1502]
    replay.priorities.update(heads, errors)
    chances = (errors + errors.mean() / 1000) ** 0.6
    chances /= chances.sum()
    counts = np.zeros(1500)
    for _ in range(300):
        batch = replay.sample()
        places = np.searchsorted(heads, batch.slot_b)
        np.add.at(counts, places, 1)
    weights = (1500 * chances[places]) ** -0.4
    np.testing.assert_allclose(batch.weight_b, weights / weights.mean(), rtol=1e-5)
    expected = chances * counts.sum()
    assert np.mean((counts - expected) ** 2 / expected) < 1 < np.mean((counts - 100) ** 2 / 100) / 5


def test_a_new_step_gets_the_largest_priority_and_an_overwritten_one_none():
    replay = filled(TransitionReplay(capacity=6, batch_size=1300, priority=1), [4])
    replay.priorities.update(np.arange(1, 5), np.array([5.0, 1, 1, 1]))
    replay.add(seen(1005), 0, 0)
    replay.add(seen(1006), 0, 0)
    starts = replay.sample().observation[0][:, 0, 0].astype(int)
    assert np.bincount(starts - 1000) == pytest.approx([0, 100, 100, 100, 500, 500], abs=2)


@pytest.mark.parametrize("recency", [1, 2.5, 6])
def test_the_newest_tenth_is_drawn_as_often_as_the_recency_says(recency):
    replay = filled(TransitionReplay(capacity=501, batch_size=100, recency=recency), [900])
    codes = np.concatenate([replay.sample().previous_reward_bt[:, -1] for _ in range(200)])
    assert codes.min() >= 1400 and codes.max() == 1899
    assert np.mean(codes >= 1850) == pytest.approx(0.1 ** (1 / recency), abs=0.01)


def test_recency_and_priorities_are_refused_together():
    with pytest.raises(ValueError, match="two ways to draw"):
        TransitionReplay(priority=0.5, recency=2)
