"""A group that learns on-policy: it acts, keeps its rollout, and learns from it."""

import numpy as np

from rlrun.core.errors import warn
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.teams.actor_critic import ActorCritic
from rlrun.teams.advantages import (
    Discounts,
    Experience,
    assign_credit,
    cut_into_sequences,
    in_windows,
    joined,
    mixed_rewards,
    padded,
    standardized,
    team_mean,
)
from rlrun.teams.config import OnPolicyAgent, Rollout
from rlrun.teams.envs.base import TeamEnv
from rlrun.teams.framework import Sharded, Tensor
from rlrun.teams.learning import Learner, Part
from rlrun.teams.model import Model
from rlrun.teams.network import Sequences
from rlrun.teams.ppo import Ppo
from rlrun.teams.recipe import recipe_for
from rlrun.teams.rollout import RolloutBuffer
from rlrun.teams.trpo import Trpo
from rlrun.teams.unsettled import Unsettled

_LONGEST_WINDOW = 64
_CANCELLED_SHARE, _ENOUGH_REWARDS = 0.05, 20


class OnPolicyLearner(Learner):
    def __init__(self, config: OnPolicyAgent, buffer: Rollout, part: Part, env: TeamEnv) -> None:
        super().__init__(part)
        self._config = config
        model: Model[ActorCritic] = part.model
        self._forward = Sharded(self._policy_and_value, config.shards, summed=False)
        self._window = (buffer.window or min(buffer.length, _LONGEST_WINDOW)) if config.has_memory else 1
        self._recipe = recipe = recipe_for(config, model.networks.actions.is_continuous, part.is_self_play)
        self.optimizer = Ppo(config, recipe, model) if config.algorithm == "ppo" else Trpo(config, recipe, model)
        self._memory_enm = np.zeros((buffer.envs, *model.networks.memory_shape), np.float32)
        first = model.one_step(env, self._memory_enm)
        self.rollout = RolloutBuffer(buffer.length, first, model.networks.actions, len(env.team.names))
        self._joined_en = np.zeros(self.rollout.alive_ten.shape[1:], bool)
        self._is_patient = env.team.takes_turns
        """An agent has come back, or been paid while away, so leaving does not settle what an action earned."""
        self._gamma = Discounts(1.0, recipe.gamma) if env.team.takes_turns else Discounts(recipe.gamma)
        self._unsettled = Unsettled(self._gamma.step, buffer.length)
        self._has_warned = False
        self._reward_sums = np.zeros(3)

    @property
    def is_due(self) -> bool:
        return self.rollout.is_full

    @property
    def has_stepped(self) -> bool:
        return self.optimizer.adam.has_stepped

    def _policy_and_value(self, weights: Tensor, scaling_2i: Tensor, *seen: Tensor) -> tuple[Tensor, ...]:
        networks: ActorCritic = self.model.networks
        return networks(weights, networks.scaled(scaling_2i, Sequences(*seen)))

    def _assess(self, seen: Sequences) -> tuple[Array, Array, Array]:
        """The distribution's parameters; and at the last step, values in the reward's units, and the memory."""
        model = self.model
        parameter_btndk, value_btn, memory_bnm = self._forward((model.weights, model.scaling_2i), seen)
        return parameter_btndk, value_btn[:, -1] / model.value_scale + model.value_shift, memory_bnm

    def begin(self, copies: Array) -> None:
        """An episode that could not be restored, or that a new stage ended, must not be joined to the next."""
        self._memory_enm[copies] = self.rollout.continues_ten[self.rollout.filled - 1, copies] = 0
        self._joined_en[copies] = False
        self.rollout.begins_te[self.rollout.filled, copies] = True

    def act(self, env: TeamEnv, step: int, rng: Rng) -> Array:
        rollout, now = self.rollout, self.rollout.filled
        seen = self.model.one_step(env, self._memory_enm)
        rollout.observation_teno[now], rollout.legal_tenl[now], rollout.joint_tej[now] = (v[:, 0] for v in seen[:3])
        rollout.memory_tenm[now] = self._memory_enm
        rollout.alive_ten[now] = deciding_en = self._deciding(env)
        rollout.continues_ten[now] = env.alive_en[:, self._places]
        self._joined_en |= deciding_en
        rollout.joined_ten[now] = self._joined_en
        rollout.sighted_ten[now] = env.sighted_en
        parameter_e1ndk, rollout.value_ten[now], self._memory_enm = self._assess(seen)
        rollout.parameter_tendk[now] = parameter_e1ndk[:, 0]
        rollout.action_tend[now] = self.model.networks.actions.choose(rollout.parameter_tendk[now], rng)
        return np.asarray(rollout.action_tend[now])

    def _values(self, env: TeamEnv) -> Array:
        return self._assess(self.model.one_step(env, self._memory_enm))[1]

    def observe(self, env: TeamEnv) -> None:
        """What the last actions led to."""
        rollout = self.rollout
        now = rollout.filled
        rollout.reward_ten[now] = env.reward_en[:, self._places]
        rollout.continues_ten[now] *= env.alive_en[:, self._places]
        away_en = self._joined_en & (rollout.alive_ten[now] == 0)
        if away_en.any():
            comes_back_en = self._deciding(env)
            self._is_patient |= bool(rollout.reward_ten[now, away_en].any() or comes_back_en[away_en].any())
        truncated_en = env.truncated_en[:, self._places] & (self._is_patient | ~away_en)
        rollout.cut_value_ten[now] = self._values(env) * truncated_en if truncated_en.any() else 0
        self._memory_enm = self.model.kept(self._memory_enm, rollout.continues_ten[now])
        rollout.filled += 1

    def _settled(self, env: TeamEnv) -> Experience:
        """The actions whose returns are now known, of this rollout and of earlier ones, in the reward's units."""
        rollout = self.rollout
        shares_ten = rollout.joined_ten if self._is_patient else rollout.alive_ten
        team_share = 1.0 if self._config.control == "central" else self._config.team_reward
        reward_ten = np.empty_like(rollout.reward_ten)
        for side in self._sides:
            reward_ten[..., side] = mixed_rewards(rollout.reward_ten[..., side], shares_ten[..., side], team_share)
        deciding_en = self._deciding(env)
        is_open_en = ~deciding_en & env.alive_en.any(axis=1, keepdims=True) & self._is_patient
        last_value_en = self._values(env) * deciding_en
        credit = assign_credit(rollout, reward_ten, last_value_en, is_open_en, self._gamma, self._recipe.lmbda)
        experience = cut_into_sequences(rollout, credit.advantage_ten, self._window, self._places)
        is_open_btn = in_windows(credit.is_open_ten, self._window)
        late = self._unsettled.settle(credit)
        if is_open_btn.any():
            self._unsettled.hold(experience.only(is_open_btn), len(deciding_en))
            experience = experience.only(~is_open_btn)
        if late is None:
            return experience
        late = padded(late, len(deciding_en))
        # An update's limits are measured from the policy as it is now.
        return joined(experience, late._replace(old_parameter_btndk=self._assess(late.seen)[0]))

    def experience(self, env: TeamEnv) -> tuple[Experience, float]:
        """What there is to learn from, and the share of its returns' variance that the baseline explained.

        Returns are standardised by their running moments, which this moves on.
        """
        model = self.model
        settled = self._settled(env)
        living_btn = settled.alive_btn > 0
        if not living_btn.any():
            return settled, 0.0
        model.moments["returns"].add_rows(settled.target_btn[living_btn][:, None])
        model.refresh()
        advantage_btn = settled.advantage_btn * living_btn * model.value_scale
        target_btn = (settled.target_btn - model.value_shift) * living_btn * model.value_scale
        explained = 1 - advantage_btn[living_btn].var() / max(target_btn[living_btn].var(), 1e-12)
        if self._config.control == "central":
            advantage_btn = team_mean(advantage_btn, living_btn) * living_btn
        advantage_btn = standardized(advantage_btn, settled.alive_btn)
        return settled._replace(advantage_btn=advantage_btn, target_btn=target_btn.astype(np.float32)), float(explained)

    def learn(self, env: TeamEnv, lr_share: float, rng: Rng) -> Metrics:
        """The update's figures, or none if there was nothing to learn from."""
        figures: Metrics = {}
        experience, explained = self.experience(env)
        if experience.alive_btn.any():
            self._warn_of_surprises()
            figures = self.optimizer.update(experience, lr_share, rng)
            figures = {"lr": self._recipe.lr * lr_share} | figures | {"explained_variance": explained}
        # Only now, so that the update saw the inputs that the rollout's policy saw.
        rollout = self.rollout
        if self._config.normalizes and rollout.alive_ten.any():
            living_ten = rollout.alive_ten > 0
            self.model.note_inputs(rollout.observation_teno, living_ten, rollout.joint_tej, rollout.sighted_ten)
        rollout.clear()
        return figures

    def _warn_of_surprises(self) -> None:
        self._warn_of_fresh_start()
        paid_ten = self.rollout.reward_ten * self.model.value_scale
        together = sum(np.square(paid_ten[..., side].sum(axis=-1)).sum() for side in self._sides)
        self._reward_sums += together, np.square(paid_ten).sum(), (paid_ten != 0).sum()
        of_the_group, of_each, count = self._reward_sums
        if of_the_group < _CANCELLED_SHARE * of_each and count >= _ENOUGH_REWARDS and not self._has_warned:
            self._has_warned = True
            warn(
                f"The rewards within the group {self.name} cancel out, so its agents are rivals, and their mean return "
                "means nothing. To train and score each side apart, set agent.sides={NAME:[AGENTS],NAME:[AGENTS]}."
            )

    def state(self) -> State:
        return {
            "adam": self.optimizer.adam.state(),
            "rollout": self.rollout.state(),
            "memory": self._memory_enm,
            "joined": self._joined_en,
            "is_patient": self._is_patient,
            "unsettled": self._unsettled.state(),
        }

    def restore(self, state: State) -> None:
        self.optimizer.adam.restore(state["adam"])
        self.rollout.restore(state["rollout"])
        self._memory_enm[:] = state["memory"]
        self._joined_en[:] = state["joined"]
        self._is_patient = state["is_patient"]
        self._unsettled.restore(state["unsettled"])
