"""Small envs for teams, each with one habit that real ones have."""

from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Game(ParallelEnv):
    """Each agent is shown a sign, 0 or 1, and is paid 1 for repeating it. A time limit ends it after four steps."""

    metadata: ClassVar = {"name": "game"}
    possible_agents: ClassVar = ["scout_0", "scout_1"]
    length, render_mode = 4, None

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def present(self):
        return list(self.possible_agents)

    def show(self, agent):
        return np.float32([self.signs[agent]])

    def info(self, agent):
        return {}

    def pay(self, agent, actions):
        return float(actions[agent] == self.signs[agent])

    def draw(self):
        self.signs = {agent: int(self.rng.integers(2)) for agent in self.possible_agents}

    def reset(self, seed=None, options=None):
        self.rng, self.time = np.random.default_rng(seed), 0
        self.draw()
        self.agents = self.present()
        return {agent: self.show(agent) for agent in self.agents}, {agent: self.info(agent) for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(agent).contains(action) for agent, action in actions.items()), actions
        rewards = {agent: self.pay(agent, actions) for agent in actions}
        self.time += 1
        self.draw()
        present, is_over = self.present(), self.time == self.length
        told = list(dict.fromkeys([*actions, *present]))
        self.agents = [] if is_over else present
        shown, infos = ({agent: ask(agent) for agent in told} for ask in (self.show, self.info))
        return shown, rewards, {agent: agent not in present for agent in told}, dict.fromkeys(told, is_over), infos

    def render(self):
        return np.full((4, 4, 3), 50 * self.time, np.uint8)


class Recall(Game):
    """The sign is shown at the first step alone, and asked for at the last. The best return is 1, and chance is 0."""

    def __init__(self, length=4, render_mode=None):
        self.length, self.render_mode = length, render_mode

    def observation_space(self, agent):
        return spaces.Box(-1, 1, (2,))

    def draw(self):
        if self.time == 0:
            super().draw()

    def show(self, agent):
        return np.float32([(2 * self.signs[agent] - 1) * (self.time == 0), self.time == self.length - 1])

    def pay(self, agent, actions):
        return (2 * super().pay(agent, actions) - 1) * (self.time == self.length - 1)


class Haggle(Game):
    """Each side gains what the other loses. At best the first is paid 2 a step and the second −2."""

    possible_agents: ClassVar = ["shop_0", "guest_0"]

    def pay(self, agent, actions):
        first, second = (Game.pay(self, one, actions) for one in self.possible_agents)
        return (3 * first - second) * (1 if agent == self.possible_agents[0] else -1)


class Duel(Haggle):
    possible_agents: ClassVar = ["player_0", "player_1"]


class Shifts(Game):
    """One agent leaves after a step, one joins for the last two, and the rest never come. Each step pays 1."""

    possible_agents: ClassVar = ["day_0", "day_1", "day_2", "day_3", "night_0"]

    def present(self):
        return ["day_0"] + ["day_1"] * (self.time < 1) + ["day_2"] * (self.time >= 2)

    def pay(self, agent, actions):
        return np.ones(1)


class Numbered(Game):
    possible_agents: ClassVar = [("red", 0), ("red", np.int64(1)), 7]


class Stranger(Game):
    def present(self):
        return [*self.possible_agents, "stray"][: 2 + self.time]

    def show(self, agent):
        return np.zeros(1, np.float32)


class Steer(Game):
    """Boxes of unlike sizes and bounds. The best action is a quarter, or three quarters, of the way up."""

    def action_space(self, agent):
        return spaces.Box(10, 14, (2,)) if agent == "scout_0" else spaces.Box(-1, 0, (1,))

    def pay(self, agent, actions):
        space = self.action_space(agent)
        share = (actions[agent] - space.low) / (space.high - space.low)
        return 1 - 2 * float(np.abs(share - 0.25 - self.signs[agent] / 2).mean())


class Dials(Game):
    def action_space(self, agent):
        return spaces.MultiDiscrete([2, 3], start=[0, 5]) if agent == "scout_0" else spaces.MultiBinary(1)

    def pay(self, agent, actions):
        sign = self.signs[agent]
        return float(np.mean(actions[agent] == ([sign, 7 - sign] if agent == "scout_0" else [sign])))


