"""A group that learns action values: it explores by them, and learns from replay as it goes."""

import numpy as np

from rlrun.core.types import Array, Metrics, Rng, State
from rlrun.teams.descent import Adam
from rlrun.teams.envs.base import TeamEnv
from rlrun.teams.framework import Sharded, Tensor, tf
from rlrun.teams.learning import Learner, Part
from rlrun.teams.mixing.config import EpisodeReplay, MixingAgent
from rlrun.teams.mixing.exploration import softmax
from rlrun.teams.mixing.losses import squared_error
from rlrun.teams.mixing.networks import ValueNetworks, value_unit
from rlrun.teams.mixing.replay import Batch, Replay, row_type
from rlrun.teams.network import Sequences


class ValueLearner(Learner):
    is_due = True

    def __init__(self, config: MixingAgent, buffer: EpisodeReplay, part: Part, env: TeamEnv) -> None:
        super().__init__(part)
        self._config = config
        self._buffer = buffer
        self._networks: ValueNetworks = part.model.networks
        self._memory_enm = np.zeros((buffer.envs, *self._networks.memory_shape), np.float32)
        row = row_type(self.model.one_step(env, self._memory_enm), self._networks.actions.shape[0])
        self.replay = Replay(buffer.capacity, buffer.envs, row)
        self._adam = Adam(len(self.model.weights), config.max_grad_norm)
        self._targets: Array | None = None
        self._has_moved_e = np.zeros(buffer.envs, bool)
        self._discounted_e = np.zeros(buffer.envs)
        """Each episode's rewards so far, with the earlier ones discounted."""
        self._prefer = Sharded(self._preferences, 1, summed=False)
        self._gradient = Sharded(self._gradient_of_loss, config.shards, summed=True)

    @property
    def has_stepped(self) -> bool:
        return self._adam.has_stepped

    def _preferences(self, weights: Tensor, scaling: Tensor, epsilon: Tensor, *rows: Tensor) -> tuple[Tensor, Tensor]:
        """Values for the softmax, or else the ε-greedy logits; and the memory."""
        seen = self._networks.scaled(scaling, Sequences(*rows))
        if self._config.exploration == "softmax":
            return self._networks.values_to_the_team(weights, seen)
        logit_btndk, _, memory_bnm = self._networks.decide(weights, seen, epsilon)
        return logit_btndk, memory_bnm

    def _gradient_of_loss(self, weights: Tensor, targets: Tensor, scaling: Tensor, *rows: Tensor) -> list[Tensor]:
        error, q = squared_error(self._config, self._networks, weights, targets, scaling, Batch(*rows))
        return [tf.gradients(error, weights)[0], error, q]

    def begin(self, copies: Array) -> None:
        self.replay.close(copies)
        self._memory_enm[copies] = 0
        self._discounted_e[copies] = 0
        self._has_moved_e[copies] = False

    def _rows(self, seen: Sequences, counts_en: Array) -> Array:
        row_e = self.replay.blank_rows()
        row_e["observation"] = seen.observation_btno[:, 0]
        row_e["legal"] = seen.legal_btnl[:, 0]
        row_e["joint"] = seen.joint_btj[:, 0]
        row_e["memory"] = seen.memory_bnm
        row_e["counts"] = counts_en
        row_e["exists"] = True
        row_e["has_future"] = True
        return row_e

    def act(self, env: TeamEnv, step: int, rng: Rng) -> Array:
        model = self.model
        seen = model.one_step(env, self._memory_enm)
        deciding_en = self._deciding(env)
        if self._config.normalizes and deciding_en.any():
            observation_1eno, joint_1ej = seen.observation_btno.swapaxes(0, 1), seen.joint_btj.swapaxes(0, 1)
            model.note_inputs(observation_1eno, deciding_en[None], joint_1ej, env.sighted_en[None])
        self._step = step
        self._row_e = self._rows(seen, deciding_en)
        epsilon = self._config.epsilon_at(step)
        given = model.weights, model.scaling_2i, np.array(epsilon, np.float32)
        preference_e1ndk, self._memory_enm = self._prefer(given, seen)
        logit_endk = preference_e1ndk[:, 0]
        if self._config.exploration == "softmax":
            logit_endk = softmax(logit_endk, epsilon, deciding_en)
        action_end = self._networks.actions.choose(logit_endk, rng)
        self._row_e["action"] = action_end
        self._row_e["continues"] = env.alive_en[:, self._places]
        return action_end

    def observe(self, env: TeamEnv) -> None:
        row_e = self._row_e
        row_e["is_step"] = True
        row_e["takes_up"] = self._has_moved_e
        self._has_moved_e[:] = True
        # Over the whole group, and not the living: a death must not raise the others' share.
        row_e["reward"] = env.reward_en[:, self._places].mean(axis=1)
        row_e["continues"] &= env.alive_en[:, self._places]
        self._discounted_e = self._config.gamma * self._discounted_e + row_e["reward"]
        self.model.largest_return = max(self.model.largest_return, float(np.abs(self._discounted_e).max()))
        is_cut_en = np.asarray(env.truncated_en & self._own_en)[:, self._places]
        is_over_e = np.asarray(~env.alive_en.any(axis=1))
        after_e = self._rows(self.model.one_step(env, self._memory_enm), self._deciding(env) | is_cut_en)
        after_e["has_future"] = ~is_over_e | is_cut_en.any(axis=1)
        self.replay.add(row_e, after_e, is_over_e)
        self._memory_enm = self.model.kept(self._memory_enm, row_e["continues"])

    def learn(self, env: TeamEnv, lr_share: float, rng: Rng) -> Metrics:
        config, figures = self._config, {}
        if self._step >= config.warmup_steps and self.replay.ring.count:
            for _ in range(self._step // config.update_every, (self._step + self._buffer.envs) // config.update_every):
                figures = self._update(config.lr * lr_share, rng)
        return figures

    def _update(self, lr: float, rng: Rng) -> Metrics:
        config, model = self._config, self.model
        self._warn_of_fresh_start()
        unit = value_unit(model.largest_return)
        batch = self.replay.sample(self._buffer.batch_size, self._buffer.window_for(config), unit, rng)
        steps = max(1.0, float(batch.is_step_bt.sum()))
        targets = model.weights if self._targets is None else self._targets
        gradient, error, q = self._gradient((model.weights, targets, model.scaling_2i), batch)
        model.weights = self._adam.step(model.weights * (1 - lr * config.weight_decay), gradient / steps, lr)
        self._targets = targets + config.tau * (model.weights - targets)
        figures = {"lr": lr, "epsilon": config.epsilon_at(self._step)}
        return figures | {"loss": float(error) / steps, "q": float(q) / steps * unit}

    def state(self) -> State:
        return {
            "adam": self._adam.state(),
            "targets": self._targets,
            "memory": self._memory_enm,
            "has_moved": self._has_moved_e,
            "discounted": self._discounted_e,
            "replay": self.replay.state(),
        }

    def restore(self, state: State) -> None:
        self._adam.restore(state["adam"])
        self._targets = state["targets"]
        self._memory_enm[:] = state["memory"]
        self._has_moved_e[:] = state["has_moved"]
        self._discounted_e[:] = state["discounted"]
        self.replay.restore(state["replay"])
