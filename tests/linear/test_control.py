"""Linear control, against Gymnasium, published returns, and learners written out in NumPy."""

from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import assert_same_run, configure, newest, rows_of, slow, summary_of, trainer_for, write_files

import rlrun
from rlrun.core.splitmix import uniform
from rlrun.core.trainer import Recording
from rlrun.linear.control.coding import set_features, values_at
from rlrun.linear.control.dynamics import ENDS, HIDDEN, RESET, REWARD, SEEN
from rlrun.linear.control.worlds import open_world
from rlrun.linear.program import trace
from rlrun.linear.rules import RULES
from rlrun.linear.shortcuts import can_skip_idle_features

CAR = "env=mountain_car agent.epsilon=0 agent.trace=replacing alpha=1 lmbda=0.92"
TAXI = f"env.id={newest('Taxi')}"


def world_of(env):
    config = configure(f"env={env}")
    return open_world(config.env, config.agent, "training")


def learned(line):
    with closing(trainer_for(line)) as trainer:
        trainer.advance(trainer._config.steps)
        return trainer


@pytest.mark.parametrize(
    ("env", "name"), [("cliff", "CliffWalking"), ("mountain_car", "MountainCar"), ("acrobot", "Acrobot")]
)
def test_a_compiled_env_steps_as_gymnasiums_does(env, name):
    world = world_of(env)
    ours, streams, rng = world.copy(), np.zeros(2, np.uint64), np.random.default_rng(0)
    theirs, now, ends = gymnasium.make(newest(name)).unwrapped, ours[1], 0
    assert world.observation_space == theirs.observation_space
    for step in range(6000):
        if not step or now[ENDS]:
            world.move(ours, RESET, streams, 0)
            theirs.reset(seed=0)
        # Each step starts from the same state, since the pendulum is chaotic.
        theirs.s, theirs.state = int(now[SEEN]), now[HIDDEN:SEEN].copy() if env == "acrobot" else now[SEEN:].copy()
        helpful = {"cliff": 2 if now[SEEN] % 12 == 11 else now[SEEN] < 36}.get(env, 2 * (now[-1] > 0))
        action = int(helpful if rng.random() < 0.7 else rng.integers(world.actions))
        world.move(ours, action, streams, 0)
        seen, reward, terminated, *_ = theirs.step(action)
        np.testing.assert_allclose(now[SEEN:], seen, rtol=1e-6, atol=1e-7)
        assert (now[REWARD], now[ENDS]) == (reward, terminated)
        ends += terminated
    assert ends > 3


@pytest.mark.parametrize(
    ("line", "expected", "slack"),
    [
        ("agent=sarsa env=cliff alpha=0.5 episodes=100 runs=500", -71.4, 1),
        ("agent=expected_sarsa env=cliff alpha=1 episodes=100 runs=500", -44.1, 1),
        ("agent=q_learning env=cliff alpha=0.5 episodes=100 runs=500", -80.7, 1.2),
        (f"{CAR} episodes=50 runs=100", -181, 4),
    ],
)
def test_returns_are_those_of_sutton_and_bartos_figures(line, expected, slack):
    assert learned(line).scores_so_far()["auc"][0] == pytest.approx(expected, abs=slack)


def written_out(trainer, agent, trace, alpha=0.3, lmbda=0.8, gamma=0.95, epsilon=0.2, eta=0.1):
    """Three episodes of each learner's textbook form, with dense vectors and the trainer's random numbers."""
    world, streams = trainer._world, trainer._streams_j2[0].copy()
    env, unit = world.copy(), np.eye(world.coding.size)
    now, alpha = env[1], alpha / world.coding.active
    w, v = np.zeros((2, world.coding.size, world.actions))

    def chances(phi, epsilon):
        best = np.isclose(phi @ w, (phi @ w).max(), rtol=0, atol=1e-13)
        return epsilon / world.actions + (1 - epsilon) * best / best.sum()

    def move(action):
        world.move(env, action, streams, 0)
        return values_at(world.coding, now[SEEN:], unit), uniform(streams, 1)

    def choose(phi, luck):
        return np.eye(world.actions)[np.searchsorted(chances(phi, epsilon).cumsum(), luck, "right")]

    for _ in range(3):
        phi, luck = move(RESET)
        action, z, old = choose(phi, luck), 0 * w, 0
        for _ in range(150):
            x = np.outer(phi, action)
            z[x > 0 if trace == "replacing" else (phi > 0) & (trace == "clearing")] = 0
            phi, luck = move(action.argmax())
            action = choose(phi, luck)
            target = action if "_sarsa" not in agent or "true" in agent else chances(phi, epsilon)
            target = chances(phi, 0) if agent in ("q_learning", "greedy_gq") else target
            x_next = np.outer(phi, target) * (not now[ENDS])
            q, q_next = np.vdot(w, x), np.vdot(w, x_next)
            delta = now[REWARD] + gamma * q_next - q
            if agent == "true_online_sarsa":
                z += (1 - alpha * np.vdot(z, x)) * x
                w, old = w + alpha * (delta + q - old) * z - alpha * (q - old) * x, q_next
            else:
                z += x
                w = w + alpha * (delta * z - gamma * (1 - lmbda) * np.vdot(z, v) * x_next)
                v = v + (agent == "greedy_gq") * alpha * eta * (delta * z - np.vdot(v, x) * x)
            action = action if agent in ("sarsa", "true_online_sarsa") else choose(phi, luck)
            ratio = chances(phi, 0) @ action / (chances(phi, epsilon) @ action)
            z *= gamma * lmbda * {"q_learning": ratio > 0, "greedy_gq": ratio}.get(agent, 1)
            if now[ENDS]:
                break
    return w.ravel()