class Unlike(Game):
    def action_space(self, agent):
        return spaces.Discrete(2) if agent == "scout_0" else spaces.Box(-np.inf, np.inf, (1,))

    def pay(self, agent, actions):
        return 1 - float(np.abs(actions[agent] - self.signs[agent]).sum())


class Gated(Game):
    """Of four actions, the first two are legal at even steps and the others at odd ones."""

    def __init__(self, by="observation", render_mode=None):
        self.by = by
        if by == "method":
            self.action_masks = lambda: dict.fromkeys(self.possible_agents, self.mask())

    def mask(self):
        return np.int8(np.arange(4) // 2 == self.time % 2) * (self.by != "dead end" or self.time != 1)

    def observation_space(self, agent):
        seen = super().observation_space(agent)
        is_own = self.by in ("observation", "dead end")
        return spaces.Dict(observation=seen, action_mask=spaces.MultiBinary(4)) if is_own else seen

    def action_space(self, agent):
        return spaces.Discrete(4)

    def show(self, agent):
        seen = super().show(agent)
        return {"observation": seen, "action_mask": self.mask()} if self.by in ("observation", "dead end") else seen

    def info(self, agent):
        return {"action_mask": self.mask()} if self.by == "info" else {}

    def pay(self, agent, actions):
        assert self.mask()[actions[agent]], "an illegal action"
        return float(actions[agent] % 2 == self.signs[agent])


class Secret(Game):
    """The reward is a number that only state() shows."""

    def __init__(self, stateless=False):
        if stateless:
            self.state = super().state

    def state(self):
        return np.float32([[self.signs["scout_1"]]])

    def show(self, agent):
        return np.float32([self.signs[agent] * ("state" in vars(self))])

    def pay(self, agent, actions):
        return float(self.signs["scout_1"])


class Vanishing(Secret):
    def state(self):
        return {"signs": [self.signs[self.agents[1]]]}


class Turns(Game):
    """The agents take turns. Each is paid for its last action while the other acts, or once the episode ends."""

    def __init__(self, length=4, blind=False):
        self.length = length
        self.blind = blind

    def present(self):
        return [self.possible_agents[self.time % 2]]

    def reset(self, seed=None, options=None):
        self.owed = {}
        seen = super().reset(seed)
        self.agents = list(self.possible_agents) if self.blind else self.agents
        return seen

    def step(self, actions):
        (agent,) = self.present()
        rewards = self.owed
        self.owed = {agent: self.pay(agent, actions)}
        self.time += 1
        self.draw()
        is_over = self.time == self.length
        self.agents = [] if is_over else list(self.possible_agents) if self.blind else self.present()
        shown = {agent: self.show(agent) for agent in self.present()}
        return shown, rewards | (self.owed if is_over else {}), dict.fromkeys(self.possible_agents, is_over), {}, {}


class Pension(Game):
    """The second agent acts once, and is paid for that when the first has finished. A third is paid and never comes."""

    possible_agents: ClassVar = ["scout_0", "scout_1", "heir_0"]

    def __init__(self, length=4):
        self.length = length

    def present(self):
        return self.possible_agents[: 1 if self.time else 2]

    def step(self, actions):
        shown, rewards, terminated, truncated, infos = super().step(actions)
        self.owed = rewards.pop("scout_1") if self.time == 1 else self.owed
        if not self.agents:
            rewards |= {"scout_1": self.owed, "heir_0": 3.0}
            truncated = dict.fromkeys(self.possible_agents, True)
        return shown, rewards, terminated, truncated, infos


class Scaled(Game):
    """The sign is shown, in state() too, as `offset + size * sign`. The second agent's row is longer."""

    def __init__(self, offset=0.0, size=1.0, wage=1.0):
        self.offset = offset
        self.size = size
        self.wage = wage

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (1 + (agent == "scout_1"),))

    def show(self, agent):
        signs = [0, self.signs[agent]][agent == "scout_0" :]
        return self.offset + self.size * np.array(signs, float)

    def state(self):
        return self.offset + self.size * np.array(list(self.signs.values()), float)

    def pay(self, agent, actions):
        return self.wage * super().pay(agent, actions)


