"""Teams in envs of every habit: they learn, resume, load and export."""

import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import team_envs
from gymnasium import spaces
from support import assert_same_run, column, slow, stored_state, summary_of, trainer_for

import rlrun
from rlrun.teams.envs.base import Team
from rlrun.teams.groups import find_groups

SMALL = (
    "agent=mappo agent.layers=[16] agent.lr=0.02 agent.gamma=0.3 agent.epochs=2 agent.minibatches=2 agent.shards=1 "
    "buffer.envs=8 buffer.length=16"
)
SHORT = f"{SMALL} buffer.envs=4 buffer.length=7 agent.anneal_steps=0 steps=120 eval.every=60 eval.episodes=4"
TRPO = "agent.algorithm=trpo agent.max_kl=0.05 agent.cg_iterations=4"
MEMORY = "agent.hidden=8 agent.gamma=0.9 buffer.window=4"


def env(name):
    return f"env={'gym_team' if name.startswith('Tuples') else 'pettingzoo'} env.id=team_envs:{name}"


def score(line, steps):
    with closing(trainer_for(f"{SMALL} {line} steps={steps} eval.deterministic=true")) as trainer:
        trainer.advance(steps)
        return trainer.evaluate()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Steer", f"{TRPO} agent.control=concurrent"),
        ("Dials", "agent.control=central"),
        slow("Dials", TRPO),
        slow("Gated env.kwargs.by=method", "agent.critic=local"),
        slow("Tuples", ""),
        ("Lamps", "agent.lr=0.003 agent.features_kwargs={channels:4,size:16}"),
        slow("Lamps", f"{TRPO} agent.features=team_envs:pooled agent.control=concurrent"),
    ],
)
def test_a_team_learns(name, options):
    # Chance scores 2 or less, and perfection 4.
    assert score(f"{env(name)} {options}", 3000)["return_mean"] > 3.5


@pytest.mark.parametrize("options", ["agent.cell=gru", slow(f"agent.cell=lstm {TRPO}")])
def test_a_cell_recalls_a_sign(options):
    assert score(f"{env('Recall')} {MEMORY} {options}", 4000)["return_mean"] == 1


def test_without_a_cell_the_sign_is_lost():
    assert abs(score(f"{env('Recall')} agent.gamma=0.9", 2000)["return_mean"]) < 0.4


@pytest.mark.parametrize(
    ("options", "explained"),
    [
        slow("env.kwargs.stateless=true", 1),
        ("agent.critic=local", 0),
        ("agent.critic_state=false", 0),
        ("env.id=team_envs:Vanishing", 1),
    ],
)
def test_only_a_central_critic_sees_the_state_or_else_the_others(options, explained):
    trainer = trainer_for(f"{SMALL} {env('Secret')} agent.gamma=0 {options}")
    trainer.advance(2000)
    assert trainer.diagnostics()["explained_variance"] == pytest.approx(explained, abs=0.1)


def test_rival_sides_each_learn_for_themselves(rlrun_cli):
    line = f"{SMALL} {env('Haggle')} steps=2000 eval.deterministic=true eval.opponents={{}}"
    out = rlrun_cli(f"{line} eval.metric=return_guest hydra.run.dir=run").out
    assert "Groups: shop (shop_0); guest (guest_0)" in out and "return_guest -8" in out
    scores = summary_of("run")["metrics"]
    assert [scores[f"return{side}_mean"] for side in ("", "_shop", "_guest")] == [0, 8, -8]
    assert summary_of("run")["final"] == -8


def test_rivals_that_are_said_to_be_one_side_are_warned_of(rlrun_cli):
    assert "cancel out" in rlrun_cli(f"{SHORT} {env('Duel')} agent.sides=null").err
    parted = trainer_for(f"{SHORT} {env('Duel')} agent.groups={{a:[player_1],b:[player_0]}}").squad.roster
    assert parted.groups == parted.sides == {"a": [1], "b": [0]}


def test_returns_are_averaged_only_over_agents_that_took_part():
    trainer = trainer_for(f"{SHORT} {env('Shifts')}")
    trainer.advance(24)
    for rows, suffix in (([trainer.evaluate()], "_mean"), (trainer.finished_episodes(), "")):
        assert {row[f"return{side}{suffix}"] for row in rows for side in ("", "_day")} == {(4 + 1 + 2) / 3}
        assert np.isnan([row[f"return_night{suffix}"] for row in rows]).all()


def test_what_cannot_take_effect_is_warned_of(capsys):
    trainer_for(f"{SHORT} {env('Haggle')} agent.control=central").introduction()
    assert "joins none" in capsys.readouterr().err


@pytest.mark.parametrize(("layer", "is_warned"), [("Dropout", True), ("BatchNormalization", True), ("ReLU", False)])
def test_features_that_would_differ_in_training_are_warned_of(capsys, layer, is_warned):
    rate = "agent.features_kwargs.rate=0.9" * (layer == "Dropout")
    trainer_for(f"{SHORT} {env('Game')} agent.critic=local agent.features=keras.layers:{layer} {rate}")
    assert ("never at work" in capsys.readouterr().err) == is_warned


