"""Envs as people write them: the right result, or a refusal that names the cause."""

import re
import statistics

import gymnasium
import habits
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from support import DATA, column, comparable, configure, trainer_for

import rlrun
from rlrun.core.errors import SettingError
from rlrun.core.stats import RunningMoments, mean_and_stderr
from rlrun.envs.pictures import find_pictures
from rlrun.migrations.configs import upgraded
from rlrun.migrations.moments import upgrade_moments
from rlrun.migrations.states import upgraded_state
from rlrun.registry import family_of, parse_run
from rlrun.run.saved import open_checkpoint

SMALL = "env=gym agent.layers=[8] agent.warmup_steps=40 buffer.batch_size=8 buffer.capacity=500 eval.episodes=2"
SAC = f"agent=sac {SMALL}"
BRIEF = f"{SAC} steps=30 eval.every=30 log_every=0"
FLATTEN = "gymnasium.wrappers.FlattenObservation"
STACK = "{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:8}"


def trained(line, steps=44):
    trainer = trainer_for(line)
    trainer.advance(steps)
    return trainer


def policy_of(line, trainer):
    config = configure(line)
    return family_of(config).policy(config, trainer.state())


def perceived(actor, observation):
    return actor.perceive([torch.from_numpy(observation[None])])[0].numpy()


@pytest.mark.parametrize(("offset", "size"), [(1.7e9, 1), (0, 1e-200), (1e200, 1e190), (-1.5e308, 1e308)])
def test_running_moments_are_those_of_exact_arithmetic(offset, size):
    values = offset + size * np.random.default_rng(0).random(60)
    moments = RunningMoments(1)
    for block in values.reshape(3, 20, 1):
        moments.add_rows(block)
    assert moments.deviation[0] == pytest.approx(statistics.pstdev(values.tolist()), rel=1e-6, abs=0)
    assert moments.mean[0] == pytest.approx(statistics.mean(values.tolist()), rel=1e-14, abs=0)
    assert mean_and_stderr(values)[1] == pytest.approx(statistics.stdev(values.tolist()) / 60**0.5, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "options",
    [
        {"offset": 1.7e9, "pay": 1e200},
        {"size": 1e-200, "pay": 1e-200},
        {"offset": 1e200, "size": 1e199},
        {"size": 1e-9, "dtype": "float32"},
        {"offset": 1_700_000_000_000, "dtype": "int64"},
    ],
)
def test_any_offset_and_scale_is_learned_from_like_the_plain_one(options):
    line = f"{SAC} env.id=habits:Cue " + " ".join(f"env.kwargs.{key}={value}" for key, value in options.items())
    trainer = trained(line)
    plain = trained(f"{SAC} env.id=habits:Cue")
    assert trainer.diagnostics() == pytest.approx(plain.diagnostics(), rel=1e-2)
    env = habits.Cue(**options)
    for coin in (0, 1):
        expected = perceived(plain.algorithm.encoder, habits.Cue().show(coin))
        assert abs(expected[0]) > 0.5 and np.all(np.abs(expected[1:]) < 1e-12)
        assert perceived(policy_of(line, trainer).network.encoder, env.show(coin)) == pytest.approx(expected, abs=1e-3)


def test_an_export_takes_float64_where_float32_would_not_do(tmp_path):
    line = f"agent=gru_sac {SMALL} agent.hidden=4 agent.reward_input=true env.id=habits:Cue "
    line += "env.kwargs={offset:1e-200,size:1e-209,pay:1e-200}"
    config, trainer = configure(line), trained(line, 40)
    family_of(config).export(config, trainer.state(), tmp_path / "policy.onnx")
    session, policy = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), policy_of(line, trainer)
    states = []
    for coin in (0, 1):
        seen = habits.Cue(1e-200, 1e-209).show(coin)
        policy.reset()
        feed = {"observation": seen[None], "state": policy.state[None], "reward": np.array([1e-200])}
        states.append(session.run(["next_state"], feed)[0][0])
        policy.act(seen, reward=1e-200)
        assert states[-1] == pytest.approx(policy.state, abs=1e-5)
    assert np.abs(states[0] - states[1])[:4].max() > 1e-3


def test_values_that_float32_would_lose_are_refused(rlrun_cli):
    line = "env.id=habits:Cue env.kwargs.offset=1.7e9"
    assert "dtype=np.float64" in rlrun_cli(f"{BRIEF} {line} env.kwargs.declared=float32", status=2).err
    with pytest.raises(SettingError, match="normalize_observations=true"):
        trained(f"{SAC} {line} agent.normalize_observations=false")


