"""Trust region policy optimisation (Schulman et al. 2015)."""

import math
from collections.abc import Callable

import numpy as np

from rlrun.core.types import Array, Metrics, Rng
from rlrun.teams.actor_critic import ActorCritic
from rlrun.teams.advantages import Experience
from rlrun.teams.config import OnPolicyAgent
from rlrun.teams.descent import Adam, minibatches, require_finite
from rlrun.teams.framework import Sharded, Tensor, tf
from rlrun.teams.model import Model
from rlrun.teams.objectives import policy_terms, squared_error
from rlrun.teams.recipe import Recipe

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
    def __init__(self, config: OnPolicyAgent, recipe: Recipe, model: Model[ActorCritic]) -> None:
        assert model.networks.baseline
        self._config, self._recipe, self._model = config, recipe, model
        self.adam = Adam(model.networks.baseline.size, config.max_grad_norm)
        self._lrs = model.networks.step_sizes(recipe)[model.networks.policy_size :]
        self._measure, self._gradient, self._curvature, self._baseline_gradient = (
            Sharded(function, config.shards, summed=True)
            for function in (self._terms, self._gradient_of_gain, self._curvature_along, self._gradient_of_error)
        )

    def _terms(self, weights: Tensor, scaling: Tensor, bonus: Tensor, *rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The surrogate gain, the exact KL from the old policy, and the entropy, each summed."""
        networks, batch = self._model.networks, Experience(*rows)
        parameter_btndk, *_ = networks.decide(weights, networks.scaled(scaling, batch.seen))
        is_joint = self._config.control == "central"
        ratio_btn, entropy, kl = policy_terms(networks.actions, parameter_btndk, batch, is_joint)
        gain = tf.reduce_sum(ratio_btn * batch.advantage_btn) + bonus * entropy
        return gain, kl, entropy

    def _gradient_of_gain(self, weights: Tensor, *rest: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gain, _, entropy = self._terms(weights, *rest)
        return tf.gradients(gain, weights)[0], gain, entropy

    def _curvature_along(self, direction: Tensor, weights: Tensor, *rest: Tensor) -> list[Tensor]:
        """The KL's Hessian times `direction`."""
        (slope,) = tf.gradients(self._terms(weights, *rest)[1], weights)
        return list(tf.gradients(tf.reduce_sum(slope * direction), weights))

    def _gradient_of_error(self, weights: Tensor, scaling: Tensor, *rows: Tensor) -> list[Tensor]:
        networks, batch = self._model.networks, Experience(*rows)
        value_btn, _ = networks.judge(weights, networks.scaled(scaling, batch.seen))
        return list(tf.gradients(squared_error(value_btn, batch.target_btn, batch.alive_btn), weights))

    def update(self, experience: Experience, lr_share: float, rng: Rng) -> Metrics:
        model, lr = self._model, lr_share * self._lrs
        policy, baseline = np.split(model.weights, [model.networks.policy_size])
        policy, figures = self._improve(policy, experience, self._recipe.bonus(lr_share), rng)
        for batch in minibatches(experience, self._recipe.epochs, self._config.minibatches, rng):
            (gradient,) = self._baseline_gradient((baseline, model.scaling_2i), batch)
            baseline = self.adam.step(baseline, gradient / float(batch.alive_btn.sum()), lr)
        model.weights = np.concatenate([policy, baseline])
        return figures

    def _improve(self, weights: Array, experience: Experience, bonus: Array, rng: Rng) -> tuple[Array, Metrics]:
        """The longest step along the natural gradient that gains within the KL limit; if none does, no step."""
        config, scaling, count = self._config, self._model.scaling_2i, experience.steps
        gradient, gain, entropy = self._gradient((weights, scaling, bonus), experience)
        require_finite(gradient, "policy gradient")
        figures = {"entropy": float(entropy / experience.alive_btn.sum()), "kl": 0.0, "step_share": 0.0}
        sequences = len(experience.alive_btn)
        sample = experience.take(rng.permutation(sequences)[: math.ceil(config.curvature_share * sequences)])

        def curved(direction: Array) -> Array:
            (product,) = self._curvature((direction, weights, scaling, bonus), sample)
            return np.asarray(product / sample.steps + config.cg_damping * direction)

        direction = conjugate_gradient(curved, gradient / count, config.cg_iterations)
        curvature = _dot(direction, curved(direction))
        if curvature > _TINY:
            full_step = math.sqrt(2 * config.max_kl / curvature) * direction
            for share in (0.7**attempt for attempt in range(config.backtracks)):
                candidate = weights + share * full_step
                new_gain, kl, _ = self._measure((candidate, scaling, bonus), experience)
                if new_gain > gain and kl / count <= config.max_kl:
                    return candidate, figures | {"kl": float(kl / count), "step_share": share}
        return weights, figures