class Listed(Game):
    """Agents, the keys of their Dicts and those of state() come in the order given. scout_1 must say the opposite."""

    def __init__(self, agents=("scout_0", "scout_1"), keys=("sign", "time")):
        self.possible_agents = list(agents)
        self.keys = list(keys)

    def observation_space(self, agent):
        return spaces.Dict([(key, spaces.Box(0, 4, (1,))) for key in self.keys])

    def draw(self):
        self.signs = {agent: int(self.rng.integers(2)) for agent in sorted(self.possible_agents)}

    def show(self, agent):
        return {key: np.float32([self.signs[agent] if key == "sign" else self.time]) for key in self.keys}

    def state(self):
        return self.show("scout_0" if "scout_0" in self.signs else self.possible_agents[0])

    def pay(self, agent, actions):
        return float(actions[agent] == self.signs[agent] ^ (agent == "scout_1"))


class Restarts(Game):
    """The second agent dies after a step. At its time limit it resets itself, and keeps the end in its infos."""

    def present(self):
        return self.possible_agents[: 1 if self.time else 2]

    def show(self, agent):
        return np.float32([self.time / 4])

    def step(self, actions):
        shown, *results, infos = super().step(actions)
        if not self.agents:
            infos = {agent: {"final_obs": seen, "final_info": {"time": 4}} for agent, seen in shown.items()}
            shown = self.reset(0)[0]
        return shown, *results, infos


class Limitless(Game):
    def action_space(self, agent):
        most = np.finfo(np.float32).max
        return spaces.Box(np.float32([-most, 10]), np.float32([most, 1e30]))

    def pay(self, agent, actions):
        return float(np.abs(actions[agent] - [0, 10]).max())


class Boasts(Game):
    def info(self, agent):
        return {"won": 1} if agent == "scout_0" else {}


class LateMask(Gated):
    """Its info has a mask only from the second step on."""

    def __init__(self):
        super().__init__("info")

    def mask(self):
        return super().mask() | (self.time == 0)

    def info(self, agent):
        return super().info(agent) if self.time else {}


class Relay(Recall):
    """One agent hands over to another after two steps."""

    def present(self):
        return [self.possible_agents[self.time >= 2]]


class Lamps(Game):
    """The sign is the colour of a lamp, anywhere in a picture."""

    def observation_space(self, agent):
        return spaces.Dict(view=spaces.Box(0, 255, (12, 12, 2), np.uint8), turn=spaces.Discrete(5, start=1))

    def show(self, agent):
        view = np.zeros((12, 12, 2), np.uint8)
        view[(*self.rng.integers(12, size=2), self.signs[agent])] = 255
        return {"view": view, "turn": self.time + 1}


class TwoSteps(Game):
    """The two-step game of Rashid et al. (2018): the first agent chooses which of two matrix games comes next."""

    length = 2
    PAYOFFS = np.array([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])

    def observation_space(self, agent):
        return spaces.Discrete(3)

    def show(self, agent):
        return self.game

    def state(self):
        return np.eye(3)[self.game]

    def present(self):
        return [] if self.time == 2 else list(self.possible_agents)

    def reset(self, seed=None, options=None):
        self.game = 0
        return super().reset(seed)

    def step(self, actions):
        self.wage = float(self.PAYOFFS[self.game, *actions.values()])
        self.game = self.game or 1 + actions["scout_0"]
        return super().step(actions)

    def pay(self, agent, actions):
        return self.wage


class Dropout(Game):
    """Everyone is paid 1 a step. The second agent dies after its first."""

    def present(self):
        return self.possible_agents[: 1 if self.time else 2]

    def show(self, agent):
        return np.float32([agent == "scout_1"])

    def pay(self, agent, actions):
        return 1.0


