"""Proximal policy optimisation (Schulman et al. 2017)."""

import numpy as np

from rlrun.core.types import Metrics, Rng
from rlrun.families.pursuit.advantages import Experience
from rlrun.families.pursuit.config import TeamAgent
from rlrun.families.pursuit.descent import Adam, minibatches
from rlrun.families.pursuit.distribution import FactoredCategorical
from rlrun.families.pursuit.framework import Sharded, Tensor, tf
from rlrun.families.pursuit.model import Model
from rlrun.families.pursuit.objectives import clipped_gain, ratios, squared_error


class Ppo:
    def __init__(self, config: TeamAgent, model: Model) -> None:
        self._config, self._model = config, model
        self.adam = Adam(len(model.weights), config.max_grad_norm)
        self._gradient = Sharded(self._gradient_of_loss, config.shards, summed=True)

    def _gradient_of_loss(self, weights: Tensor, scaling: Tensor, *rows: Tensor) -> tuple[Tensor, Tensor]:
        """−min(rA, clip(r)A) − c·entropy + c·(V − target)², summed; and the entropy and KL."""
        config, networks, batch = self._config, self._model.networks, Experience(*rows)
        old = FactoredCategorical(batch.old_logit_bna, batch.alive_bn)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            logit_bna, value_bn = networks(weights, networks.inputs(scaling, batch.observation_bno))
            new = FactoredCategorical(logit_bna, batch.alive_bn)
            ratio_bn = ratios(new, old, batch.action_bn, joint=config.control == "central")
            gain = clipped_gain(ratio_bn, batch.advantage_bn, config.clip)
            entropy = tf.reduce_sum(new.entropies())
            error = squared_error(value_bn, batch.target_bn, batch.alive_bn)
            loss = config.value_weight * error - gain - config.entropy * entropy
        return tape.gradient(loss, weights), tf.stack([entropy, tf.reduce_sum(old.kl(new))])

    def update(self, experience: Experience, lr: float, rng: Rng) -> Metrics:
        model, figures = self._model, np.zeros(2)
        for batch in minibatches(experience, self._config, rng):
            gradient, sums = self._gradient((model.weights, model.scaling_2o), batch)
            living = max(1.0, float(batch.alive_bn.sum()))
            model.weights = self.adam.step(model.weights, gradient / living, lr)
            figures = sums / [living, len(batch.alive_bn)]
        return {"entropy": float(figures[0]), "kl": float(figures[1])}
