"""One group in training: it acts, keeps its rollout, and learns from it."""

import numpy as np

from rlrun.core.errors import warn
from rlrun.core.stats import RunningMoments
from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.families.teams.advantages import (
    Experience,
    cut_into_sequences,
    estimate_advantages,
    mixed_rewards,
    standardized,
    team_mean,
)
from rlrun.families.teams.config import Rollout, TeamAgent
from rlrun.families.teams.envs.base import TeamEnv
from rlrun.families.teams.model import Model
from rlrun.families.teams.ppo import Ppo
from rlrun.families.teams.recipe import recipe_for
from rlrun.families.teams.rollout import RolloutBuffer
from rlrun.families.teams.trpo import Trpo

_LONGEST_WINDOW = 64
_CANCELLED_SHARE, _ENOUGH_REWARDS = 0.05, 20


def _add_rows(moments: RunningMoments, rows: Array) -> None:
    rows = rows.astype(np.float32)
    moments.add(rows.mean(axis=0, dtype=np.float64), rows.var(axis=0), len(rows))


class GroupLearner:
    def __init__(self, name: str, config: TeamAgent, buffer: Rollout, model: Model, env: TeamEnv) -> None:
        self.name, self._config, self.model, self._places = name, config, model, model.inputs.places
        self._window = (buffer.window or min(buffer.length, _LONGEST_WINDOW)) if config.has_memory else 1
        self._recipe = recipe = recipe_for(config, model.networks.actions.is_continuous)
        self.optimizer = Ppo(config, recipe, model) if config.algorithm == "ppo" else Trpo(config, recipe, model)
        self._memory_enm = np.zeros((buffer.envs, *model.networks.memory_shape), np.float32)
        self.rollout = RolloutBuffer(buffer.length, model.one_step(env, self._memory_enm), model.networks.actions)
        self._warned, self._reward_sums = set[str](), np.zeros(3)

    def begin(self, copies: Array) -> None:
        """An episode that could not be restored, or that a new stage ended, must not be joined to the next."""
        self._memory_enm[copies] = self.rollout.continues_ten[self.rollout.filled - 1, copies] = 0

    def act(self, env: TeamEnv, rng: Rng) -> Array:
        rollout, now = self.rollout, self.rollout.filled
        seen = self.model.one_step(env, self._memory_enm)
        rollout.observation_teno[now], rollout.legal_tenl[now], rollout.joint_tej[now] = (v[:, 0] for v in seen[:3])
        rollout.memory_tenm[now], rollout.alive_ten[now] = self._memory_enm, env.alive_en[:, self._places]
        rollout.parameter_tendk[now], rollout.value_ten[now], self._memory_enm = self.model(seen)
        rollout.action_tend[now] = self.model.networks.actions.choose(rollout.parameter_tendk[now], rng)
        return np.asarray(rollout.action_tend[now])

    def _values(self, env: TeamEnv) -> Array:
        return self.model(self.model.one_step(env, self._memory_enm))[1]

    def observe(self, env: TeamEnv) -> None:
        """What the last actions led to."""
        rollout, now, truncated_en = self.rollout, self.rollout.filled, env.truncated_en[:, self._places]
        rollout.reward_ten[now] = env.reward_en[:, self._places]
        rollout.continues_ten[now] = rollout.alive_ten[now] * env.alive_en[:, self._places]
        rollout.cut_value_ten[now] = self._values(env) * truncated_en if truncated_en.any() else 0
        self._memory_enm = self.model.kept(self._memory_enm, rollout.continues_ten[now])
        rollout.filled += 1

    def experience(self, env: TeamEnv) -> tuple[Experience, float]:
        """The full rollout, and the share of its returns' variance that the baseline explained.

        Returns are standardised by their running moments, which this moves on.
        """
        config, model, rollout, alive_ten = self._config, self.model, self.rollout, self.rollout.alive_ten
        central = config.control == "central"
        reward_ten = mixed_rewards(rollout.reward_ten, alive_ten, 1.0 if central else config.team_reward)
        gamma, lmbda = self._recipe.gamma, self._recipe.lmbda
        advantage_ten = estimate_advantages(rollout, reward_ten, self._values(env), gamma, lmbda)
        return_ten = advantage_ten + rollout.value_ten
        returns = return_ten[alive_ten > 0].astype(np.float64)
        explained = 1 - advantage_ten[alive_ten > 0].var() / max(returns.var(), 1e-12)
        model.moments["returns"].add(returns.mean(), returns.var(), len(returns))
        model.refresh()
        advantage_ten = standardized(
            team_mean(advantage_ten, alive_ten) * alive_ten if central else advantage_ten, alive_ten
        )
        target_ten = (return_ten - model.value_shift) * model.value_scale
        return cut_into_sequences(rollout, advantage_ten, target_ten, self._window), float(explained)

    def learn(self, env: TeamEnv, lr_share: float, rng: Rng) -> Metrics:
        model, rollout, living_ten = self.model, self.rollout, self.rollout.alive_ten > 0
        rollout.filled = 0
        if not living_ten.any():
            return {}
        self._warn_of_surprises()
        experience, explained = self.experience(env)
        figures = self.optimizer.update(experience, lr_share, rng)
        # Only now, so that the update saw the inputs that the rollout's policy saw.
        if self._config.normalizes:
            _add_rows(model.moments["observations"], rollout.observation_teno[living_ten])
            _add_rows(model.moments["joint"], rollout.joint_tej[living_ten.any(axis=-1)])
            model.refresh()
        return {"lr": self._recipe.lr * lr_share} | figures | {"explained_variance": explained}

    def _warn_of_surprises(self) -> None:
        if self.model.has_fresh_baseline:
            self.model.has_fresh_baseline = False
            warn("The checkpoint's baseline does not fit this agent and env, so only its policy is kept.")
        paid_ten = self.rollout.reward_ten * self.rollout.alive_ten
        if (paid_ten != self.rollout.reward_ten).any():
            self._warn_once(
                f"The env pays agents of the group {self.name} in steps in which they do not act. That counts in "
                "their return, but they cannot learn from it. Keep such an agent in the env until it has been paid."
            )
        self._reward_sums += np.square(paid_ten.sum(axis=-1)).sum(), np.square(paid_ten).sum(), (paid_ten != 0).sum()
        of_the_group, of_each, count = self._reward_sums
        if of_the_group < _CANCELLED_SHARE * of_each and count >= _ENOUGH_REWARDS:
            self._warn_once(
                f"The rewards within the group {self.name} cancel out, so its agents are rivals, and their mean return "
                "means nothing. To train and score each side apart, set agent.groups={NAME:[AGENTS],NAME:[AGENTS]}."
            )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def state(self) -> State:
        return {"adam": self.optimizer.adam.state(), "rollout": self.rollout.state(), "memory": self._memory_enm}

    def restore(self, state: State) -> None:
        self.optimizer.adam.restore(state["adam"])
        self.rollout.restore(state["rollout"])
        self._memory_enm[:] = state["memory"]