@pytest.mark.parametrize("wrappers", ["", f"{FLATTEN},rlrun.wrappers.FlattenAction"])
def test_the_parts_of_a_dict_are_matched_by_name(wrappers):
    line = f"{SAC} env.id=habits:Panel env.wrappers=[{wrappers}] env.kwargs.levers={bool(wrappers)} env.copies=2"
    first = trained(line)
    swapped = trainer_for(f"{line} env.kwargs.names=ba")
    swapped.step = first.step
    swapped.restore(first.state())
    habits.Panel.copies = 1
    mixed = trained(f"{line} env.kwargs.alternate=true")
    for other in (swapped, mixed, trained(f"{line} eval.env.kwargs.names=ba")):
        np.testing.assert_equal(comparable(other.state()), comparable(first.state()))
        assert other.evaluate() == first.evaluate()
    with pytest.raises(rlrun.InputError, match=r"\['b'\] is absent here.*\['c'\]"):
        trainer_for(f"{line} env.kwargs.names=ac").adopt(first.state())


@pytest.mark.parametrize(
    ("frame", "plane"),
    [
        (spaces.Box(0, 1, (8,)), None),
        (spaces.Box(0, 255, (128,), np.uint8), None),
        (spaces.MultiBinary(9), None),
        (spaces.Box(0, 9, (9, 3), np.int64), None),
        (spaces.Dict(vector=spaces.Box(0, 1, (8,), bool)), None),
        (spaces.Box(0, 2, (8, 8), np.int8), (1, 2)),
        (spaces.Box(0, 1, (10, 10, 4), bool), (1, 2)),
    ],
)
def test_stacking_makes_no_picture_and_spoils_none(frame, plane):
    assert find_pictures(batch_space(frame, 8), beneath=[frame]).get(0) == plane


def test_a_run_says_and_stores_which_features_it_chose():
    line = f"{SAC} env.id=FrozenLake-v1 env.wrappers=[{FLATTEN},{STACK}]"
    trainer = trainer_for(line)
    assert trainer.introduction() == ["Features: flat, a vector of length 128."]
    assert type(policy_of(line, trainer).network.encoder.features).__name__ == "Flat"


def test_a_run_of_format_2_reads_its_env_as_it_did_but_no_new_one_can(rlrun_cli):
    line = f"{SAC} env.id=FrozenLake-v1 env.wrappers=[{FLATTEN},{STACK}]"
    stored = configure(line).plain()
    del stored["env"]["missing_metrics"]
    config = parse_run(parse_run(upgraded(stored)).plain())
    assert "picture of 8 × 16" in family_of(config).trainer(config, None).introduction()[0]
    assert "Unknown key env.literal" in rlrun_cli(f"{line} env.literal=true", status=2).err
    assert not re.search("literal|format 2", rlrun_cli(f"{line} --cfg job").out)


def test_stored_moments_scale_as_they_did():
    mean = np.array([0, 0, 1, 1e9, 1e9])
    moments = RunningMoments(5, precision=float(np.finfo(np.float32).eps))
    moments.restore(upgrade_moments({"count": 9, "mean": mean, "variance": np.square([9e-9, 2, 2e-8, 1e-7, 0])}))
    assert moments.shift_and_scale(np.float64)[1] == pytest.approx([1, 0.5, 5e7, 1e7, 1])


@pytest.mark.parametrize("key", ["final_obs", "final_observation", "terminal_observation"])
def test_an_env_that_refills_one_array_and_resets_itself(key):
    line = f"{SAC} env.id=habits:stacked_refills env.kwargs.key={key} env.wrappers=[{FLATTEN}] env.metrics=[deep.time]"
    trainer = trained(line, 3)
    assert trainer.learning.buffer.state()["rows"].slots["observation0"][:4].tolist() == [
        [0, 0],
        [0, 1],
        [1, 2],
        [2, 3],
    ]
    assert trainer.finished_episodes()[0]["deep.time"] == 3


def test_an_env_that_resets_itself_must_give_the_last_observation(rlrun_cli):
    assert "final_obs" in rlrun_cli(f"{BRIEF} env.id=habits:Refills env.kwargs.key=other", status=2).err


@pytest.mark.parametrize("wrapper", [FLATTEN, STACK])
def test_a_mask_that_a_wrapper_hides_is_obeyed(wrapper):
    line = f"{SAC} env.id=habits:Masked env.kwargs.where=observation env.wrappers=[{wrapper}]"
    trainer = trained(line)
    assert trainer.evaluate()["length_mean"] == 6 and trainer.is_masked
    assert policy_of(line, trainer).mask_width == 6
    with pytest.raises(AssertionError, match="not legal"):
        trained(f"{line} env.action_mask=false")


