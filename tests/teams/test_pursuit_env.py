"""Our pursuit against PettingZoo's own."""

from pathlib import Path

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import rlrun
from rlrun.teams.envs.config import PursuitEnv
from rlrun.teams.envs.pursuit import Pursuit
from rlrun.teams.envs.pursuit_rules import CAUGHT

CROWDED = {"x_size": 6, "y_size": 5, "n_pursuers": 6, "n_evaders": 4, "max_cycles": 150}
OPTION_SETS = [
    {"max_cycles": 150},
    {**CROWDED, "obs_range": 4, "shared_reward": False, "tag_reward": 0.3},
    {**CROWDED, "center_box_size": (5, 1), "obs_range": 9, "catch_reward": 2.0, "urgency_reward": 0.0},
    {**CROWDED, "center_box_size": (0, 0), "obs_range": 1, "freeze_evaders": True, "shared_reward": False},
    {**CROWDED, "surround": False, "n_catch": 2, "obs_range": 3, "shared_reward": False},
    {"x_size": 10, "y_size": 10, "n_pursuers": 2, "n_evaders": 5, "obs_range": 3, "surround": False, "n_catch": 1},
]


def place(env, pursuers, evaders):
    """On these (x, y), in an env of one copy."""
    cells = [(np.array([crowd]) + env.rules.border) @ [1, env.rules.moves[2]] for crowd in (pursuers, evaders)]
    env.restore(env.state() | {"pursuer_en": cells[0], "evader_ev": cells[1]})


class ScriptedEvaders:
    def act(self, _):
        return next(self.moves)


@pytest.mark.parametrize("options", OPTION_SETS)
def test_the_same_positions_and_moves_give_the_same_results(options):
    rng, script, caught = np.random.default_rng(0), ScriptedEvaders(), 0
    frozen = options.get("freeze_evaders")
    theirs = pettingzoo.make("parallel", "sisl/pursuit-v6", **options, evader_controller=None if frozen else script)
    ours, game = Pursuit(PursuitEnv(**options), 1, 0, "test"), theirs.unwrapped.env
    for step in range(320):
        if not ours.alive_en.any():
            seen, _ = theirs.reset(seed=step)
            ours.begin(np.array([0]), np.array([step]))
            place(ours, *([agent.current_position() for agent in crowd] for crowd in (game.pursuers, game.evaders)))
            np.testing.assert_equal(ours.observation_eno[0], [view.ravel() for view in seen.values()])
        actions, moves = (rng.integers(5, size=ours.alive_en.shape), rng.integers(5, size=ours.world.evader_ev.shape))
        before = ours.tallies()["caught"][0]
        ours.step(actions, None if frozen else moves)
        free = ours.world.evader_ev[0] != CAUGHT
        script.moves = iter(moves[0, free])
        seen, rewards, terminated, truncated, _ = theirs.step(dict(zip(theirs.agents, actions[0], strict=True)))
        np.testing.assert_equal(free, ~game.evaders_gone)
        np.testing.assert_equal(ours.observation_eno[0], [view.ravel() for view in seen.values()])
        np.testing.assert_allclose(ours.reward_en[0], list(rewards.values()), atol=1e-12)
        assert ours.truncated_en[0].tolist() == list(truncated.values())
        assert (~(ours.alive_en | ours.truncated_en))[0].tolist() == list(terminated.values())
        caught += (~free).sum() - before
    assert caught > 0 or options is OPTION_SETS[0]


def test_a_random_team_scores_about_minus_46():
    env, rng, total = Pursuit(PursuitEnv(), 200, 0, "test"), np.random.default_rng(0), 0
    env.begin(np.arange(200), np.arange(200))
    while env.alive_en.any():
        env.step(rng.integers(5, size=(200, 8)))
        total += env.reward_en.mean()
    assert total == pytest.approx(-46, abs=0.5)


def test_starting_positions_are_spread_as_in_pettingzoo():
    options = {"x_size": 10, "y_size": 8, "n_pursuers": 2, "n_evaders": 3, "constraint_window": 0.75}
    theirs, ours = pettingzoo.make("parallel", "sisl/pursuit-v6", **options), rlrun.pursuit_env(**options)
    occupancies = []
    for env in (theirs, ours):
        env.reset(seed=0)
        occupancies.append(np.mean([(env.reset(), env.state())[1] for _ in range(2500)], axis=0))
    np.testing.assert_allclose(*occupancies, atol=0.035)


def test_it_is_a_pettingzoo_parallel_env():
    parallel_api_test(rlrun.pursuit_env(max_cycles=50), num_cycles=200)
    parallel_seed_test(rlrun.pursuit_env)
    env = rlrun.pursuit_env(render_mode="rgb_array")
    seen, _ = env.reset(seed=0)
    assert env.observation_space("pursuer_0").contains(seen["pursuer_0"])
    first = env.render()
    env.step(dict.fromkeys(env.agents, 0))
    assert first.shape == (320, 320, 3) and first.dtype == np.uint8 and (first != env.render()).any()
    with pytest.raises(ValueError, match="from 0 to 4"):
        env.step(dict.fromkeys(env.agents, 5))


@pytest.mark.parametrize("sides", [(4, 4), (5, 3), (7, 7)])
def test_the_densest_crowd_is_placed_and_one_more_is_refused(sides):
    options, most = ({"x_size": sides[0], "y_size": sides[1], "center_box_size": (0, 0)}, (np.prod(sides) + 1) // 2)
    env = rlrun.pursuit_env(**options, n_pursuers=1, n_evaders=most)
    for seed in range(10):
        env.reset(seed=seed)
        evaders = env.state()[..., 2]
        assert (evaders == 1).sum() == most
        assert not (evaders[1:] * evaders[:-1]).any() and not (evaders[:, 1:] * evaders[:, :-1]).any()
    with pytest.raises(rlrun.InputError, match="cannot fit"):
        rlrun.pursuit_env(**options, n_pursuers=1, n_evaders=most + 1)


def test_on_a_drawn_map_every_wall_closes_a_side():
    Path("map.txt").write_text("#...\n##..\n")
    env = Pursuit(PursuitEnv(map="map.txt", n_pursuers=1, n_evaders=1, freeze_evaders=True), 1, 0, "test")
    env.begin(np.array([0]), np.array([0]))
    place(env, [(3, 0)], [(1, 0)])
    env.step(np.array([[0]]))
    assert env.tallies()["caught"] == 1 and not env.alive_en.any() and not env.truncated_en.any()


@pytest.mark.parametrize("shared", [False, True])
def test_each_catcher_is_paid_for_every_pursuer_that_catches_in_that_step(shared):
    rewards = {"tag_reward": 0, "catch_reward": 5, "company_reward": 2, "urgency_reward": -1, "shared_reward": shared}
    options = {"x_size": 9, "y_size": 9, "center_box_size": (0, 0), "n_pursuers": 6, "n_evaders": 3, "surround": False}
    env = Pursuit(PursuitEnv(**options, **rewards, freeze_evaders=True), 1, 0, "test")
    env.begin(np.array([0]), np.array([0]))
    # Two catch one evader and three another. The last is alone with the third.
    place(env, [(1, 1)] * 2 + [(4, 4)] * 3 + [(7, 7)], [(1, 1), (4, 4), (7, 7)])
    env.step(np.full((1, 6), 4))
    own = [5 + 2 * 5 - 1] * 5 + [-1]
    np.testing.assert_allclose(env.reward_en[0], [np.mean(own)] * 6 if shared else own)
