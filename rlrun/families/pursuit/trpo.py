"""Trust region policy optimisation (Schulman et al. 2015)."""

import math
from collections.abc import Callable

import numpy as np

from rlrun.core.types import Array, Metrics, Rng
from rlrun.families.pursuit.advantages import Experience
from rlrun.families.pursuit.config import TeamAgent
from rlrun.families.pursuit.descent import Adam, minibatches, require_finite
from rlrun.families.pursuit.distribution import FactoredCategorical
from rlrun.families.pursuit.framework import Sharded, Tensor, tf
from rlrun.families.pursuit.model import Model
from rlrun.families.pursuit.objectives import ratios, squared_error

_TINY = 1e-20


def _dot(left: Array, right: Array) -> float:
    return float((left * right).sum(dtype=np.float64))


def conjugate_gradient(product: Callable[[Array], Array], target: Array, iterations: int) -> Array:
    """Roughly solves Hx = target, given v ↦ Hv. It stops where there is no residual or no curvature."""
    solution, residual, direction = np.zeros_like(target), target, target
    for _ in range(iterations):
        size = _dot(residual, residual)
        if size < _TINY:
            break
        curved = product(direction)
        curvature = _dot(direction, curved)
        if not curvature > _TINY:
            break
        solution, residual = solution + size / curvature * direction, residual - size / curvature * curved
        direction = residual + _dot(residual, residual) / size * direction
    return solution


class Trpo:
    def __init__(self, config: TeamAgent, model: Model) -> None:
        assert model.networks.baseline
        self._config, self._model, self._baseline = config, model, model.networks.baseline
        self.adam = Adam(self._baseline.size, config.max_grad_norm)
        self._measure, self._gradient, self._curvature, self._baseline_gradient = (
            Sharded(function, config.shards, summed=True)
            for function in (self._terms, self._gradient_of_gain, self._curvature_along, self._gradient_of_error)
        )

    def _terms(self, weights: Tensor, scaling: Tensor, *rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The surrogate gain, the exact KL from the old policy, and the entropy, each summed."""
        networks, batch = self._model.networks, Experience(*rows)
        old = FactoredCategorical(batch.old_logit_bna, batch.alive_bn)
        new = FactoredCategorical(
            networks.logits(weights, networks.inputs(scaling, batch.observation_bno)), batch.alive_bn
        )
        ratio_bn = ratios(new, old, batch.action_bn, joint=self._config.control == "central")
        entropy = tf.reduce_sum(new.entropies())
        gain = tf.reduce_sum(ratio_bn * batch.advantage_bn) + self._config.entropy * entropy
        return gain, tf.reduce_sum(old.kl(new)), entropy

    def _gradient_of_gain(self, weights: Tensor, *rest: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gain, _, entropy = self._terms(weights, *rest)
        return tf.gradients(gain, weights)[0], gain, entropy

    def _curvature_along(self, direction: Tensor, weights: Tensor, *rest: Tensor) -> list[Tensor]:
        """The KL's Hessian times `direction`."""
        (slope,) = tf.gradients(self._terms(weights, *rest)[1], weights)
        return list(tf.gradients(tf.reduce_sum(slope * direction), weights))

    def _gradient_of_error(self, weights: Tensor, scaling: Tensor, *rows: Tensor) -> list[Tensor]:
        batch = Experience(*rows)
        value_bn = tf.squeeze(self._baseline(weights, self._model.networks.inputs(scaling, batch.observation_bno)), -1)
        return list(tf.gradients(squared_error(value_bn, batch.target_bn, batch.alive_bn), weights))

    def update(self, experience: Experience, lr: float, rng: Rng) -> Metrics:
        model = self._model
        policy, baseline = np.split(model.weights, [model.networks.policy.size])
        policy, figures = self._improve(policy, experience, rng)
        for batch in minibatches(experience, self._config, rng):
            (gradient,) = self._baseline_gradient((baseline, model.scaling_2o), batch)
            baseline = self.adam.step(baseline, gradient / max(1.0, float(batch.alive_bn.sum())), lr)
        model.weights = np.concatenate([policy, baseline])
        return figures

    def _improve(self, weights: Array, experience: Experience, rng: Rng) -> tuple[Array, Metrics]:
        """The longest step along the natural gradient that gains within the KL limit; if none does, no step."""
        config, scaling, count = self._config, self._model.scaling_2o, len(experience.action_bn)
        gradient, gain, entropy = self._gradient((weights, scaling), experience)
        require_finite(gradient, "policy gradient")
        figures = {"entropy": float(entropy / experience.alive_bn.sum()), "kl": 0.0, "step_share": 0.0}
        sample = experience.take(rng.permutation(count)[: math.ceil(config.curvature_share * count)])

        def curved(direction: Array) -> Array:
            (product,) = self._curvature((direction, weights, scaling), sample)
            return np.asarray(product / len(sample.action_bn) + config.cg_damping * direction)

        direction = conjugate_gradient(curved, gradient / count, config.cg_iterations)
        curvature = _dot(direction, curved(direction))
        if curvature > _TINY:
            full_step = math.sqrt(2 * config.max_kl / curvature) * direction
            for share in (0.7**attempt for attempt in range(config.backtracks)):
                candidate = weights + share * full_step
                new_gain, kl, _ = self._measure((candidate, scaling), experience)
                if new_gain > gain and kl / count <= config.max_kl:
                    return candidate, figures | {"kl": float(kl / count), "step_share": share}
        return weights, figures
