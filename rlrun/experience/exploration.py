"""How training chooses its actions.

Fresh noise at every step cancels itself out, and rarely swings a pendulum up by chance. So an agent that learns from
replay holds each draw for a number of steps from a zeta distribution (Dabney, Ostrovski and Barreto 2021), which gives
every timescale a like share of the steps.
"""

import copy

import numpy as np

from rlrun.core.seeding import stream
from rlrun.core.types import Array, State
from rlrun.envs.episodes import Episodes
from rlrun.envs.reading import Seen
from rlrun.experience.config import ExploringConfig
from rlrun.experience.evaluation import Player

_ZETA_EXPONENT, _LONGEST = 2.0, 16
# A search for rewards must reach as far as it can. Where they are plenty, such holds only throw a robot on its back.
_SEARCH_EXPONENT, _SEARCH_LONGEST = 1.5, 100
# One lucky find is too little to learn from.
_ENOUGH_FINDS, _LONGEST_SEARCH = 5, 20_000
# One long episode shows one fate. A cheetah that spends its second on its back learns to run that way for good.
_RANDOM_EPISODES, _LONGEST_WARMUP = 5, 5000


class Sampler:
    """Draws the policy's own actions, for all copies in one pass, and keeps its recurrent state."""

    def __init__(self, player: Player, envs: Episodes) -> None:
        self._player = player
        self._envs = envs
        self._rng = stream(envs.seed, "actions")
        self.memory = player.blank_state(envs.count)
        self.has_policy = False
        """True if the networks come from another run, so that no action need be random."""

    def begin_episodes(self, copy_c: Array) -> None:
        self.memory[copy_c] = 0

    def choose(self, step: int) -> Array:
        return self._act(self._envs.actions.noise(self._rng, self._envs.count))

    def _act(self, noise_ea: Array) -> Array:
        action_ea, memory = self._player.act_in(self._envs, self.memory, noise_ea)
        # A user's cell may give a view of something that it keeps.
        self.memory = memory.copy()
        return action_ea

    def note(self, seen: Seen) -> None:
        """What the steps led to."""

    def state(self) -> State:
        return {"memory": self.memory.copy(), "rng": self._rng.bit_generator.state, "has_policy": self.has_policy}

    def restore(self, state: State) -> None:
        self.memory = state["memory"].copy()
        self._rng.bit_generator.state = state["rng"]
        self.has_policy = state["has_policy"]


class RewardHistory:
    """What the rewards so far say about how to explore."""

    def __init__(self, copies: int) -> None:
        self.first_reward: float | None = None
        self.has_signal = False
        self.finds = 0
        """Rewards that the state brought: an ending, or a change under a held action, which rules out its cost."""
        self.changes_less_repeats = 0
        self.last_reward_e = np.zeros(copies)
        self.is_same_draw_e = np.zeros(copies, bool)

    def note(self, seen: Seen) -> None:
        copy_c, reward_c = seen.copy_c, seen.reward_c
        is_changed_c = reward_c != self.last_reward_e[copy_c]
        self.changes_less_repeats += 2 * int(np.count_nonzero(is_changed_c)) - len(copy_c)
        self.last_reward_e[copy_c] = reward_c
        if self.has_signal and self.finds >= _ENOUGH_FINDS:
            return
        if self.first_reward is None:
            self.first_reward = float(reward_c[0])
        # While nothing pays, an ending tells nothing either, and the entropy bonus would teach the policy to avoid it.
        is_paid_ending_c = seen.terminated_c & (reward_c != 0)
        self.has_signal |= bool((is_paid_ending_c | (reward_c != self.first_reward)).any())
        self.finds += int((is_paid_ending_c | (is_changed_c & self.is_same_draw_e[copy_c])).sum())
        self.is_same_draw_e[copy_c] = True


