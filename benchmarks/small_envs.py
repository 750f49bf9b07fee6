"""Small tasks of the kind that people write first. Each knows what its episodes pay at best, and to a blind player."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Task(gymnasium.Env):
    """A subclass has `begin`, which sets `best` and `blind`, `move`, which gives a reward and an ending, and `see`."""

    length = 1
    best = 1.0
    blind = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.begin()
        return self.see(), {}

    def step(self, action):
        reward, terminated = self.move(action)
        self.time += 1
        info = {"best": self.best, "blind": self.blind}
        return self.see(), float(reward), bool(terminated), self.time >= self.length, info


class Quarter(Task):
    """Name the lit quarter of a noisy picture, ten times. Each right answer is paid at once."""

    observation_space = spaces.Box(0, 255, (48, 48, 3), np.uint8)
    action_space = spaces.Discrete(4)
    length = 10
    best = 10.0
    blind = 2.5

    def begin(self):
        self.lit = self.np_random.integers(4)

    def move(self, action):
        is_right = action == self.lit
        self.begin()
        return is_right, False

    def see(self):
        picture = self.np_random.integers(0, 100, (48, 48, 3), np.uint8)
        top, left = 24 * np.array(divmod(self.lit, 2))
        picture[top : top + 24, left : left + 24] += 100
        return picture


class Aim(Task):
    """One step: a quadratic cost for missing a point that is shown."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Box(-1, 1, (2,))
    best = 0.0

    def begin(self):
        self.point = self.np_random.uniform(-0.8, 0.8, 2).astype(np.float32)
        self.blind = -float(self.point @ self.point)

    def move(self, action):
        return -np.square(action - self.point).sum(), True

    def see(self):
        return self.point


class Reach(Task):
    """Fifteen steps, each costing the distance to a goal that is shown only for the first `shown`."""

    observation_space = spaces.Box(-4, 4, (4,))
    action_space = spaces.Box(-1, 1, (2,))
    length = 15
    speed = 0.2

    def __init__(self, shown=2):
        self.shown = shown

    def begin(self):
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.goal = np.array([np.cos(angle), np.sin(angle)])
        self.place = np.zeros(2)
        left = np.maximum(0, np.abs(self.goal) - self.speed * np.arange(1, self.length + 1)[:, None])
        self.best = -np.linalg.norm(left, axis=1).sum()
        self.blind = -self.length

    def move(self, action):
        self.place = self.place + self.speed * action
        return -np.linalg.norm(self.goal - self.place), False

    def see(self):
        return np.float32([*self.place, *self.goal * (self.time < self.shown)])


class Maze(Task):
    """A grid of 6 × 6 numbered cells, where each step costs 1 until the far corner."""

    observation_space = spaces.Discrete(36)
    action_space = spaces.Discrete(4)
    length = 30
    blind = -30.0

    def begin(self):
        self.place = np.array(divmod(self.np_random.integers(35), 6))
        self.best = float(self.place.sum() - 10)

    def move(self, action):
        self.place = np.clip(self.place + [(0, 1), (1, 0), (0, -1), (-1, 0)][action], 0, 5)
        return -1, self.place.sum() == 10

    def see(self):
        return int(self.place @ (6, 1))


class Door(Task):
    """Find the door in a room's corner. Nothing else pays, and the episode ends there."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Box(-1, 1, (2,))
    length = 100

    def begin(self):
        self.place = self.np_random.uniform(-1, 0.5, 2)

    def move(self, action):
        self.place = np.clip(self.place + 0.1 * action, -1, 1)
        is_there = np.linalg.norm(self.place - 0.6) < 0.2
        return is_there, is_there

    def see(self):
        return np.float32(self.place)


class Regulator(Task):
    """Bring a mass to rest at a quadratic cost. The Riccati equation gives the best, without bounds on the force."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Box(-3, 3, (1,))
    length = 40
    drift = np.array([[1, 0.1], [0, 1]])
    push = np.array([0, 0.1])
    effort = 0.2

    def begin(self):
        self.state = self.np_random.uniform(-1, 1, 2)
        best = blind = np.zeros((2, 2))
        for _ in range(self.length):
            gain = self.push @ best @ self.drift
            best = (
                np.eye(2)
                + self.drift.T @ best @ self.drift
                - np.outer(gain, gain) / (self.effort + self.push @ best @ self.push)
            )
            blind = np.eye(2) + self.drift.T @ blind @ self.drift
        self.best = -self.state @ best @ self.state
        self.blind = -self.state @ blind @ self.state

    def move(self, action):
        cost = self.state @ self.state + self.effort * action[0] ** 2
        self.state = self.drift @ self.state + self.push * action[0]
        return -cost, False

    def see(self):
        return np.float32(self.state)


class Recall(Task):
    """One of three signs is shown, and must be named eight steps later."""

    observation_space = spaces.Discrete(5)
    action_space = spaces.Discrete(3)
    length = 9
    blind = 1 / 3

    def begin(self):
        self.sign = int(self.np_random.integers(3))

    def move(self, action):
        is_asked = self.time == 8
        return is_asked and action == self.sign, is_asked

    def see(self):
        return {0: self.sign, 8: 4}.get(self.time, 3)
