"""Teams get the right result from envs as people write them."""

from contextlib import closing

import numpy as np
import pytest
from support import configure, trainer_for

from rlrun.core.errors import InputError, RunError
from rlrun.migrations.configs import upgraded
from rlrun.registry import family_of, parse_run
from rlrun.teams.envs.catalogue import make_team_env
from rlrun.teams.framework import tf
from rlrun.teams.inputs import Inputs
from rlrun.teams.schedule import Schedule

SMALL = (
    "agent=mappo env=pettingzoo env.id=team_envs:Game agent.layers=[8] agent.lr=0.02 agent.gamma=0.5 "
    "agent.epochs=1 agent.minibatches=1 agent.shards=1 buffer.envs=2 buffer.length=8 steps=64 eval.episodes=2"
)


def trained(options, steps):
    trainer = trainer_for(f"{SMALL} {options}")
    trainer.advance(steps)
    return trainer


def opened(options):
    env = make_team_env(configure(f"{SMALL} {options}").env, 1, 0, "training")
    env.begin(np.array([0]), np.array([0]))
    return env


def finished(env):
    while env.alive_en.any():
        env.step(env.blank_actions())
    return env


def lessons(trainer, rollouts):
    """The first group's actions, as (agent, whether it repeated its sign, the return that it is to learn)."""
    learner = trainer.learners[0]
    found = []
    for _ in range(rollouts):
        while not learner.rollout.is_full:
            trainer._interact()
        batch = learner._settled(trainer.env)
        for each in trainer.learners:
            each.rollout.clear()
        is_right_btn = batch.action_btnd[..., 0] == batch.observation_btno[..., 0]
        found += [
            (at[2], is_right_btn[at], batch.target_btn[at]) for at in zip(*batch.alive_btn.nonzero(), strict=True)
        ]
    return found


@pytest.mark.parametrize("blind", [False, True])
def test_a_reward_between_turns_goes_to_the_action_before_it(blind):
    options = f"env.id=team_envs:Turns env.kwargs.blind={blind} buffer.length=3 agent.lmbda=0 agent.team_reward=0"
    found = lessons(trainer_for(f"{SMALL} {options}"), 4)
    assert len(found) == 24
    # Every value is 0. The reward comes a step late, but for an episode's last action.
    assert sorted({(agent, paid) for agent, is_right, paid in found if is_right}) == [(0, 0.5), (1, 0.5), (1, 1)]
    assert not any(paid for _, is_right, paid in found if not is_right)


def test_a_reward_after_death_reaches_back_over_several_rollouts_and_a_resume():
    line = f"{SMALL} env.id=team_envs:Pension env.kwargs.length=7 buffer.length=2 buffer.envs=8 agent.team_reward=0"
    first = trainer_for(line)
    # The first episodes show that the env pays the dead.
    lessons(first, 5)
    second = trainer_for(line)
    second.restore(first.state())
    found = [(is_right, paid) for agent, is_right, paid in lessons(second, 2) if agent == 1]
    assert len(found) == 8 and set(found) == {(False, 0), (True, 0.5**6)}
    assert second.evaluate()["return_heir_mean"] == 3


@pytest.fixture(scope="module")
def plain_weights():
    return trained("env.id=team_envs:Scaled", 16).learners[0].model.weights


@pytest.mark.parametrize("wage", ["1e-200", "1e200"])
def test_the_size_of_rewards_changes_no_update(plain_weights, wage):
    weights = trained(f"env.id=team_envs:Scaled env.kwargs.wage={wage}", 16).learners[0].model.weights
    np.testing.assert_allclose(weights, plain_weights, atol=1e-4)


@pytest.mark.parametrize(("offset", "size", "state"), [(1.7e9, 1, True), (0, 1e-200, False), (-1e200, 1e200, True)])
def test_observations_and_states_of_any_scale_are_standardised(offset, size, state):
    options = f"env.kwargs={{offset:{offset},size:{size}}} agent.critic_state={state}"
    trainer = trained(f"env.id=team_envs:Scaled {options}", 32)
    model, rollout = trainer.learners[0].model, trainer.learners[0].rollout
    seen = model.one_step(trainer.env, rollout.memory_tenm[0])
    seen = seen._replace(observation_btno=rollout.observation_teno, joint_btj=rollout.joint_tej)
    scaled = model.networks.scaled(model.scaling_2i, seen)
    for values in (scaled.observation_btno[..., 0, 0], scaled.observation_btno[..., 1, 1], scaled.joint_btj[..., 0]):
        assert 1.8 < np.ptp(values) < 3


def test_an_export_keeps_what_float32_would_lose(tmp_path):
    line = "env.id=team_envs:Scaled env.kwargs.offset=1.7e9"
    trainer = trained(line, 32)
    config = configure(f"{SMALL} {line}")
    family_of(config).export(config, trainer.state(), tmp_path / "model")
    sight = trainer.env
    sight.observation_eno[:] = 1.7e9 + np.arange(2)[:, None, None]
    logits = trainer.learners[0].model.decide(sight, np.zeros((2, 2, 0), np.float32))[0][:, :, 0]
    exported = tf.saved_model.load(str(tmp_path / "model")).act(sight.observation_eno)["probabilities"].numpy()
    np.testing.assert_allclose(exported, tf.nn.softmax(logits), atol=1e-6)
    assert np.abs(exported[0] - exported[1]).max() > 1e-3