def test_a_run_is_masked_if_its_evaluation_is():
    line = f"{SAC} env.id=habits:Masked env.kwargs.where=info"
    untrained = trainer_for(line)
    untrained.evaluate()
    assert untrained.is_masked and policy_of(line, untrained).mask_width == 6
    assert trained(line, 1).is_masked
    assert not trained(f"{line} eval.env.action_mask=false", 1).is_masked
    assert not trained(f"{SAC} env.id=habits:Walk", 1).is_masked


def test_normalising_wrappers_give_the_run_that_the_agents_own_scales_give():
    off = "agent.normalize_observations=false agent.normalize_rewards=false"
    wrapped = trained(f"{SAC} env.id=habits:normalized_cue {off}")
    plain = trained(f"{SAC} env.id=habits:Cue env.kwargs={{offset:500,pay:30}}")
    np.testing.assert_equal(wrapped.state()["algorithm"], plain.state()["algorithm"])
    assert wrapped.finished_episodes() == plain.finished_episodes()
    assert wrapped.evaluate() == plain.evaluate()
    with pytest.raises(rlrun.InputError, match="Put NormalizeObservation after it"):
        trainer_for(f"{SAC} env.id=habits:normalized_cue env.kwargs.shifted=true")


def test_a_deliberate_change_of_reward_stays_under_a_normaliser():
    double = "{_target_:gymnasium.wrappers.TransformReward,func:{_target_:operator.mul,_partial_:true,_args_:[2]}}"
    env = rlrun.make_env(
        configure(f"{SAC} env.id=habits:Walk 'env.wrappers=[{double},gymnasium.wrappers.NormalizeReward,{double}]'")
    )
    env.reset(seed=0)
    assert isinstance(env, gymnasium.Env) and env.step(1)[1] == 4


def test_a_metric_that_only_some_episodes_mention_needs_a_meaning(rlrun_cli):
    line = f"{BRIEF} env.id=habits:Lucky env.metrics=[won] eval.episodes=20"
    rlrun_cli(f"{line} env.missing_metrics=0 hydra.run.dir=run")
    assert column("run/metrics.csv", "won_mean") == column("run/metrics.csv", "return_mean")
    assert column("run/episodes.csv", "won") == column("run/episodes.csv", "return")
    assert "won 1 ± 0" in rlrun_cli("eval run env.missing_metrics={won:skip}").out
    for late in (lambda trainer: trainer.advance(200), lambda trainer: trainer.evaluate()):
        with pytest.raises(RuntimeError, match="only some episodes"):
            late(trainer_for(line))


def test_a_run_that_meets_such_a_metric_late_resumes_with_its_meaning(rlrun_cli, monkeypatch):
    monkeypatch.setattr("rlrun.envs.probe._SECONDS_TO_SEARCH", 0)
    line = f"{BRIEF} env.id=habits:Lucky env.metrics=[won] eval.episodes=20 hydra.run.dir=run"
    assert "env.missing_metrics=0" in rlrun_cli(line, status=1).err
    rlrun_cli("resume run env.missing_metrics=0")
    assert column("run/metrics.csv", "won_mean") == column("run/metrics.csv", "return_mean")


def test_a_fault_that_stops_training_stops_an_evaluation(rlrun_cli):
    rlrun_cli(f"{BRIEF} env.id=habits:Walk hydra.run.dir=run")
    assert "disturb each other" in rlrun_cli("eval run env.id=habits:SharedClock", status=2).err


def test_an_adopted_policy_acts_from_the_first_step_and_after_a_resume():
    line = f"{SAC} env.id=habits:Walk agent.average=0"
    source = trained(line)
    source.algorithm.actor.bias1.data[..., 1] += 100
    adopter = trainer_for(line)
    adopter.adopt(source.state())
    adopter.advance(12)
    resumed = trainer_for(line)
    resumed.step = 12
    resumed.restore(adopter.state())
    resumed.advance(36)
    assert {row["return"] for row in adopter.finished_episodes() + resumed.finished_episodes()} == {6}
    assert source.has_learned and not resumed.has_learned
    resumed.restore(source.state())
    assert resumed.has_learned


@pytest.mark.parametrize("name", ["rnn_sac", "plain_sac_picture"])
def test_the_network_keys_of_a_format_1_run_are_enough_to_adopt_it(name):
    checkpoint, folder = open_checkpoint(DATA / "format_1" / name)
    stored = folder.config_at(checkpoint)
    agent = type(stored.agent)(**stored.agent.model_dump(include=set(stored.agent.network_keys)))
    config = stored.model_copy(update={"agent": agent, "env": stored.env.model_copy(update={"literal": False})})
    trainer = family_of(config).trainer(config, None)
    state = upgraded_state(stored, checkpoint.trainer)
    trainer.adopt(state)
    assert trainer.evaluate() == family_of(stored).evaluate(stored, state, None)
