"""Goal envs, whose rewards a test can work out for itself."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Line(gymnasium.Env):
    """A walk on whole numbers. The observation is the episode's number and the step."""

    def __init__(self, ends="never", reads="columns", bonus=0.0, length=12, stuck=0.0):
        place = spaces.Box(-99, 99, (1,))
        clock = spaces.Box(0, 1e6, (2,))
        self.observation_space = spaces.Dict(observation=clock, achieved_goal=place, desired_goal=place)
        self.action_space = spaces.Discrete(3)
        self.ends, self.reads, self.bonus, self.length, self.stuck = ends, reads, bonus, length, stuck
        if ends == "declared":
            self.compute_terminated = lambda achieved, desired, info: bool(np.linalg.norm(achieved - desired) < 0.5)

    def compute_reward(self, achieved, desired, info):
        missed = np.abs(achieved - desired).sum(axis=-1) > 0.5
        if self.reads == "rows" and not isinstance(info, dict):
            return -1.0 * missed - np.array([one["costs"]["move"] for one in info])
        if self.reads == "singly":
            return -float(missed) - (0.25 if info.get("moved") else 0.0)
        return -1.0 * missed - info["costs"]["move"]

    def _see(self):
        parts = {"observation": [self.episode, self.time], "achieved_goal": [self.place], "desired_goal": [self.goal]}
        return {key: np.float32(value) for key, value in parts.items()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode = self.np_random.integers(1e6)
        self.goal = self.np_random.choice([-2, 2])
        self.place = self.time = 0
        self.is_stuck = self.np_random.random() < self.stuck
        return self._see(), {}

    def step(self, action):
        action = 1 if self.is_stuck else action
        self.place += action - 1
        self.time += 1
        info = {"costs": {"move": 0.25 * (action != 1)}, "name": "text"} | ({"moved": True} if action != 1 else {})
        seen = self._see()
        reward = self.compute_reward(seen["achieved_goal"], seen["desired_goal"], info) + self.bonus
        has_fallen = abs(self.place) == 4
        terminated = has_fallen or (self.ends != "never" and self.place == self.goal)
        return seen, reward, bool(terminated), self.time == self.length, info


def steered_line():
    return gymnasium.wrappers.TransformAction(Line(), lambda push: round(push[0]) + 1, spaces.Box(-1, 1, (1,)))


def lines(num_envs):
    return gymnasium.vector.SyncVectorEnv([Line] * num_envs)


class Bits(gymnasium.Env):
    """Flip one bit a step until all match the goal (Andrychowicz et al. 2017)."""

    def __init__(self, count=20):
        bits = spaces.MultiBinary(count)
        self.observation_space = spaces.Dict(achieved_goal=bits, desired_goal=bits)
        self.action_space = spaces.Discrete(count)

    def compute_reward(self, achieved, desired, info):
        return -1.0 * (achieved != desired).any(axis=-1)

    def compute_terminated(self, achieved, desired, info):
        return (achieved == desired).all(axis=-1)

    def _see(self):
        return {"achieved_goal": self.bits.copy(), "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.action_space.n), dtype=np.int8)
        self.time = 0
        return self._see(), {}

    def step(self, action):
        self.bits[action] ^= 1
        self.time += 1
        reward = self.compute_reward(self.bits, self.goal, {})
        return self._see(), reward, reward == 0, self.time == len(self.bits), {"is_success": reward == 0}