def test_a_central_memory_ends_with_the_last_of_its_agents_in_play_as_in_training(rlrun_cli):
    rlrun_cli(f"{SHORT} {env('Relay')} agent.cell=gru agent.hidden=4 agent.control=central hydra.run.dir=run")
    policy, states = rlrun.load("run"), []
    for earlier in ([], [{"scout_0": [1, 0]}]):
        policy.reset()
        for observations in [*earlier, {"scout_1": [0, 1]}]:
            policy.act(observations)
        states.append(policy.state["scout"])
    assert states[0].any() and (states[0] == states[1]).all()


def test_an_ended_agent_of_a_tuple_stays_legal_and_metrics_are_means_over_agents():
    trainer = trainer_for(f"{SHORT} {env('TuplesThatRetire')} env.action_mask=true env.metrics=[height]")
    trainer.advance(24)
    assert {row["height"] for row in trainer.finished_episodes()} == {2.5}


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        (["adversary_0", "agent_0", "adversary_12"], {"adversary": [0, 2], "agent": [1]}),
        (["red_team_1", "red_team_2", "p1", "p2"], {"red_team": [0, 1], "p1": [2], "p2": [3]}),
        ([0, "1", ("cart", 0), ("cart", 1)], {"agent": [0, 1], "cart": [2, 3]}),
    ],
)
def test_groups_follow_names(names, groups):
    assert find_groups("auto", Team(names, *[[spaces.Discrete(2)] * len(names)] * 2)) == groups


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{env('Unlike')} agent.groups=null", "both Box and discrete"),
        (f"{env('Game')} agent.groups={{a:[scout_0]}}", "scout_1 0 times"),
        (f"{env('Game')} agent.groups={{a:[scout_0,scut_1]}}", "Did you mean scout_1?"),
        (f"{env('Game')} agent.groups=none", "auto, null"),
        (f"{env('Game')} agent.hidden=3", "Add agent.cell"),
        (f"{env('Game')} buffer.window=3", "Add agent.cell"),
        (f"{env('Game')} agent.cell=gru buffer.window=9", "more than buffer.length"),
        (f"{env('Game')} agent.initial_std=1", "for Box actions"),
        (f"{env('Game')} agent.features_kwargs.size=3", "no effect"),
        (f"{env('Game')} agent.features=cnn", "needs a grid"),
        (f"{env('Game')} agent.features=copy:copy", "should give a Keras layer"),
        (f"{env('Game')} env.action_mask=true", "has no action_masks()"),
        (f"{env('Steer')} env.action_mask=true", "for discrete actions"),
        (f"{env('Gated')} 'env.kwargs.by=dead end'", "no legal action"),
        (f"{env('Haggle')} eval.metric=return_shp", "Did you mean return_shop?"),
        (env("Stranger"), "not in its possible_agents"),
        (f"{env('Tuples')} env.kwargs.rewards=1", "an entry for each of its 2 agents"),
        ("env=gym_team env.id=CartPole-v1", "use env=gym"),
        ("env=pettingzoo env.id=team_envs:Tuples", "use env=gym_team"),
        ("env=pursuit env.curriculum=[{step:1,options:{x_size:20}}]", "cannot change its size"),
    ],
)
def test_what_cannot_work_is_refused_by_name(rlrun_cli, line, words):
    assert words in rlrun_cli(f"{SHORT} {line}", status=2).err


RUNS = {
    "Gated env.kwargs.by=info": "agent.cell=lstm agent.hidden=4 agent.control=concurrent agent.baseline_cell=null",
    "Gated": "agent.cell=gru agent.hidden=4 agent.control=central agent.critic=local",
    "Steer": "agent.cell=gru agent.hidden=4 eval.mode=interleaved eval.pace=0.5",
    "Unlike": "",
    "Dials": TRPO,
    "Numbered": "agent.critic=local",
    "Lamps": "agent.features=team_envs:pooled agent.features_kwargs.width=3",
}
MASKED, *OTHERS, USERS_OWN = RUNS
PLAY_SAVED_MODELS = """
import sys, numpy as np, tensorflow as tf
for run in sys.argv[1:]:
    model, seen, actions = tf.saved_model.load(f"{run}/saved_model"), dict(np.load(f"{run}/seen.npz")), []
    size = int(model.state_size)
    memory = {"state": np.zeros((1, len(model.agents.numpy()), size), np.float32)} if size else {}
    for step in range(4):
        result = model.act(**{name: values[step : step + 1] for name, values in seen.items()}, **memory)
        memory = {"state": result["next_state"]} if size else {}
        actions.append(result["likeliest_actions"][0])
        assert result["sampled_actions"].shape == result["likeliest_actions"].shape
    np.savez(f"{run}/played.npz", actions=actions, **memory)
assert "rlrun" not in sys.modules
"""


