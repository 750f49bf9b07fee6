import gymnasium


class Corridor(gymnasium.Env):
    """Walk right to the end, at a cost of 1 for each step."""

    def __init__(self, length=5):
        self.observation_space = gymnasium.spaces.Discrete(length)
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.place, {}

    def step(self, action):
        self.place = max(0, self.place + (1 if action else -1))
        return self.place, -1.0, self.place == self.observation_space.n - 1, False, {}


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=20)
