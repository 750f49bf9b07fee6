"""One update of any algorithm: its objectives' gradients, the optimiser's step, and its target networks."""

import functools
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from rlrun.agents.algorithm import Algorithm, Objective
from rlrun.agents.batch import Batch, Context
from rlrun.agents.config import ReplayingConfig
from rlrun.agents.terms import Steps, build_terms
from rlrun.core.errors import InputError, RunError
from rlrun.core.seeding import stream
from rlrun.core.types import Metrics, State
from rlrun.experience.returns import SeenReturns
from rlrun.experience.rows import Sequences
from rlrun.networks.averaging import Average
from rlrun.networks.encoder import Memory
from rlrun.networks.muon import Muon, matrices_of
from rlrun.networks.optimizer import Adam, clip_gradients
from rlrun.networks.randomness import seeded

_LEAST_LR_SHARE = 0.1
_DECAYING = ("heads", "features", "encoders")


def trainable(parameters: Iterable[Tensor]) -> list[Tensor]:
    return [parameter for parameter in parameters if parameter.requires_grad]


def _numbers_of(module: nn.Module) -> list[Tensor]:
    """The parameters that could have a gradient, frozen or not."""
    return [one for one in module.parameters() if one.is_floating_point() or one.is_complex()]


def _descend(losses: dict[str, Tensor], parameters: list[Tensor]) -> None:
    total = functools.reduce(torch.add, losses.values())
    # A term may be a plain zero where it has nothing to say.
    if total.requires_grad:
        # Another objective may share part of the graph.
        total.backward(inputs=trainable(parameters), retain_graph=True)


