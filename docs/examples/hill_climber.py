import numpy as np

import rlrun


class LinearPolicy:
    def __init__(self, weights):
        self.weights = weights

    def reset(self):
        pass

    def act(self, observation):
        return int(self.weights @ observation > 0)


class HillClimber(rlrun.Trainer):
    """Random search for a linear CartPole policy. A step is one candidate."""

    def __init__(self, config, spread):
        self.env = rlrun.make_env(config)
        self.rng = np.random.default_rng(config.seed)
        self.spread, self.weights, self.score = spread, np.zeros(4), 0

    def play(self, weights, seed):
        (observation, _), length, done = self.env.reset(seed=seed), 0, False
        while not done:
            observation, _, terminated, truncated, _ = self.env.step(LinearPolicy(weights).act(observation))
            length, done = length + 1, terminated or truncated
        return length

    def advance(self, to_step):
        while self.step < to_step:
            candidate = self.weights + self.rng.normal(0, self.spread, 4)
            if (score := self.play(candidate, seed=0)) > self.score:
                self.weights, self.score = candidate, score
            self.step += 1

    def evaluate(self):
        returns = [self.play(self.weights, seed) for seed in range(1, 5)]
        return {"return_mean": np.mean(returns), "return_stderr": np.std(returns, ddof=1) / 2}

    def state(self):
        return {"weights": self.weights, "score": self.score, "rng": self.rng.bit_generator.state}

    def restore(self, state):
        self.weights, self.score, self.rng.bit_generator.state = (
            state["weights"],
            state["score"],
            state["rng"],
        )

    @classmethod
    def policy(cls, config, state):
        return LinearPolicy(state["weights"])

    def close(self):
        self.env.close()