@pytest.mark.parametrize(
    ("agent", "trace", "env"),
    [
        *((agent, "accumulating", "cliff") for agent in ("sarsa", "expected_sarsa", "q_learning", "greedy_gq")),
        ("true_online_sarsa", "accumulating", "cliff"),
        ("sarsa", "clearing", "cliff"),
        ("sarsa", "replacing", "mountain_car"),
        slow("greedy_gq", "accumulating", "mountain_car"),
    ],
)
def test_each_learner_is_its_textbook_form(agent, trace, env):
    line = f"agent={agent} agent.trace={trace} env={env} env.max_episode_steps=150 episodes=3 runs=1"
    trainer = trainer_for(f"{line} alpha=0.3 lmbda=0.8 agent.gamma=0.95 agent.epsilon=0.2")
    expected = written_out(trainer, agent, trace)
    trainer.advance(3)
    np.testing.assert_allclose(trainer.state()["vectors"][0, 0], expected, atol=1e-9 if env == "cliff" else 1e-3)


def test_only_a_rule_that_leaves_idle_features_alone_skips_them():
    dense = {name for name, rule in RULES.items() if not can_skip_idle_features(trace(rule, name))}
    assert {"tdrc", "gem_etd"} <= dense and not dense & {"td", "gtd", "etd", "true_online_td", "true_online_gtd"}


def test_a_users_rule_controls_and_a_point_of_a_sweep_gives_the_same_alone(rlrun_cli):
    rule = """
import rlrun

@rlrun.rule(vectors="e", rate=0.5, lmbda=0.0, decay=0.0)
def mine(m, t, p):
    m.e = rlrun.where(t.x > 0, 1, t.gamma * p.lmbda * m.e)
    m.w += p.rate * (t.reward + t.gamma_next * (m.w @ t.x_next) - m.w @ t.x) * m.e - p.decay * m.w
"""
    write_files({"my_rule.py": rule})
    line = "agent=q_learning env=cliff episodes=30 runs=4 lmbda=0.5"
    rlrun_cli(f"-m {line} agent.trace=replacing alpha=0.25,0.5 agent.epsilon=0.1,0.3 hydra.sweep.dir=sweep")
    rlrun_cli(f"{line} agent.rule=my_rule:mine agent.epsilon=0.3 hydra.run.dir=run")
    assert float(rows_of("sweep/results.csv")[-1]["auc"]) == summary_of("run")["auc"]
    assert len(list(Path("sweep/jobs").iterdir())) == 1
    assert {"sensitivity.png", "returns.png", "values.png"} <= {path.name for path in Path("sweep").iterdir()}
    best = max(rows_of("sweep/results.csv"), key=lambda row: float(row["auc"]))
    assert f"agent.alpha={best['agent.alpha']} agent.epsilon={best['agent.epsilon']}" in rlrun_cli("eval sweep").out
    rlrun_cli("report sweep")
    assert float(rows_of(next(Path("sweep/report").rglob("*best.csv")))[0]["auc"]) == float(best["auc"])


def test_a_setting_that_diverges_or_never_ends_is_a_result(rlrun_cli):
    axes = "alpha=0.5,9 agent.initial_value=0,-1e3"
    rlrun_cli(f"-m env=cliff episodes=20 runs=3 agent.epsilon=0 agent.gamma=0.9 {axes} hydra.sweep.dir=s")
    statuses = [row["status"] for row in rows_of("s/results.csv")]
    assert statuses[:2] == ["finished", "endless"] and "diverged" in statuses[2:]


def test_q_learning_diverges_on_bairds_example_and_greedy_gq_does_not():
    line = "env=baird agent.epsilon=1 alpha=0.02 episodes=200 runs=2"
    largest = [
        np.abs(learned(f"agent={agent} {line}").state()["vectors"]).max() for agent in ("q_learning", "greedy_gq")
    ]
    assert largest[0] > 1e4 and largest[1] < 20


