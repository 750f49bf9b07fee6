"""`env=arm`: a delayed centre-out reach. All copies' trials begin and end together."""

from collections import deque
from typing import Annotated, Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field, model_validator

from rlrun.config.schema import Count, Natural, NonNegative, Positive, Real, Schema, parse
from rlrun.core.types import Array
from rlrun.envs import limb

STEP_SECONDS = 0.02
_BUMP_STEPS = 5
_PIXELS, _METRES = 256, 1.0
_START = limb.elbow_and_hand(limb.REST)[1]


class ArmOptions(Schema):
    """Times are in steps of 20 ms."""

    targets: Annotated[Count, Field(le=360)] = 8
    """Evenly spaced on a circle."""
    reach: Annotated[Positive, Field(le=0.18)] = 0.1
    """The circle's radius, in metres."""
    max_episode_steps: Count = 60
    cue_step: Natural = 4
    cue_steps: Count | None = None
    """How long the target is shown; null is to the end."""
    shortest_delay: Natural = 10
    """From the cue to the go signal."""
    longest_delay: Natural = 24
    proprioception_delay: Annotated[Natural, Field(le=1000)] = 1
    vision_delay: Annotated[Natural, Field(le=1000)] = 3
    hold: NonNegative = 10.0
    """The cost of distance from the start before the go signal, as a multiple of that from the target after it."""
    effort: NonNegative = 0.01
    """The cost of the mean squared excitation."""
    curl: Annotated[Real, Field(ge=-50, le=50)] = 0.0
    """A force to the left of the hand's velocity, in N s/m."""
    bump: Annotated[Real, Field(ge=-50, le=50)] = 0.0
    """A force on the hand for 100 ms, to the left of the target's direction, in N."""
    bump_after: Natural = 5
    """From the go signal to the bump."""

    @model_validator(mode="after")
    def _go_is_within_the_trial(self) -> Self:
        if not self.shortest_delay <= self.longest_delay < self.max_episode_steps - self.cue_step:
            raise ValueError("the arm needs shortest_delay ≤ longest_delay < max_episode_steps − cue_step")
        return self


class Arm(VectorEnv[Array, Array, Array]):
    """It observes the cue (2), the go signal, the hand (2), and each muscle's stretch and rate of stretch."""

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **options: Any) -> None:
        self._options = parse(ArmOptions, options, "env.kwargs.")
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 50, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.render_mode = render_mode
        self.single_observation_space = spaces.Box(-np.inf, np.inf, (5 + 2 * limb.MUSCLES,))
        self.single_action_space = spaces.Box(0, 1, (limb.MUSCLES,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        task, count, rng = self._options, self.num_envs, self.np_random
        # Each target comes as often as the others, as far as the copies allow.
        self._condition_e = np.resize(rng.permutation(task.targets), count)
        angle_e = 2 * np.pi * self._condition_e / task.targets
        self._direction_ex = np.stack([np.cos(angle_e), np.sin(angle_e)], axis=1)
        self._target_ex = _START + task.reach * self._direction_ex
        self._go_e = task.cue_step + rng.integers(task.shortest_delay, task.longest_delay + 1, count)
        self.state = np.tile(np.concatenate([limb.REST, np.zeros(2 + limb.MUSCLES)]), (count, 1))
        self._time = 0
        self._drift_e = np.zeros(count)
        self._felt: deque[Array] = deque(maxlen=task.proprioception_delay + 1)
        self._seen: deque[Array] = deque(maxlen=task.vision_delay + 1)
        return self._sense()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        task = self._options
        never_e = np.zeros(self.num_envs, bool)
        if self._time == task.max_episode_steps:
            observation_eo, info = self.reset()
            return observation_eo, np.zeros(self.num_envs), never_e, never_e, info
        excitation_ea = np.clip(np.asarray(actions, np.float64), 0, 1)
        since_e = self._time - self._go_e
        is_bumped_e = (task.bump_after <= since_e) & (since_e < task.bump_after + _BUMP_STEPS)
        force_ex = task.bump * is_bumped_e[:, None] * self._direction_ex[:, ::-1] * (-1, 1)
        limb.move(self.state, excitation_ea, force_ex, float(task.curl), STEP_SECONDS)
        self._time += 1
        observation_eo, info = self._sense()
        miss_e = np.where(since_e < 0, task.hold * np.linalg.norm(info["hand"] - _START, axis=1), info["distance"])
        reward_e = -miss_e / task.reach - task.effort * np.square(excitation_ea).mean(axis=1)
        return observation_eo, reward_e, never_e, never_e | (self._time == task.max_episode_steps), info

    def _sense(self) -> tuple[Array, dict[str, Any]]:
        task = self._options
        hand_ex = limb.elbow_and_hand(self.state[:, :2])[1]
        self._seen.append((hand_ex - _START) / task.reach)
        joints = self.state[:, :2] - limb.REST, self.state[:, 2:4]
        self._felt.append(np.concatenate([joint @ limb.MOMENT_ARMS.T for joint in joints], axis=1) / -limb.FIBRE)
        since_cue = self._time - task.cue_step
        is_shown = 0 <= since_cue < (task.cue_steps or np.inf)
        since_e = self._time - self._go_e
        is_going_e = since_e >= 0
        away_e = np.linalg.norm(hand_ex - _START, axis=1)
        self._drift_e = np.maximum(self._drift_e, away_e * (since_e <= 0))
        parts = [self._direction_ex * is_shown, is_going_e[:, None], self._seen[0], self._felt[0]]
        return np.concatenate(parts, axis=1, dtype=np.float32), {
            "condition": self._condition_e,
            "phase": is_going_e + int(since_cue >= 0),
            "go": is_going_e,
            "since_go": since_e,
            "hand": hand_ex,
            "target": self._target_ex,
            "distance": np.linalg.norm(hand_ex - self._target_ex, axis=1),
            "drift": self._drift_e,
        }

    def render(self) -> tuple[Array, ...]:
        """The target is grey until the go signal."""
        from PIL import Image, ImageDraw

        def pixel(place: Array) -> tuple[float, float]:
            x, y = _PIXELS * ((place - (0, 0.3)) / _METRES * (1, -1) + 0.5)
            return float(x), float(y)

        frames = []
        for copy, (elbow, hand) in enumerate(zip(*limb.elbow_and_hand(self.state[:, :2]), strict=True)):
            image = Image.new("RGB", (_PIXELS, _PIXELS), "white")
            pen = ImageDraw.Draw(image)
            if self._time >= self._options.cue_step:
                x, y = pixel(self._target_ex[copy])
                pen.ellipse([x - 6, y - 6, x + 6, y + 6], "#009E73" if self._time >= self._go_e[copy] else "#bbbbbb")
            pen.line([pixel(np.zeros(2)), pixel(elbow), pixel(hand)], "#0072B2", 5, "curve")
            frames.append(np.asarray(image))
        return tuple(frames)
