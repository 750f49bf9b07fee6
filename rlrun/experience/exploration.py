"""How training explores.

Fresh noise at every step cancels itself out, and rarely swings a pendulum up by chance. So each draw is held
for a number of steps from a zeta distribution (Dabney, Ostrovski and Barreto 2021), which gives every
timescale a like share of the steps.
"""

from dataclasses import asdict, dataclass

import numpy as np

from rlrun.core.types import Array, Rng, State
from rlrun.envs.episodes import Episodes
from rlrun.experience.config import ExploringConfig
from rlrun.experience.evaluation import Player
from rlrun.experience.returns import SeenReturns

_ZETA_EXPONENT, _LONGEST = 2.0, 16
# A search for rewards must reach as far as it can. Where they are plenty, such holds only throw a robot on its back.
_SEARCH_EXPONENT, _SEARCH_LONGEST = 1.5, 100


@dataclass
class RewardHistory:
    first_reward: float | None = None
    has_signal: bool = False
    finds: int = 0
    """Rewards that the state brought: an ending, or a change under a held action, which rules out its cost."""
    reward_of_this_draw: float | None = None
    last_reward: float = 0.0
    changes_less_repeats: int = 0

    def note(self, reward: float, terminated: bool) -> None:
        if self.first_reward is None:
            self.first_reward = reward
        # While nothing pays, an ending tells nothing either, and the entropy bonus would teach the policy to avoid it.
        is_paid_ending = terminated and reward != 0
        self.has_signal |= reward != self.first_reward or is_paid_ending
        self.finds += is_paid_ending or self.reward_of_this_draw not in (None, reward)
        self.changes_less_repeats += 1 if reward != self.last_reward else -1
        self.reward_of_this_draw = self.last_reward = reward


class Explorer:
    """Chooses the actions of one copy of the training env, and keeps the actor's recurrent state."""

    def __init__(self, config: ExploringConfig, player: Player, env: Episodes, returns: SeenReturns, rng: Rng) -> None:
        self._config = config
        self._player = player
        self._env = env
        self._returns = returns
        self._rng = rng
        self.memory = player.blank_state()
        self.rewards = RewardHistory()
        self._noise = np.zeros((1, env.actions.size), np.float32)
        self._random_action = np.zeros(env.actions.size, np.float32)
        self._steps_left = 0

    def begin_episode(self) -> None:
        self.memory = self._player.blank_state()
        self._steps_left = 0

    def choose(self, at_random: bool, searching: bool) -> Array:
        env, legal = self._env, self._env.seen.legal
        if not self._steps_left or (at_random and legal is not None and not legal @ self._random_action):
            self._draw(at_random, searching)
        self._steps_left -= 1
        # An actor with memory runs in warm-up too, so that replay has its state.
        if at_random and not self.memory.size:
            return self._random_action
        actions, self.memory = self._player.act_in([env], self.memory, self._noise)
        return self._random_action if at_random else np.asarray(actions[0])

    def _usual_hold(self) -> int:
        if self._env.actions.discrete:
            # Where most steps change the reward, it shows the way, and held actions only bias the n-step targets.
            return 1 if self.rewards.changes_less_repeats > 0 else _LONGEST
        # Long pushes teach a body that can fall to recover, but only slow the gait of one that cannot.
        return _LONGEST if self._returns.any_terminated else 1

    def _draw(self, at_random: bool, searching: bool) -> None:
        self._noise = self._player.noise(self._rng)
        if at_random:
            self._random_action = self._env.actions.random(self._rng, self._env.seen.legal)
        exponent, longest = _ZETA_EXPONENT, self._config.noise_hold or self._usual_hold()
        if at_random and searching and self._config.noise_hold is None:
            exponent, longest = _SEARCH_EXPONENT, _SEARCH_LONGEST
        self._steps_left = min(self._rng.zipf(exponent), longest) if longest > 1 else 1
        if longest > 1:
            self.rewards.reward_of_this_draw = None

    def state(self) -> State:
        return {
            "memory": self.memory,
            "noise": self._noise,
            "random_action": self._random_action,
            "steps_left": self._steps_left,
            "rng": self._rng.bit_generator.state,
            **asdict(self.rewards),
        }

    def restore(self, state: State) -> None:
        self.memory = state["memory"]
        self._noise = state["noise"]
        self._random_action = state["random_action"]
        self._steps_left = state["steps_left"]
        self._rng.bit_generator.state = state["rng"]
        self.rewards = RewardHistory(**{name: state[name] for name in asdict(self.rewards)})