def test_the_loaded_policy_walks_the_edge_and_a_film_has_the_same_scores(rlrun_cli):
    rlrun_cli("agent=q_learning env=cliff alpha=0.5 runs=2 hydra.run.dir=run")
    policy, env, total = rlrun.load("run"), gymnasium.make(newest("CliffWalking")), 0
    (seen, _), is_over = env.reset(seed=0), False
    assert policy.values(35) == pytest.approx(np.load("run/weights.npy")[0, :, 35])
    while not is_over and total > -50:
        seen, reward, is_over, *_ = env.step(policy.act(seen))
        total += reward
    assert total == summary_of("run")["metrics"]["return_mean"] == -13
    plain = rlrun_cli("eval run eval.deterministic=false").out
    assert (
        "return -13 " not in plain
        and plain in rlrun_cli("eval run eval.deterministic=false video=a.gif trace=a.npz").out
    )
    assert np.load("a.npz")["observations"][0] == 36 and Path("a.gif").is_file()


def test_a_gymnasium_env_is_learned_under_its_masks_and_resumes_exactly(rlrun_cli):
    line = f"agent=expected_sarsa env=gym {TAXI} alpha=0.5 lmbda=0.5 runs=2 eval.episodes=2 eval.every=2"
    rlrun_cli(f"{line} episodes=4 hydra.run.dir=whole")
    rlrun_cli(f"{line} episodes=2 hydra.run.dir=parts")
    rlrun_cli("resume parts episodes=4")
    assert_same_run("whole", "parts")
    # Only an action that the mask forbids costs 10.
    recording = Recording(keep_steps=True)
    trainer_for(f"{line} eval.deterministic=false").record(recording)
    assert {step["rewards"] for step in recording.steps[0]} <= {-1, 20} and summary_of("whole")["auc"] >= -200


@pytest.mark.parametrize(
    ("line", "least"),
    [
        (f"agent=q_learning env=gym_table {TAXI} alpha=1 agent.gamma=1 episodes=3000 runs=1", 4),
        ("agent=sarsa env=gym env.id=Blackjack-v1 alpha=0.1 episodes=2000 eval.episodes=300", -0.25),
        slow("agent=true_online_sarsa env=acrobot lmbda=0.9 episodes=200 runs=2", -200),
        slow("env=cartpole agent=sarsa lmbda=0.9 agent.ranges=[null,[-3,3],null,[-3,3]] episodes=300", 100),
    ],
)
def test_other_envs_are_learned(line, least):
    with closing(trainer_for(line)) as trainer:
        trainer.advance(trainer._config.steps)
        assert trainer.evaluate()["return_mean"] > least


def test_a_table_needs_no_policies_or_features_for_control(rlrun_cli):
    moves, pay = [[[1, 0], [0, 1]]] * 2, [[[0, 0], [0, 1]]] * 2
    write_files({"chain.yaml": f"{{transitions: {moves}, rewards: {pay}, discount: 0.5, start: [1, 0]}}"})
    rlrun_cli("agent=q_learning env=mdp env.path=chain.yaml agent.epsilon=1 episodes=20 runs=1 hydra.run.dir=run")
    assert np.load("run/weights.npy")[0] == pytest.approx(np.array([[1, 1], [2, 2]]), abs=1e-3)
    assert "missing: features, behavior, target" in rlrun_cli("agent=td env=mdp env.path=chain.yaml", status=2).err


def test_a_grid_too_large_to_hold_is_hashed_and_still_generalises():
    coding = world_of("acrobot agent.tiles=20").coding
    features = [np.zeros(8, np.int64) for _ in range(3)]
    for own, shift in zip(features, (0, 0.02, 0.5), strict=True):
        set_features(own, 8, 0.3 + np.eye(6)[0] * shift, 6, coding)
    assert (
        coding.size == 8 * 2**15 and 5 < (features[0] == features[1]).sum() < 8 and (features[0] != features[2]).all()
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("agent=sarsa env=cartpole", "agent.ranges=[null,[LEAST,MOST],null,[LEAST,MOST]]"),
        ("agent=sarsa env=pendulum", "needs discrete actions"),
        ("agent=sarsa env=rooms", "several questions"),
        ("env=cliff steps=1000", "episodes=N"),
        ("env=cliff agent.tiles=4", "need no tiles"),
        ("env=cliff agent.eta=1", "Unknown key agent.eta"),
        ("env=cliff agent.rule=lstd", "cannot control"),
        ("env=cliff agent=true_online_sarsa agent.trace=replacing", "plain trace"),
        ("env=mountain_car agent.ranges=[[0,1]]", "each of the 2 entries"),
        ("env=cliff agent=rule agent.rule=a:b", "agent=sarsa agent.rule=NAME"),
        ("agent=sarsa env=cartpole env.copies=2", "no effect"),
    ],
)
def test_what_cannot_work_is_refused_by_name(rlrun_cli, line, words):
    assert words in rlrun_cli(line, status=2).err
