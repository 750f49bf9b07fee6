"""An env that reports what it was built with. It imports little, since many tests start workers on it."""

import os
from pathlib import Path

import gymnasium
import numpy as np
import psutil

import rlrun


def tell(arguments):
    with Path(os.environ["ECHO"]).open("a") as file:
        print(ascii((arguments, os.environ.get("PLANT"))), file=file)


class Echo(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, **arguments):
        tell(arguments)
        if "log" in arguments:
            Path(arguments["log"]).write_text("built")
        for value in arguments.values():
            if isinstance(value, dict | list):
                value.clear()

    def reset(self, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(action), True, False, {}


gymnasium.register("Echo-v0", Echo)


class Builder(rlrun.Trainer):
    """Builds the env without a framework. It scores `score`, and fails on the seeds below `fails_below`."""

    def __init__(self, config, score=0, fails_below=0):
        gymnasium.make(config.env.id, **config.plain()["env"]["kwargs"])
        self.score, self.fails = score + config.seed / 10, config.seed < fails_below

    def advance(self, to_step):
        if self.fails:
            raise FloatingPointError("diverged")
        self.step = to_step

    def evaluate(self):
        return {"return_mean": self.score, "return_stderr": 0}

    def state(self):
        return {}

    def restore(self, state):
        pass

    adopt = restore


class Assassin(Builder):
    """With a score of 0, it kills the launcher's process that supervises it."""

    def __init__(self, config, score, **others):
        if score == 0 and "rlrun.sweep.fork_server" in psutil.Process().cmdline():
            psutil.Process().parent().parent().kill()
            os._exit(1)
        super().__init__(config, score, **others)


class Foundling(Builder):
    """Notes its own process and its parent."""

    def advance(self, to_step):
        Path(f"{os.getppid()}-{os.getpid()}.pids").touch()
        super().advance(to_step)


class Walker(Builder):
    """Adds up the rewards of any env with one action, without a framework."""

    def __init__(self, config, **others):
        self.env = rlrun.make_env(config)
        self.env.reset(seed=config.seed)
        self.score = 0.0

    def advance(self, to_step):
        for step in range(self.step, to_step):
            self.score += step * self.env.step(np.ones(1, np.float32))[1]
        self.step = to_step

    def state(self):
        return {"score": self.score}

    def restore(self, state):
        self.score = state["score"]


def suggest(config, trial):
    trial.suggest_int("+env.kwargs.size", 7, 7)