class Explorer(Sampler):
    """Begins with random actions, and holds its draws."""

    def __init__(self, config: ExploringConfig, player: Player, envs: Episodes, has_hindsight: bool) -> None:
        super().__init__(player, envs)
        self._config = config
        self._rewards = RewardHistory(envs.count)
        if has_hindsight:
            # Every episode then has rewards to learn from.
            self._rewards.has_signal = True
            self._rewards.finds = _ENOUGH_FINDS
        self._noise_ea = np.zeros((envs.count, envs.actions.size), np.float32)
        self._random_action_ea = self._noise_ea.copy()
        self._steps_left_e = np.zeros(envs.count, np.int64)

    def begin_episodes(self, copy_c: Array) -> None:
        super().begin_episodes(copy_c)
        self._steps_left_e[copy_c] = 0

    def note(self, seen: Seen) -> None:
        self._rewards.note(seen)

    def choose(self, step: int) -> Array:
        at_random_e = self._at_random(step)
        is_due_e = self._steps_left_e == 0
        if at_random_e is not None:
            # A held action may have become illegal, and a copy may have had none.
            legal_ea = self._envs.legal_ea
            held_ea = self._random_action_ea if legal_ea is None else self._random_action_ea * legal_ea
            is_due_e |= at_random_e & ~held_ea.any(axis=1)
        (due_c,) = is_due_e.nonzero()
        if len(due_c):
            self._draw(due_c, at_random_e)
        self._steps_left_e -= 1
        if at_random_e is None:
            return self._act(self._noise_ea)
        # An actor with memory runs in warm-up too, so that replay has its state.
        if at_random_e.all() and not self.memory.size:
            return self._random_action_ea.copy()
        return np.where(at_random_e[:, None], self._random_action_ea, self._act(self._noise_ea))

    def _at_random(self, step: int) -> Array | None:
        """Which copies act at random; None if none does."""
        rewards, envs = self._rewards, self._envs
        if self.has_policy:
            return None
        # While every step has paid the same, the policy can only have learned noise, and would explore less.
        if self._is_warming_up(step) or not rewards.has_signal:
            return np.ones(envs.count, bool)
        if rewards.finds >= _ENOUGH_FINDS or self._config.warmup_steps is not None or step >= _LONGEST_SEARCH:
            return None
        # After one find the policy may already know the way, so it gets every other episode.
        return np.asarray((envs.index_e // envs.count % 2 == 0) | (rewards.finds == 0))

    def _is_warming_up(self, step: int) -> bool:
        if step < self._config.steps_before_learning:
            return True
        if self._config.warmup_steps is not None or step >= _LONGEST_WARMUP:
            return False
        return int((self._envs.index_e // self._envs.count).sum()) < _RANDOM_EPISODES

    def _usual_hold(self) -> int:
        # Where most steps change the reward, it shows the way, and held actions only bias the n-step targets.
        return _LONGEST if self._envs.actions.discrete and self._rewards.changes_less_repeats <= 0 else 1

    def _draw(self, due_c: Array, at_random_e: Array | None) -> None:
        actions, legal_ea = self._envs.actions, self._envs.legal_ea
        self._noise_ea[due_c] = actions.noise(self._rng, len(due_c))
        if at_random_e is None:
            self._hold(due_c, _ZETA_EXPONENT, self._config.noise_hold or self._usual_hold())
            return
        self._random_action_ea[due_c] = actions.random(
            self._rng, len(due_c), None if legal_ea is None else legal_ea[due_c]
        )
        is_searching = self._rewards.finds < _ENOUGH_FINDS and self._config.noise_hold is None
        searches_c = at_random_e[due_c] & is_searching
        self._hold(due_c[~searches_c], _ZETA_EXPONENT, self._config.noise_hold or self._usual_hold())
        self._hold(due_c[searches_c], _SEARCH_EXPONENT, _SEARCH_LONGEST)

    def _hold(self, copy_c: Array, exponent: float, longest: int) -> None:
        if longest == 1:
            self._steps_left_e[copy_c] = 1
            return
        self._steps_left_e[copy_c] = np.minimum(self._rng.zipf(exponent, len(copy_c)), longest)
        self._rewards.is_same_draw_e[copy_c] = False

    def state(self) -> State:
        held = {"noise": self._noise_ea, "random_action": self._random_action_ea, "steps_left": self._steps_left_e}
        return super().state() | copy.deepcopy(held | {"rewards": vars(self._rewards)})

    def restore(self, state: State) -> None:
        super().restore(state)
        self._noise_ea[:] = state["noise"]
        self._random_action_ea[:] = state["random_action"]
        self._steps_left_e[:] = state["steps_left"]
        vars(self._rewards).update(copy.deepcopy(state["rewards"]))