class Learner:
    def __init__(self, algorithm: Algorithm, returns: SeenReturns, seed: int, device: torch.device) -> None:
        config = algorithm.config
        self.algorithm = algorithm.to(device)
        self.terms = build_terms(config.active_terms)
        self._config = config
        self._seed = seed
        may_split = device.type == "cpu" and config.has_built_in_features
        n_step = config.span if isinstance(config, ReplayingConfig) and config.memory else 1
        self.returns = returns
        rng = stream(seed, "updates")
        self._context = Context(algorithm.encoder, device, returns.gamma, returns, rng, may_split, n_step)
        if config.features_lr and not algorithm.encoder.features_learn:
            raise InputError(f"agent.features_lr has no effect: agent.features={config.features} has nothing to learn.")
        self._trained = {one for objective in algorithm.objectives for one in objective.parameters}
        self._optimizers = self._build_optimizers()
        self.average = Average([one for one in _numbers_of(algorithm) if one in self._trained], config.average)
        self._followed = [
            list(zip(_numbers_of(target.network), _numbers_of(target.source), strict=True))
            for target in algorithm.target_networks
        ]
        actors = set(algorithm.actor.parameters())
        self._acting = next(one for one in algorithm.objectives if not actors.isdisjoint(one.parameters))
        # cuDNN's recurrent layers refuse a backward pass in eval mode. Built-in modules act alike in both modes.
        self._set_mode(is_training=not config.may_draw_noise)

    def _build_optimizers(self) -> dict[str, Adam | Muon]:
        """One for each step size."""
        algorithm, config = self.algorithm, self._config
        rates = {"heads": config.lr, "features": config.features_lr or config.lr * config.features_lr_share}
        groups: dict[Tensor, str] = dict.fromkeys(algorithm.encoder.features.parameters(), "features")
        if config.memory:
            rates["encoders"] = config.memory.encoder_lr
            for memory in (module for module in algorithm.modules() if isinstance(module, Memory)):
                groups |= dict.fromkeys(memory.parameters(), "encoders")
        for objective in algorithm.objectives:
            if objective.lr is not None:
                name = objective.losses[0].__name__
                rates[name] = objective.lr
                groups |= dict.fromkeys(objective.parameters, name)
        trained = [one for one in _numbers_of(algorithm) if one in self._trained]
        matrices = set(matrices_of(algorithm)) if config.optimizer == "muon" else set()
        optimizers: dict[str, Adam | Muon] = {}
        for name, rate in rates.items():
            members = [one for one in trained if groups.get(one, "heads") == name]
            optimizers[name] = Adam([one for one in members if one not in matrices], rate)
            if matrices:
                optimizers[f"{name} matrices"] = Muon([one for one in members if one in matrices], rate, algorithm)
        return optimizers

    def _set_mode(self, is_training: bool) -> None:
        self.algorithm.train(is_training)
        for target in self.algorithm.target_networks:
            target.network.eval()

    @contextmanager
    def as_users_code(self, purpose: str, is_training: bool) -> Iterator[None]:
        """For dropout, noise and batch norm. The built-in modules have none, and are spared the cost."""
        if not self._config.may_draw_noise:
            yield
            return
        moment = self._seed, purpose, self.algorithm.update_count
        self._set_mode(is_training)
        with seeded(self._context.device, *moment):
            yield
        self._set_mode(is_training=False)

    @property
    def reward_unit(self) -> float:
        return self.algorithm.encoder.scaling.reward_unit

    @property
    def gamma(self) -> float:
        """The next update's discount."""
        algorithm, returns = self.algorithm, self.returns
        if algorithm.began_trained or not isinstance(self._config, ReplayingConfig):
            return returns.gamma
        most = self._config.most_gamma_after(algorithm.update_count, returns.shortest_episode, algorithm.discrete)
        return min(most, returns.gamma)

    def batch_of(self, sequences: Sequences, learns: bool = True) -> Batch:
        self._context.gamma = self.gamma
        return Batch(sequences, self._context, learns)

    def prepare(self, rollout: Sequences) -> dict[str, Tensor]:
        with torch.no_grad(), self.as_users_code("prepare", is_training=False):
            return self.algorithm.prepare(self.batch_of(rollout, learns=False))

    def update(self, batch: Batch) -> None:
        algorithm = self.algorithm
        due = [objective for objective in algorithm.objectives if algorithm.update_count % objective.every == 0]
        with self.as_users_code("update", is_training=True):
            losses: dict[str, Tensor] = {}
            for objective in due:
                losses |= self._add_gradients(objective, batch)
            self._clip(due, losses)
            algorithm.log(**{name: loss.detach() for name, loss in losses.items()})
            with torch.no_grad():
                self._step()
                algorithm.constrain(batch)
                algorithm.after_update(batch)
                self._move_targets()
        algorithm.update_count += 1
        self.average.add(algorithm.update_count)

    def _add_gradients(self, objective: Objective, batch: Batch) -> dict[str, Tensor]:
        losses = {loss.__name__: loss(batch) for loss in objective.losses}
        _descend(losses, objective.parameters)
        if objective is self._acting and self.terms:
            steps = Steps(self.algorithm, batch)
            terms = {name: term(steps) for name, term in self.terms.items()}
            # A term may be about the cell, whoever else trains that.
            _descend(terms, [*objective.parameters, *self.algorithm.encoder.parameters()])
            losses |= terms
        return losses

    def _clip(self, due: list[Objective], losses: dict[str, Tensor]) -> None:
        """A finite loss can still have a gradient that would fill the weights, and the next checkpoint, with NaN."""
        # A term that averages over no steps is NaN, but has no gradient and does no harm.
        own = {name: loss.item() for name, loss in losses.items() if name not in self.terms}
        norms = 0.0
        for objective in due:
            limit = self._config.max_grad_norm if objective.lr is None else None
            norms += clip_gradients(objective.parameters, limit)
        if not math.isfinite(norms + sum(own.values())):
            name = next((name for name, loss in own.items() if not math.isfinite(loss)), "loss's gradient")
            suspects = "".join(f", or check agent.terms.{key}" for key in self.terms)
            raise RunError(f"The {name.replace('_', ' ')} is not finite. Try a lower agent.lr{suspects}.")

    def _step(self) -> None:
        share = self.algorithm.lr_share
        if decay := self._config.lr_decay_updates:
            share *= max(_LEAST_LR_SHARE, decay / (decay + self.algorithm.update_count))
        for name, optimizer in self._optimizers.items():
            optimizer.step(share if name.partition(" ")[0] in _DECAYING else 1.0)

    def _move_targets(self) -> None:
        for target, pairs in zip(self.algorithm.target_networks, self._followed, strict=True):
            if self.algorithm.update_count % target.every:
                continue
            for own, source in pairs:
                own.lerp_(source, target.tau)
            if self._config.user_code:
                for own, source in zip(target.network.buffers(), target.source.buffers(), strict=True):
                    own.copy_(source)

    def diagnostics(self) -> Metrics:
        return {
            name: torch.as_tensor(value).detach().float().mean().item() for name, value in self.algorithm.logged.items()
        }

    def state(self) -> State:
        return {
            "optimizers": {name: optimizer.state() for name, optimizer in self._optimizers.items()},
            "average": self.average.state(),
            "rng": self._context.rng.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        for name, optimizer in self._optimizers.items():
            optimizer.restore(state["optimizers"][name])
        self.average.restore(state["average"])
        self._context.rng.bit_generator.state = state["rng"]
