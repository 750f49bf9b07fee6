"""Proximal policy optimisation (Schulman et al. 2017)."""

import numpy as np

from rlrun.core.types import Metrics, Rng
from rlrun.teams.actor_critic import ActorCritic
from rlrun.teams.advantages import Experience
from rlrun.teams.config import OnPolicyAgent
from rlrun.teams.descent import Adam, minibatches
from rlrun.teams.framework import Sharded, Tensor, tf
from rlrun.teams.model import Model
from rlrun.teams.objectives import clipped_gain, policy_terms, squared_error
from rlrun.teams.recipe import Recipe


class Ppo:
    def __init__(self, config: OnPolicyAgent, recipe: Recipe, model: Model[ActorCritic]) -> None:
        self._config, self._recipe, self._model = config, recipe, model
        self.adam = Adam(len(model.weights), config.max_grad_norm)
        self._lrs = model.networks.step_sizes(recipe)
        self._gradient = Sharded(self._gradient_of_loss, config.shards, summed=True)

    def loss(self, weights: Tensor, scaling: Tensor, bonus: Tensor, batch: Experience) -> tuple[Tensor, Tensor, Tensor]:
        """−min(rA, clip(r)A) − c·entropy + c·(V − target)²; the entropy; the KL. Each is summed over the batch."""
        config, networks = self._config, self._model.networks
        parameter_btndk, value_btn, _ = networks(weights, networks.scaled(scaling, batch.seen))
        ratio_btn, entropy, kl = policy_terms(networks.actions, parameter_btndk, batch, config.control == "central")
        gain = clipped_gain(ratio_btn, batch.advantage_btn, config.clip)
        error = squared_error(value_btn, batch.target_btn, batch.alive_btn)
        return config.value_weight * error - gain - bonus * entropy, entropy, kl

    def _gradient_of_loss(
        self, weights: Tensor, scaling: Tensor, bonus: Tensor, *rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        loss, *figures = self.loss(weights, scaling, bonus, Experience(*rows))
        return tf.gradients(loss, weights)[0], tf.stack(figures)

    def update(self, experience: Experience, lr_share: float, rng: Rng) -> Metrics:
        model, figures, lrs = self._model, np.zeros(2), lr_share * self._lrs
        bonus = self._recipe.bonus(lr_share)
        for batch in minibatches(experience, self._recipe.epochs, self._config.minibatches, rng):
            gradient, sums = self._gradient((model.weights, model.scaling_2i, bonus), batch)
            living = float(batch.alive_btn.sum())
            model.weights = self.adam.step(model.weights, gradient / living, lrs)
            figures = sums / [living, batch.steps]
        return {"entropy": float(figures[0]), "kl": float(figures[1])}
