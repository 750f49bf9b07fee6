"""Hindsight replay (Andrychowicz et al. 2017): a step is also learned from as if its goal had been one achieved later.

Goals are swapped as a batch is drawn, so replay holds only what happened.
"""

import math
from array import array
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from rlrun.core.errors import SettingError, explain, warn
from rlrun.core.types import Array, Rng, State
from rlrun.envs.goals import Goals, Verdict
from rlrun.envs.reading import Seen
from rlrun.envs.spaces import Observation
from rlrun.experience.config import TransitionReplay
from rlrun.experience.replay import EpisodeReplay
from rlrun.experience.rows import RowFormat, Sequences

USUAL_SHARE = 0.8
_MOST_DRAWS = 8
_STILL = 0.1
"""Of a batch's mean movement. A simulated object that nothing touches still settles a little."""
_MOST_MISMATCHES = 10
"""Rounding can put a step on the other side of a threshold, but seldom."""


class Imagined(NamedTuple):
    """The latest round, as if each step had met its goal."""

    observation: Observation
    reward_c: Array
    terminated_c: Array


@dataclass
class Evidence:
    """What real steps have shown. A step's *gap* is how far its reward is from that for meeting its goal."""

    mismatches: int = 0
    least_open_gap: float = math.inf
    """Of steps that did not terminate."""
    widest_ending_gap: float = -math.inf
    """Of steps that terminated nearer than any of those: reaching the goal must have ended them."""

    def note(self, gap_c: Array, terminated_c: Array) -> None:
        self.least_open_gap = float(gap_c[~terminated_c].min(initial=self.least_open_gap))
        gaps = np.append(gap_c[terminated_c], self.widest_ending_gap)
        self.widest_ending_gap = float(gaps[gaps < self.least_open_gap].max(initial=-math.inf))