def play_and_keep_inputs(run, name):
    game = team_envs.Gated("info") if "info" in name else getattr(team_envs, name)()
    policy, inputs, actions = rlrun.load(run, trust_code=True), [], []
    observations, infos = game.reset(seed=0)
    while game.agents:
        masks = {agent: info["action_mask"] for agent, info in infos.items() if info}
        chosen = policy.act(observations, deterministic=True, mask=masks or None)
        flat = [spaces.flatten(game.observation_space(agent), seen) for agent, seen in observations.items()]
        inputs.append({"observations": flat} | ({"mask": list(masks.values())} if masks else {}))
        actions.append(list(chosen.values()))
        observations, *_, infos = game.step(chosen)
    np.savez(f"{run}/seen.npz", **{port: np.float32([step[port] for step in inputs]) for port in inputs[0]})
    return actions, policy.state


@pytest.mark.slow
def test_every_kind_of_team_resumes_exactly_and_exports_as_it_loads(rlrun_cli):
    played, names = {}, [MASKED, *OTHERS, USERS_OWN]
    ending = shutil.ignore_patterns("*120*", "summary.json", "metrics.csv")
    for number, name in enumerate(names):
        rlrun_cli(f"{SHORT} {env(name)} {RUNS[name]} checkpoint.every=66 hydra.run.dir=whole{number}")
        shutil.copytree(f"whole{number}", f"run{number}", ignore=ending)
        if stored_state(f"whole{number}", "best")["step"] == 120:
            Path(f"run{number}/checkpoints/best.safetensors").unlink()
        rlrun_cli(f"resume run{number}")
        assert_same_run(f"whole{number}", f"run{number}")
        rlrun_cli(f"export run{number} trust_code=true")
        played[f"run{number}"] = play_and_keep_inputs(f"run{number}", name)
    subprocess.run([sys.executable, "-c", PLAY_SAVED_MODELS, *played], check=True)
    for run, (actions, state) in played.items():
        saved = np.load(f"{run}/played.npz")
        for ours, theirs in zip(actions, saved["actions"], strict=True):
            for action, row in zip(ours, theirs, strict=True):
                np.testing.assert_allclose(np.ravel(row)[: np.size(action)], action, atol=1e-5)
        for agent, memory in enumerate(state.values() if "state" in saved else []):
            np.testing.assert_allclose(saved["state"][0, agent], memory, atol=1e-5)
    with pytest.raises(rlrun.InputError, match="team_envs:pooled"):
        rlrun.load(f"run{len(names) - 1}")
    with pytest.raises(rlrun.InputError, match="mask="):
        rlrun.load("run0").act({"scout_0": [0]})


@pytest.mark.slow
def test_a_policys_state_can_be_read_set_and_traced(rlrun_cli):
    rlrun_cli(f"{SHORT} {env('Recall')} agent.cell=gru agent.hidden=4 hydra.run.dir=run")
    rlrun_cli("eval run eval.episodes=1 trace=trace.npz video=film.gif")
    policy, trace = rlrun.load("run"), np.load("trace.npz")
    for observations, states in zip(trace["observations"], trace["states"], strict=True):
        before = policy.state
        policy.act(dict(zip(before, observations, strict=True)))
        np.testing.assert_allclose(list(policy.state.values()), states, atol=1e-6)
    policy.state = before
    policy.act({"scout_1": observations[1]})
    np.testing.assert_allclose(list(policy.state.values()), [0 * states[0], states[1]], atol=1e-6)
    assert states.all() and Path("film.gif").is_file()
    with pytest.raises(ValueError, match="shapes"):
        policy.state = {"scout_0": [1]}


@pytest.mark.slow
def test_a_gymnasium_team_has_wrappers_metrics_and_processes_and_acts_in_tuples(rlrun_cli):
    line = f"{SHORT} {env('Tuples')} env.metrics=[time] buffer.envs=2 eval.episodes=1"
    line += " env.wrappers=[{_target_:gymnasium.wrappers.TimeLimit,max_episode_steps:3}]"
    rlrun_cli(f"{line} hydra.run.dir=run")
    rlrun_cli(f"{line} env.isolate=true hydra.run.dir=apart")
    assert_same_run("run", "apart")
    assert set(column("run/episodes.csv", "time")) == {3}
    action = rlrun.load("run").act(team_envs.Tuples().reset(seed=0)[0])
    assert isinstance(action, tuple) and team_envs.Tuples.action_space.contains(action)


def test_sharing_the_copies_among_processes_changes_nothing():
    states = []
    for threads in (1, 2):
        with closing(trainer_for(f"{SMALL} {env('Shifts')} buffer.envs=17 threads={threads}")) as trainer:
            trainer.advance(400)
            assert len(trainer.env._hosts) == threads
            states.append(trainer.state())
    np.testing.assert_equal(*states)


@pytest.mark.slow
def test_a_policy_with_a_central_critic_plays_on_another_map(rlrun_cli):
    line = f"{SHORT} env=pursuit_small env.max_cycles=5"
    rlrun_cli(f"{line} hydra.run.dir=run")
    assert not rlrun_cli("eval run env.x_size=12").err
    assert "only its policy is kept" in rlrun_cli(f"{line} env.x_size=12 init_from=run").err
