"""Turns, sides, opponents, matches, and teams of other sizes."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import team_envs
from gymnasium import spaces
from support import assert_same_run, column, rows_of, slow, stored_state, trainer_for

import rlrun
from rlrun.teams.envs.base import Team
from rlrun.teams.framework import tf
from rlrun.teams.groups import by_name
from rlrun.teams.rivals.sides import sides_from

SMALL = "agent=ippo agent.layers=[16] agent.lr=0.02 agent.epochs=2 agent.minibatches=2 agent.shards=1 env=pettingzoo"
SHORT = f"{SMALL} buffer.envs=4 buffer.length=7 agent.anneal_steps=0 steps=120 eval.every=60 eval.episodes=4"
NIM = "env.id=team_envs:Nim"
PERFECT = "team_envs:perfect_nim"


def sides_of(names, reward_tn, length=1):
    team = Team(names, *[[spaces.Discrete(2)] * len(names)] * 2)
    ends = list(range(length, len(reward_tn) + 1, length))
    return sides_from(np.array(reward_tn, float), ends, by_name(team), team)


@pytest.mark.parametrize("seed", range(5))
def test_rivals_are_told_by_their_rewards_whatever_their_names(seed):
    rng = np.random.default_rng(seed)
    luck, noise = rng.choice([-1, 1], (200, 1)), rng.normal(0, 0.3, (200, 4))
    players, roles = [f"p_{number}" for number in range(4)], ["cook_0", "waiter_0"]
    assert sides_of(players[:2], luck * [1e-9, -1e-9]) == {"p_0": [0], "p_1": [1]}
    assert sides_of(players, luck * [1, -1, 1, -1] + noise) == {"p_0_and_p_2": [0, 2], "p_1_and_p_3": [1, 3]}
    assert len(sides_of(players[:3], np.eye(3)[rng.integers(3, size=200)])) == 3
    allies = {
        "paid alike": luck + noise[:, :2],
        "paid apart": noise[:, :2],
        "one has the costs": np.array([1, -1]) + noise[:, :2],
        "either may find food": np.eye(20)[rng.integers(20, size=200), :2],
        "never paid": np.zeros((200, 2)),
    }
    for case, reward_tn in allies.items():
        assert sides_of(roles, reward_tn, 10) == {"all": [0, 1]}, case


def test_self_play_finds_perfect_play_and_its_best_is_chosen_against_a_random_player(rlrun_cli):
    line = f"{SMALL} {NIM} buffer.envs=16 buffer.length=8 steps=4000 eval.every=2000 eval.episodes=100"
    line += " agent.entropy=0.01 agent.anneal_entropy=false"
    assert "Rivals, found from their rewards" in rlrun_cli(f"{line} hydra.run.dir=run").out
    untrained, *_, trained = column("run/metrics.csv", "return_mean")
    assert abs(untrained) < 0.3 < 0.65 < trained and stored_state("run", "best")["step"] > 0
    policy, game = rlrun.load("run", "best"), team_envs.Nim()
    for game.sticks in (1, 2, 4, 5, 7, 8):
        seen = game.observe("player_0")
        assert policy.act({"player_0": seen}, deterministic=True) == {"player_0": team_envs.perfect_nim(seen)}
    # Whoever starts can force a win.
    out = rlrun_cli(f"eval run eval.opponents={{player:{PERFECT}}} eval.deterministic=true").out
    assert "return_player_0 1 " in out and "return_player_1 -1 " in out
    rlrun_cli(f"match run random {PERFECT} eval.episodes=20 eval.deterministic=true out=table")
    rows = {(row["player"], row["opponent"], row["side"]): row for row in rows_of("table/match.csv")}
    assert len(rows) == 18 and Path("table/match.png").is_file()
    assert [rows["run", PERFECT, side]["wins"] for side in ("player_0", "player_1", "all")] == ["20", "0", "20"]
    ours, theirs = rows["run", "random", "all"], rows["random", "run", "all"]
    assert float(ours["low"]) > 0 and float(ours["return"]) == -float(theirs["return"])


def test_a_move_is_credited_with_all_until_its_players_next_turn():
    trainer = trainer_for(f"{SHORT} {NIM} agent.gamma=0.5 agent.lmbda=1 agent.past_share=0 buffer.length=40")
    learner = trainer.learners[0]
    for _ in range(40):
        trainer._interact()
    batch, rollout = learner._settled(trainer.env), learner.rollout
    game = slice(0, np.flatnonzero(rollout.begins_te[:, 0])[1])
    returns = batch.target_btn[:160].reshape(40, 4, 2)[game, 0]
    for player, prize in enumerate(rollout.reward_ten[game, 0].sum(axis=0)):
        turns = np.flatnonzero(rollout.alive_ten[game, 0, player])
        assert abs(prize) == 1 and (turns % 2 == player).all()
        np.testing.assert_allclose(returns[turns, player], prize * 0.5 ** np.arange(len(turns))[::-1])


def test_a_share_of_the_copies_meets_earlier_versions_and_learns_only_from_its_own_side():
    trainer = trainer_for(f"{SHORT} {NIM} buffer.envs=8 agent.past_share=0.5")
    trainer.advance(8 * 69)
    acted_en = trainer.learners[0].rollout.joined_ten[5]
    assert (
        trainer._cast.own_en.sum(axis=1).tolist() == [1] * 4 + [2] * 4 and not (acted_en & ~trainer._cast.own_en).any()
    )
    first, _, last = (version[0][0] for version in trainer.state()["cast"]["players"][0]["versions"])
    assert (first == trainer_for(f"{SHORT} {NIM}").learners[0].model.policy[0]).all() and (first != last).any()


def test_a_fixed_side_is_played_by_its_player_and_the_other_learns_to_beat_it():
    with closing(trainer_for(f"{SMALL} {NIM} buffer.envs=8 buffer.length=16 agent.fixed.player_0=random")) as trainer:
        trainer.advance(2400)
        assert not trainer.learners[0].rollout.alive_ten[..., 0].any()
        scores = trainer.evaluate()
    assert scores["return_mean"] == scores["return_player_1_mean"] == -scores["return_player_0_mean"] > 0.4


@pytest.mark.parametrize(
    "options",
    [
        "agent.fixed.player_1=other eval.opponents.player_1=team_envs:lucky_nim agent.cell=gru agent.hidden=4",
        slow("agent.fixed.player_0=team_envs:lucky_nim eval.opponents.player_0=other"),
        slow("agent.cell=gru agent.hidden=4 eval.mode=interleaved eval.pace=0.5 eval.opponents.player=other"),
    ],
)
def test_a_run_resumes_exactly_after_its_opponent_has_gone(rlrun_cli, options):
    rlrun_cli(f"{SHORT} {NIM} agent.cell=lstm agent.hidden=3 steps=28 hydra.run.dir=other")
    rlrun_cli(f"{SHORT} {NIM} {options} hydra.run.dir=whole")
    rlrun_cli(f"{SHORT} {NIM} {options} steps=60 hydra.run.dir=parts")
    shutil.rmtree("other")
    rlrun_cli("resume parts steps=120")
    assert_same_run("whole", "parts")
    rlrun_cli("eval parts video=film.gif trace=trace.npz")
    assert (np.load("trace.npz")["turn"].sum(axis=1) == 1).all()


def test_an_export_plays_the_sides_that_learned(rlrun_cli):
    line = "agent=qmix env=pettingzoo env.id=team_envs:Haggle agent.fixed.shop=random agent.layers=[4] buffer.envs=2"
    rlrun_cli(f"{line} steps=64 agent.warmup_steps=8 agent.update_every=8 eval.episodes=2 hydra.run.dir=run")
    rlrun_cli("export run")
    model, policy = tf.saved_model.load("run/saved_model"), rlrun.load("run")
    actions = model.act(np.ones((1, 2, 1), np.float32))["likeliest_actions"].numpy()
    assert model.learned.numpy().tolist() == [False, True]
    assert actions.tolist() == [[0, policy.act({"shop_0": [1], "guest_0": [1]})["guest_0"]]]


def test_a_waiting_players_memory_stands_still_in_a_loaded_policy_as_in_evaluation(rlrun_cli):
    rlrun_cli(f"{SHORT} {NIM} agent.cell=gru agent.hidden=4 eval.opponents={{}} hydra.run.dir=run")
    rlrun_cli("eval run eval.episodes=1 trace=trace.npz")
    policy, trace, game = rlrun.load("run"), np.load("trace.npz"), team_envs.Nim()
    for seen_no, turn_n, states in zip(trace["observations"], trace["turn"], trace["states"], strict=True):
        mover = game.possible_agents[turn_n.argmax()]
        policy.act({mover: spaces.unflatten(game.observation_space(mover), seen_no[turn_n.argmax()])})
        np.testing.assert_allclose(list(policy.state.values()), states, atol=1e-6)
    assert states.all()


def test_a_shared_policy_plays_with_more_or_fewer_agents(rlrun_cli):
    line = f"{SMALL} env.id=team_envs:Crowd buffer.envs=8 buffer.length=16 agent.gamma=0.3 eval.deterministic=true"
    rlrun_cli(
        f"{line} agent.critic=central agent.agent_id=false agent.cell=gru agent.hidden=2 steps=2e3 hydra.run.dir=run"
    )
    for size in (1, 5):
        assert "return 4 " in rlrun_cli(f"eval run env.kwargs.size={size}").out
    policy, signs = rlrun.load("run"), {f"scout_{number}": number % 3 % 2 for number in range(5)}
    assert policy.act({name: [sign] for name, sign in signs.items()}) == signs and list(policy.state) == list(signs)


@pytest.mark.parametrize(
    ("options", "size", "words"),
    [
        ("", 3, "train with agent.control=shared agent.agent_id=false"),
        ("agent.agent_id=false env.kwargs.sees_all=true", 3, "its spaces change with that number"),
        ("agent.control=central", 1, "To play with fewer, train with agent.control=shared"),
    ],
)
def test_a_team_of_another_size_that_cannot_be_played_is_explained(rlrun_cli, options, size, words):
    line = f"{SHORT} env.id=team_envs:Crowd {options} eval.env.kwargs.size={size}"
    assert words in rlrun_cli(line, status=2).err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{SHORT} {NIM} agent.fixed.player=random", "none would learn"),
        (f"{SHORT} {NIM} agent.fixed.playr_0=random", "Did you mean player_0?"),
        (f"{SHORT} {NIM} agent.fixed.player_0=nowhere", "A player is random"),
        (f"{SHORT} {NIM} eval.opponents.player_0=team_envs:nobody", "cannot be imported"),
        (f"{SHORT} {NIM} agent.control=central", "turn-based"),
        (f"{SHORT} env.id=team_envs:Game eval.opponents.scout=random", "leaves the run none to play"),
        (f"agent=qmix env=pettingzoo {NIM}", "turn-based"),
        ("agent=vdn env=pettingzoo env.id=team_envs:Steer", "needs discrete actions"),
        ("agent=vdn env=pettingzoo env.id=team_envs:Duel agent.groups=null", "holds rivals"),
        ("agent=sac eval.opponents.a=random", "agents for teams"),
        ("match random", "Two players"),
        ("match random random", "name the env"),
        ("match random random env=pettingzoo env.id=team_envs:Game", "no rivals"),
    ],
)
def test_what_cannot_work_is_refused_by_name(rlrun_cli, line, words):
    assert words in rlrun_cli(line, status=2).err


def test_a_function_that_breaks_the_rules_is_named(rlrun_cli):
    line = f"match team_envs:greedy_nim random env=pettingzoo {NIM}"
    assert "team_envs:greedy_nim gave player_" in rlrun_cli(line, status=1).err