@pytest.mark.parametrize("agent", ["mappo", "pursuit", "pursuit_central"])
def test_every_agent_standardises_an_outside_env(agent):
    assert configure(f"agent={agent} env=pettingzoo env.id=team_envs:Game").agent.normalizes


def test_each_extension_has_a_fall_of_its_own():
    agent = configure(SMALL).agent
    schedule = Schedule(agent, 100)
    assert [schedule.lr_share(step) for step in (0, 50, 100)] == pytest.approx([1, 0.51, 0.02])
    for step, steps, first in [(100, 1000, 0.902), (1000, 1100, 0.51)]:
        state = schedule.state()
        for at in (step, step + 7):
            # Extended, and then interrupted.
            schedule = Schedule(agent, steps)
            schedule.restore(state, at)
            state = schedule.state()
            assert [schedule.lr_share(step), schedule.lr_share(steps)] == pytest.approx([first, 0.02])


@pytest.mark.parametrize(("anneal_steps", "share"), [(64, 0.902), (32, 0.02)])
def test_a_stored_fall_starts_again_only_if_it_lasted_the_whole_run(anneal_steps, share):
    stored = configure(f"{SMALL} agent.anneal_steps={anneal_steps}").plain()
    stored["agent"]["kind"] = "pursuit"
    schedule = Schedule(parse_run(upgraded(stored)).agent, 640)
    schedule.restore({"start": 0, "end": anneal_steps, "height": 1.0}, 64)
    assert schedule.lr_share(64) == pytest.approx(share)


def test_agents_and_the_parts_of_dicts_are_matched_by_name():
    listed = "env.id=team_envs:Listed"
    first = trained(listed, 20)
    second = trainer_for(f"{SMALL} {listed} env.kwargs={{agents:[scout_1,scout_0],keys:[time,sign]}}")
    assert not second.has_learned
    second.step = 20
    second.restore(first.state())
    assert second.has_learned
    for trainer in (first, second):
        trainer.advance(48)
    np.testing.assert_equal(second.state(), first.state())
    assert second.evaluate() == first.evaluate()
    for change, words in [("keys:[sign,age]", "'age'"), ("agents:[scout_0,scout_2]", "scout_2")]:
        with pytest.raises(InputError, match=words):
            trainer_for(f"{SMALL} {listed} env.kwargs={{{change}}}").adopt(first.state())
        with pytest.raises(InputError, match=words):
            trainer_for(f"{SMALL} {listed} +eval.env.kwargs={{{change}}}")


def test_an_env_that_resets_itself_ends_on_its_own_last_step():
    env = finished(opened("env.id=team_envs:Restarts env.metrics=[time] env.missing_metrics=skip"))
    assert env.truncated_en.tolist() == [[True, False]]
    assert env.observation_eno[0, 0] == 1 and env.tallies()["time"] == 4


def test_bounds_that_mean_no_limit_leave_actions_in_the_envs_units():
    env = opened("env.id=team_envs:Limitless")
    env.step(env.blank_actions() + 0.5)
    assert env.reward_en.tolist() == [[0.5, 0.5]]


def test_a_metric_of_some_agents_needs_a_meaning_for_the_others():
    line = "env.id=team_envs:Boasts env.metrics=[won]"
    assert [finished(opened(f"{line} env.missing_metrics={one}")).tallies()["won"] for one in (0, "skip")] == [0.5, 1]
    with pytest.raises(RunError, match="scout_1 did not"):
        finished(opened(line))


def test_a_resume_stops_waiting_for_a_metric_that_it_explains():
    line = f"{SMALL} env.metrics=[rare]"
    first = trainer_for(line)
    first.watch.awaited = ["rare"]
    for meaning, awaited in (("null", ["rare"]), (0, [])):
        resumed = trainer_for(f"{line} env.missing_metrics={meaning}")
        resumed.restore(first.state())
        assert resumed.watch.awaited == awaited


def test_a_copy_that_cannot_be_replayed_begins_anew_and_the_others_go_on(capsys):
    state = trained("", 4).state()
    state["env"]["copies"][1]["digest"] += 1
    resumed = trainer_for(SMALL)
    resumed.restore(state)
    assert resumed.env.alive_en.any(axis=1).tolist() == [True, False]
    assert capsys.readouterr().err.count("cannot be restored") == 1


def test_a_mask_is_obeyed_from_whenever_it_is_offered():
    assert trainer_for(f"{SMALL} env.id=team_envs:Gated env.kwargs.by=method").is_masked
    assert not trainer_for(f"{SMALL} env.id=team_envs:Gated env.kwargs.by=method env.action_mask=false").is_masked
    assert not trainer_for(f"{SMALL} env.id=team_envs:Game").is_masked
    late = trainer_for(f"{SMALL} env.id=team_envs:LateMask")
    assert late.is_masked
    # The env refuses an illegal action.
    late.advance(14)


def test_stacked_vectors_are_not_a_picture():
    stack = "env.wrappers=[{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:8}]"
    options = f"env=gym_team env.id=team_envs:TuplesOfCounts {stack}"
    with closing(opened(options)) as env:
        assert Inputs(configure(SMALL).agent, env.team, [0, 1]).features == "flat"


def test_a_normalising_wrapper_leaves_a_team_its_own_rewards():
    env = opened("env=gym_team env.id=team_envs:TuplesOfCounts env.wrappers=[gymnasium.wrappers.NormalizeReward]")
    assert finished(env).reward_en.tolist() == [[100, 100]]
