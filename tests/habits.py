"""Small envs, each with a habit that real ones have."""

import os
import signal
import time
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

CLOCK = {}


class Walk(gymnasium.Env):
    """Pays the action, 0 or 1, for `length` steps. It succeeds if the last action was 0, so success costs return."""

    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)
    metadata: ClassVar = {"render_modes": ["rgb_array"]}

    def __init__(self, length=6, pay=1, render_mode=None):
        self.length, self.pay, self.render_mode, self.canvas = length, pay, render_mode, np.zeros((8, 8, 3), np.uint8)

    def observe(self):
        return np.float32([self.time % 50 / 50, self.np_random.random()])

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.time += 1
        ended = self.time == self.length
        info = {"deep": {"time": self.time}, "pose": np.zeros(3)} | ({"is_success": action == 0} if ended else {})
        return self.observe(), float(self.pay * action), ended, False, info

    def render(self):
        self.canvas[:] = 10 * self.time
        return self.canvas


def walk(steps):
    return Walk(length=len(steps))


class SharedClock(Walk):
    time = property(lambda _: CLOCK["time"], lambda _, value: CLOCK.update(time=value))


class OneLicence(Walk):
    def __init__(self):
        super().__init__()
        assert not CLOCK.get("taken"), "the licence is in use"
        CLOCK["taken"] = True

    def close(self):
        CLOCK["taken"] = False


class GlobalDraws(Walk):
    def observe(self):
        return np.float32(np.random.random(2))  # noqa: NPY002


class GloballySeeded(GlobalDraws):
    def reset(self, seed=None, options=None):
        np.random.seed(seed)  # noqa: NPY002
        return super().reset(seed)


class Shows(Walk):
    """Declares one of these spaces, and always shows `value`."""

    SPACES: ClassVar = {
        "box": spaces.Box(0, 1, (2,)),
        "bytes": spaces.Box(0, 255, (2,), np.uint8),
        "index": spaces.Discrete(3),
        "picture": spaces.Box(0, 1, (8, 8, 3)),
        "text": spaces.Text(3, min_length=3),
        "mission": spaces.Dict(state=spaces.Discrete(3), mission=spaces.Text(5)),
    }

    def __init__(self, space, value):
        super().__init__()
        self.observation_space, self.value = self.SPACES[space], value

    def observe(self):
        return self.value


class Takes(Walk):
    SPACES: ClassVar = {
        "unbounded": spaces.Box(-np.inf, np.inf, (2,)),
        "buttons": spaces.MultiBinary(3),
        "mixed": spaces.Dict(gear=spaces.Discrete(3, start=-1), pedal=spaces.Box(0, 2, (1,))),
    }

    def __init__(self, space):
        super().__init__()
        self.action_space = self.SPACES[space]

    def step(self, action):
        assert self.action_space.contains(action), action
        return super().step(0)


class Masked(Walk):
    """Two of six actions are legal at a time, and the odd one pays. It raises on any other."""

    def __init__(self, where, grid=False, dead_end=None):
        super().__init__()
        self.where, self.dead_end = where, dead_end
        self.action_space = spaces.MultiDiscrete([3, 2]) if grid else spaces.Discrete(6)
        if where == "observation":
            self.observation_space = spaces.Dict(
                seen=Walk.observation_space, action_mask=spaces.MultiBinary(5 if grid else 6)
            )
        if where == "method":
            self.action_masks = lambda: self.mask

    def told(self, seen, info):
        self.row = -1 if self.time in (self.length, self.dead_end) else self.np_random.integers(3)
        rows = np.arange(3) == self.row
        self.mask = np.int8(np.append(rows, [1, 1]) if self.action_space.shape else rows.repeat(2))
        seen = {"seen": seen, "action_mask": self.mask} if self.where == "observation" else seen
        return seen, info | ({"action_mask": self.mask} if self.where == "info" else {})

    def reset(self, seed=None, options=None):
        return self.told(*super().reset(seed))

    def step(self, action):
        row, odd = action if self.action_space.shape else divmod(action, 2)
        assert row == self.row, f"action {action} is not legal"
        seen, reward, ended, cut, info = super().step(odd)
        seen, info = self.told(seen, info)
        return seen, reward, ended, cut, info


class Fragile(Walk):
    """Notes its process. After its 90th step, and unless the file `mended` exists, it meets `fate`."""

    def __init__(self, fate):
        super().__init__()
        self.fate, self.steps = fate, 0
        Path(f"{os.getpid()}.pid").touch()

    def step(self, action):
        self.steps += 1
        if self.steps > 90 and not Path("mended").exists():
            Path("trouble").touch()
            if self.fate == "raise":
                raise OverflowError("the simulator broke")
            if self.fate == "crash":
                os.kill(os.getpid(), signal.SIGSEGV)
            time.sleep(600 if self.fate == "hang" else 0.05)
        return super().step(action)


class Batched(Walk):
    def reset(self, seed=None, options=None):
        return super().reset(seed)[0][None], {}

    def step(self, action):
        seen, _, ended, cut, _ = super().step(action[0])
        return seen[None], None, ended, cut, {"arm": {"tip": np.array([[3, 0]])}, "goal": np.array([[0, 4]])}


class PaidByClass(Walk):
    def __init__(self, pay):
        super().__init__()
        PaidByClass.wage = pay

    pay = property(lambda self: self.wage, lambda self, _: None)


class Quits(Walk):
    def step(self, action):
        raise SystemExit(0)


def passes_on(**options):
    return Walk(**options)


class Hiccup(Walk):
    """Like Box2D, it now and then gives another episode: here, at the second reset of a second copy."""

    open_copies = 0

    def __init__(self):
        super().__init__(length=50)
        Hiccup.open_copies += 1
        self.resets_to_go = 2 if Hiccup.open_copies == 2 else 0

    def reset(self, seed=None, options=None):
        self.resets_to_go -= 1
        return super().reset(seed=seed + (self.resets_to_go == 0))

    def close(self):
        Hiccup.open_copies -= 1