class HindsightReplay(EpisodeReplay):
    def __init__(self, config: TransitionReplay, row_format: RowFormat, rng: Rng, copies: int, goals: Goals) -> None:
        super().__init__(config, row_format, rng, copies)
        self._is_demanded = config.hindsight is not None
        self._share = config.hindsight or USUAL_SHARE
        self._judge = goals.judge
        self._achieved = row_format.parts[goals.places.achieved]
        self._desired = row_format.parts[goals.places.desired]
        self._evidence = Evidence()
        # By slot: the slots of its episode so far, which all its rows share.
        self._episode_of = np.empty(self.capacity, object)
        self.imagined: Imagined | None = None

    @property
    def relabels(self) -> bool:
        return self._evidence.mismatches < _MOST_MISMATCHES

    def begin(self, seen: Seen) -> None:
        super().begin(seen)
        for slot in self._latest_e[seen.copy_c].tolist():
            self._episode_of[slot] = array("q", [slot])

    def add(self, seen: Seen, action_ca: Array, state_cm: Array) -> None:
        episodes = self._episode_of[self._latest_e[seen.copy_c]]
        super().add(seen, action_ca, state_cm)
        slot_c = self._latest_e[seen.copy_c]
        self._episode_of[slot_c] = episodes
        for episode, slot in zip(episodes, slot_c.tolist(), strict=True):
            episode.append(slot)
        self.imagined = None
        if self.relabels:
            self._learn_from(self._rows.slots.take(slot_c))

    def _verdicts(self, rows: Array, *goals: Array) -> list[Verdict] | None:
        """For these rows under each set of goals. None if the env's functions fail."""
        count = len(goals)
        info = {key: np.concatenate([values] * count) for key, values in self._format.info_of(rows).items()}
        achieved = np.concatenate([rows[self._achieved]] * count)
        try:
            reward_j, terminated_j = self._judge.call("judge", achieved, np.concatenate(goals), info)
        except Exception as error:
            self._give_up(f"the env's compute_reward or compute_terminated failed ({explain(error)})")
            return None
        endings = [None] * count if terminated_j is None else terminated_j.reshape(count, -1)
        return list(map(Verdict, reward_j.reshape(count, -1), endings))

    def _give_up(self, cause: str) -> None:
        advice = (
            "It should follow from the two goals and the numbers in info. If it reads a key that is rare or large, "
            "name that in env.record. buffer.hindsight=0 does without."
        )
        if self._is_demanded:
            raise SettingError(f"buffer.hindsight cannot be used, since {cause}. {advice}")
        self._evidence.mismatches = _MOST_MISMATCHES
        warn(f"Hindsight replay is off from here on, since {cause}. {advice}")

    def _learn_from(self, rows: Array) -> None:
        """Real steps show whether the env's function can be trusted, and whether reaching a goal ends an episode."""
        if not (verdicts := self._verdicts(rows, rows[self._desired], rows[self._achieved])):
            return
        real, met = verdicts
        paid_c = rows["previous_reward"]
        is_wrong_c = ~(np.abs(real.reward_j - paid_c) <= 1e-4 * (np.abs(paid_c) + np.abs(met.reward_j)) + 1e-6)
        self._evidence.mismatches += int(is_wrong_c.sum())
        if not self.relabels:
            wrong = is_wrong_c.argmax()
            self._give_up(
                f"a step paid {paid_c[wrong]:g} where the env's compute_reward gives {real.reward_j[wrong]:g}"
            )
            return
        self._evidence.note(np.abs(met.reward_j - real.reward_j)[~is_wrong_c], rows["terminated"][~is_wrong_c])
        rows[self._desired] = rows[self._achieved]
        self.imagined = Imagined(self._format.observation_of(rows), met.reward_j, self._ends(met, met))

    def _ends(self, verdict: Verdict, met: Verdict) -> Array:
        """Whether the goal ends each step."""
        if verdict.terminated_j is not None:
            return verdict.terminated_j
        return np.asarray(np.abs(met.reward_j - verdict.reward_j) <= self._evidence.widest_ending_gap)

    def _distance(self, slot_b: Array, other_b: Array) -> Array:
        """Between the goals that were achieved at these."""
        achieved = self._rows.slots[self._achieved]
        change = np.subtract(achieved[slot_b], achieved[other_b], dtype=np.float64)
        return np.asarray(np.abs(change).reshape(len(slot_b), -1).sum(axis=1))

    def _last(self, slot_b: Array) -> Array:
        """The latest row of each one's episode."""
        return np.array([episode[-1] for episode in self._episode_of[slot_b]])

    def _movement(self, end_b: Array) -> Array:
        """Of the achieved goal, from each step's start to the latest row of its episode."""
        return self._distance(self._previous[end_b], self._last(end_b))

    def _draw(self) -> Array:
        """Seeks half a batch of steps after which the achieved goal moves, since only those show how to move it."""
        end_b = super()._draw()
        if not self.relabels:
            return end_b
        movement_b = self._movement(end_b)
        least = _STILL * movement_b.mean()
        spare_r = np.flatnonzero(movement_b <= least)[len(end_b) // 2 :]
        for _ in range(_MOST_DRAWS):
            if not len(spare_r):
                break
            other_b = super()._draw()
            moving_r = other_b[self._movement(other_b) > least][: len(spare_r)]
            end_b[spare_r[: len(moving_r)]] = moving_r
            spare_r = spare_r[len(moving_r) :]
        return end_b

    def _later(self, end_b: Array) -> Array:
        """For each step, the slot of its own end or of a later row of its episode."""
        position = self._rows.slots["position"]
        episodes = self._episode_of[end_b]
        later_b = position[self._last(end_b)].astype(np.int64) - position[end_b]
        back_b = self._rng.integers(later_b + 1).tolist()
        return np.array([episode[-1 - back] for episode, back in zip(episodes, back_b, strict=True)])

    def _is_as_at_first(self, slot_b: Array) -> Array:
        """Whether the achieved goal is still where its episode began. Such a goal would pay for touching nothing."""
        episodes = self._episode_of[slot_b]
        first_b = np.array([episode[0] for episode in episodes])
        is_kept_b = [holder is episode for holder, episode in zip(self._episode_of[first_b], episodes, strict=True)]
        is_known_b = is_kept_b & (self._rows.slots["position"][first_b] == 1)
        distance_b = np.where(is_known_b, self._distance(first_b, slot_b), 0)
        return np.asarray(is_known_b & (distance_b <= _STILL * distance_b.mean()))

    def _relabel(self, row_bt: Array, mask_bt: Array, end_b: Array) -> Array:
        """Changes the rows of some sequences. Gives `mask_bt` without the steps after one that now terminates."""
        if not self.relabels:
            return mask_bt
        later_b = self._later(end_b)
        chosen_r = np.flatnonzero((self._rng.random(len(end_b)) < self._share) & ~self._is_as_at_first(later_b))
        if not len(chosen_r):
            return mask_bt
        row_rt = row_bt.take(chosen_r, axis=0)
        # An episode's first row ends no step.
        steps = np.nonzero(row_rt["position"] > 1)
        rows = row_rt[steps]
        goal_r = self._rows.slots[self._achieved][later_b[chosen_r]]
        must_infer = self._evidence.widest_ending_gap > -math.inf or rows["terminated"].any()
        others = [rows[self._desired], rows[self._achieved]] if must_infer else []
        if not (verdicts := self._verdicts(rows, goal_r[steps[0]], *others)):
            return mask_bt
        new, met = verdicts[0], verdicts[-1]
        terminated_j = self._ends(new, met)
        if must_infer:
            terminated_j = terminated_j | (rows["terminated"] & ~self._ends(verdicts[1], met))
        row_rt[self._desired] = goal_r[:, None]
        row_rt["previous_reward"][steps] = new.reward_j
        row_rt["terminated"][steps] = terminated_j
        # The cell had that state under the other goal.
        row_rt["state"] = 0
        row_bt[chosen_r] = row_rt
        ended_bt = np.logical_or.accumulate(mask_bt[:, :-1] & row_bt["terminated"][:, 1:], axis=1)
        return np.concatenate([mask_bt[:, :1], mask_bt[:, 1:] & ~ended_bt], axis=1)

    def sample(self, n_step: int = 1, gamma: float = 1.0, reward_unit: float = 1.0) -> Sequences:
        return replace(super().sample(n_step, gamma, reward_unit), has_states=False)

    def _transitions(self, end_b: Array, n_step: int, gamma: float) -> tuple[Array, Array]:
        slot_bt = self._walk(self._previous[end_b], self._next, n_step)
        row_bt = self._rows.slots.take(slot_bt)
        is_step_bt = self._relabel(row_bt, np.diff(slot_bt, append=slot_bt[:, -1:]) != 0, end_b)[:, :-1]
        span_b = is_step_bt.sum(axis=1)
        pair_bt = np.take_along_axis(row_bt, span_b[:, None] * [0, 1], axis=1)
        pair_bt["previous_action"][:, 1] = row_bt["previous_action"][:, 1]
        reward_bt = row_bt["previous_reward"][:, 1:] * is_step_bt
        pair_bt["previous_reward"][:, 1] = reward_bt @ gamma ** np.arange(reward_bt.shape[1])
        return pair_bt, span_b

    def _sequences(self, end_b: Array) -> tuple[Array, Array]:
        row_bt, mask_bt = super()._sequences(end_b)
        return row_bt, self._relabel(row_bt, mask_bt, end_b)

    def state(self) -> State:
        return super().state() | {"evidence": asdict(self._evidence)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._evidence = Evidence(**state["evidence"])
        for slot in (np.arange(self._rows.oldest, self._rows.count) % self.capacity).tolist():
            before = self._previous[slot]
            self._episode_of[slot] = array("q") if before == slot else self._episode_of[before]
            self._episode_of[slot].append(slot)