class Crowd(Game):
    """Of any size. With `sees_all`, an observation has everyone's sign."""

    def __init__(self, size=2, sees_all=False, render_mode=None):
        self.possible_agents, self.sees_all = [f"scout_{number}" for number in range(size)], sees_all

    def observation_space(self, agent):
        return spaces.Box(0, 1, (len(self.possible_agents) if self.sees_all else 1,))

    def show(self, agent):
        return np.float32(list(self.signs.values())) if self.sees_all else super().show(agent)


class Nim(AECEnv):
    """Players take 1 or 2 sticks in turn, and whoever takes the last wins. To leave a multiple of 3 is to win."""

    metadata: ClassVar = {"name": "nim"}
    possible_agents: ClassVar = ["player_0", "player_1"]

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def observation_space(self, agent):
        return spaces.Dict(observation=spaces.Discrete(9), action_mask=spaces.MultiBinary(2))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return {"observation": self.sticks, "action_mask": np.int8([self.sticks > 0, self.sticks > 1])}

    def reset(self, seed=None, options=None):
        self.sticks = int(np.random.default_rng(seed).choice([4, 5, 7, 8]))
        self.agents, self.agent_selection = list(self.possible_agents), "player_0"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        assert self.observe(self.agent_selection)["action_mask"][action]
        self.sticks -= 1 + action
        if not self.sticks:
            self.rewards = {agent: 1 if agent == self.agent_selection else -1 for agent in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
        self.agent_selection = self.agents[self.agent_selection == "player_0"]

    def render(self):
        return np.full((4, 4, 3), 30 * self.sticks, np.uint8)


def perfect_nim(observation):
    return max(0, observation["observation"] % 3 - 1)


def greedy_nim(observation):
    return 1


def lucky_nim(observation, mask):
    return np.random.choice(np.flatnonzero(mask))  # noqa: NPY002


class Tuples(gymnasium.Env):
    """`Game`, as level-based foraging would give it."""

    observation_space = spaces.Tuple([spaces.Box(0, 1, (1,))] * 2)
    action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def __init__(self, rewards=2):
        self.game, self.rewards = Game(), rewards

    def reset(self, seed=None, options=None):
        return tuple(self.game.reset(seed)[0].values()), {}

    def step(self, action):
        assert self.action_space.contains(action)
        shown, rewards, *_ = self.game.step(dict(zip(self.game.agents, action, strict=True)))
        paid = list(rewards.values())[: self.rewards]
        return tuple(shown.values()), paid, False, not self.game.agents, {"time": self.game.time}


class TuplesThatRetire(Tuples):
    """The second agent ends at once, and may then only take action 1."""

    def action_masks(self, place):
        return [not (place and self.game.time), True]

    def step(self, action):
        assert self.action_masks(1)[action[1]]
        shown, paid, _, is_over, _ = super().step(action)
        return shown, [paid[0], 0], [False, True], is_over, {"height": np.array([1, 4])}


class TuplesOfCounts(Tuples):
    """Forty whole numbers each, in arrays that are refilled. The reward is one number for all."""

    observation_space = spaces.Tuple([spaces.Box(0, 9, (40,), np.int64)] * 2)

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.arrays = np.zeros((2, 40), np.int64)
        return tuple(self.arrays), {}

    def step(self, action):
        *_, terminated, truncated, info = super().step(action)
        self.arrays += 1
        return tuple(self.arrays), 100.0, terminated, truncated, info


def pooled(observation_space, width=4):
    import keras

    class Pooled(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(width, activation="tanh")
            self.offset = self.add_weight(shape=(2,), initializer="random_normal", trainable=False)

        def call(self, seen):
            colours = keras.ops.max(seen["view"], axis=(1, 2)) / 255 + self.offset
            return self.dense(keras.ops.concatenate([colours, seen["turn"][:, None] / 5], 1))

    assert "view" in observation_space.spaces
    return Pooled()


class Timed(gymnasium.Env):
    """Pays each of two agents 1 a step, for `length` steps."""

    observation_space = action_space = spaces.Tuple([spaces.Discrete(2)] * 2)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return (0, 0), {}

    def step(self, action):
        self.time += 1
        return (0, 1), [1.0, 1.0], self.time == self.length, False, {}
