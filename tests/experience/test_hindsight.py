"""Hindsight replay, against returns worked out from the env's own path."""

import numpy as np
import pytest
from support import assert_same_run, configure, slow, trainer_for

from rlrun.core.errors import InputError, SettingError
from rlrun.registry import family_of

LINE = "env=gym env.id=goal_envs:Line agent.warmup_steps=1e9 agent.noise_hold=1 buffer.batch_size=200"


def filled(line, steps=600):
    """A replay, and the place at each step of each episode."""
    trainer = trainer_for(f"{LINE} {line}")
    trainer.advance(steps)
    replay = trainer.learning.buffer
    rows = replay.state()["rows" if trainer.envs.count == 1 else "shared"].slots
    rows = rows[rows["position"] > 0]
    clock, achieved, desired = (rows[f"observation{place}"] for place in range(3))
    places = {tuple(when): place for when, place in zip(clock.tolist(), achieved[:, 0], strict=True)}
    return replay, places, dict(zip(clock[:, 0].tolist(), desired[:, 0], strict=True))


def outcome(places, episode, time, goal, ends):
    place = places[episode, time + 1]
    reward = -1.0 * (place != goal) - 0.25 * (place != places[episode, time])
    return reward, abs(place) == 4 or (ends != "never" and place == goal)


@pytest.mark.parametrize(
    ("ends", "more", "scale"),
    [
        ("never", "env.kwargs.reads=rows env.copies=3 buffer.capacity=500", 1),
        ("declared", "env.kwargs.reads=singly", 1),
        (
            "unsaid",
            "env.wrappers=[{_target_:gymnasium.wrappers.TransformReward,func:{_target_:operator.neg,_partial_:true}}]",
            -1,
        ),
        ("unsaid", "", 1),
        ("never", "env.id=goal_envs:lines env.kwargs={} env.copies=2", 1),
    ],
)
def test_n_step_targets_are_those_of_the_new_goal(ends, more, scale):
    kwargs = "" if ends == "never" else f"env.kwargs.ends={ends}"
    replay, places, goals = filled(f"agent=dqn env.copies=1 {kwargs} {more}")
    batch = replay.sample(3, 0.9)
    clock, _, desired = batch.observation
    swapped, chances = 0, []
    for row, (episode, start) in enumerate(clock[:, 0].tolist()):
        goal = desired[row, 0, 0]
        later = [place for (other, time), place in places.items() if other == episode and time > start]
        assert desired[row, 1, 0] == goal and (goal in later or goal == goals[episode])
        swapped += goal != goals[episode]
        barred = [goals[episode], *([0] if (episode, 0) in places else [])]
        chances.append(0.8 * np.isin(later, barred, invert=True).mean())
        total, span, ended = 0.0, 0, False
        while span < min(3, len(later)) and not ended:
            reward, ended = outcome(places, episode, start + span, goal, ends)
            total += 0.9**span * reward * scale
            span += 1
        assert (batch.span_b[row], batch.terminated_bt[row, 1]) == (span, ended)
        assert clock[row, 1, 1] == start + span
        assert batch.previous_reward_bt[row, 1] == pytest.approx(total)
        assert batch.previous_action_bta[row, 1].argmax() - 1 == places[episode, start + 1] - places[episode, start]
    assert abs(swapped - sum(chances)) < 3 * sum(chance * (1 - chance) for chance in chances) ** 0.5


def test_steps_that_move_the_goal_are_sought_and_an_untouched_goal_is_no_success():
    replay, places, goals = filled("agent=sac env.kwargs.stuck=0.9", 2400)
    moving = {episode for (episode, _), place in places.items() if place}
    clock, _, desired = replay.sample().observation
    has_moved = np.isin(clock[:, 0, 0], list(moving))
    assert len(moving) < 0.15 * len(goals) and has_moved.mean() > 0.35
    assert desired.all() and set(desired[~has_moved].flat) == {-2, 2} < set(desired[has_moved].flat)


@pytest.mark.parametrize(
    ("line", "target"), [("", 0.3), ("agent.entropy_per_dimension=0", 0), ("buffer.hindsight=0", -0.5)]
)
def test_hindsight_raises_the_entropy_target_unless_it_is_given(line, target):
    trainer = trainer_for(f"agent=sac env=gym env.id=goal_envs:steered_line {line}")
    assert trainer.algorithm.target_entropy(None) == target


def test_a_sequence_has_one_goal_ends_with_it_and_forgets_the_old_one():
    line = "agent=gru_sac agent.hidden=3 buffer.window=4 buffer.burn_in=2 env.kwargs.ends=declared buffer.hindsight=1"
    replay, places, goals = filled(line)
    batch = replay.sample()
    clock, _, desired = batch.observation
    is_swapped = desired[:, 0, 0] != [goals[episode] for episode in clock[:, 0, 0].tolist()]
    assert (desired == desired[:, :1]).all() and is_swapped.mean() > 0.5 and not batch.state_btm[is_swapped].any()
    for row, is_step in enumerate(batch.mask_bt):
        steps = np.flatnonzero(is_step)
        expected = [outcome(places, *clock[row, step].tolist(), desired[row, 0, 0], "declared") for step in steps]
        rewards, endings = zip(*expected, strict=True)
        assert batch.previous_reward_bt[row, steps + 1].tolist() == list(rewards)
        assert batch.terminated_bt[row, steps + 1].tolist() == list(endings) and not any(endings[:-1])


def test_a_reward_that_the_env_cannot_recompute_is_never_relabelled(caplog):
    replay, _, _ = filled("agent=sac env.kwargs.bonus=0.5")
    assert set(np.unique(replay.sample().observation[2])) == {-2, 2}
    assert caplog.text.count("Hindsight replay is off") == 1
    with pytest.raises(SettingError, match=r"a step paid \S+ where the env's compute_reward gives"):
        filled("agent=sac env.kwargs.bonus=0.5 buffer.hindsight=0.5")


def test_an_env_without_goals_is_refused():
    config = configure("agent=sac env=cartpole buffer.hindsight=0.5")
    with pytest.raises(InputError, match="needs a goal env"):
        family_of(config).check(config)


@pytest.mark.parametrize(("priority", "isolate"), [(0, "false"), (0.5, "false"), slow(0.5, "true")])
def test_a_resumed_run_is_the_same(rlrun_cli, priority, isolate):
    line = (
        "agent=sac env=gym env.id=goal_envs:Line env.kwargs.ends=unsaid env.copies=2 agent.layers=[8] "
        f"agent.warmup_steps=20 buffer.capacity=150 buffer.priority={priority} eval.episodes=2 eval.every=100"
    )
    rlrun_cli(f"{line} steps=300 hydra.run.dir=whole")
    rlrun_cli(f"{line} steps=200 hydra.run.dir=parts")
    rlrun_cli(f"resume parts steps=300 env.isolate={isolate}")
    assert_same_run("whole", "parts")


@pytest.mark.slow
def test_dqn_learns_to_flip_bits():
    trainer = trainer_for("agent=dqn env=gym env.id=goal_envs:Bits env.kwargs.count=8 env.metrics=[is_success]")
    trainer.advance(28_000)
    assert trainer.evaluate()["is_success_mean"] >= 0.9
