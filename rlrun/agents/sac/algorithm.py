"""One gradient step of soft actor-critic. docs/sac-update.md walks through it."""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.agents import losses
from rlrun.agents.batch import Steps
from rlrun.agents.sac.config import RecurrentSac, RnnSac, Sac
from rlrun.core.errors import InputError, RunError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.spaces import ActionCodec, Observation, ObservationCodec
from rlrun.experience.replay import Batch
from rlrun.experience.returns import SeenReturns
from rlrun.networks.critics import Critics
from rlrun.networks.encoder import Actor, RecurrentEncoder, mask_logits
from rlrun.networks.heads import Heads
from rlrun.networks.optimizer import Adam, clip_gradients
from rlrun.networks.randomness import seeded_for_building, seeded_torch
from rlrun.networks.weights import load_weights, save_weights

_LEAST_LR_SHARE = 0.1
_LEAST_TEMPERATURE, _VALUE_ERROR_SHARE = 0.005, 0.003
_LARGEST_RETURN = 1e19
"""Its square is about the most that float32 holds."""
_ROOM = 1.25
"""The atoms reach this far past the largest return, which a better policy will exceed."""
_NUMBERS_AT_ONCE = 2**22
"""A much larger array of pixels is mapped afresh from the system at every update, which costs a quarter more."""


def _pick(values_btf: Tensor, rows: Tensor) -> Tensor:
    return values_btf.flatten(0, 1).index_select(0, rows)


def _parameters(*modules: nn.Module) -> list[Tensor]:
    """Those that could have a gradient, frozen or not."""
    return [p for module in modules for p in module.parameters() if p.is_floating_point() or p.is_complex()]


def _build(
    config: Sac, observations: ObservationCodec, actions: ActionCodec, seed: int
) -> tuple[Actor, Critics, Heads | None]:
    """The last is the head of the prediction loss."""
    with seeded_for_building(seed):
        actor = Actor(config, observations, actions).eval()
        critics, predictor = Critics(config, actor).eval(), None
        if isinstance(config, RecurrentSac) and config.prediction_weight:
            predictor = Heads(1, [config.hidden + actions.size, actor.encoder.feature_size + 1], layer_norm=False)
    if config.unit_weights:
        actor.head.project()
        critics.head.project()
    return actor, critics, predictor


class SoftActorCritic:
    """The networks, the temperature and their optimisers."""

    def __init__(
        self,
        config: Sac,
        observations: ObservationCodec,
        actions: ActionCodec,
        returns: SeenReturns,
        seed: int,
        device: torch.device,
    ) -> None:
        self._config, self._returns, self._seed, self._device = config, returns, seed, device
        self._is_on_cpu = device.type == "cpu"
        self.actor, self.critics, self._predictor = actor, critics, predictor = _build(
            config, observations, actions, seed
        )
        # Built again, since not every module can be copied.
        self.targets = _build(config, observations, actions, seed)[1].requires_grad_(False)
        self.targets.load_state_dict(critics.state_dict())
        auxiliary = {} if predictor is None else {"predictor": predictor}
        self._networks = {"actor": actor, "critics": critics, "targets": self.targets, **auxiliary}
        for network in self._networks.values():
            network.to(device)
        # cuDNN's recurrent layers refuse a backward pass in eval mode. Built-in modules act alike in both modes.
        actor.train(not config.user_code)
        critics.train(not config.user_code)
        self._features_learn = any(parameter.requires_grad for parameter in actor.features.parameters())
        if config.features_lr and not self._features_learn:
            raise InputError(f"agent.features_lr has no effect: agent.features={config.features} has nothing to learn.")
        self._tracked = _parameters(self.targets), _parameters(critics)
        shared, actors_own = ([actor.encoder], []) if config.shares_encoder else ([], [actor.encoder])
        self._critics_side = _parameters(critics, actor.features, *shared, *auxiliary.values())
        self._actors_side = _parameters(*actors_own, actor.head)
        self.log_alpha = torch.tensor(config.temperature, device=device).log().requires_grad_(config.learn_temperature)
        if actions.discrete:
            self.target_entropy = config.entropy_fraction * math.log(actions.size)
        else:
            self.target_entropy = config.entropy_per_dimension * actions.size
        encoder_lr = config.encoder_lr if isinstance(config, RecurrentSac) else config.lr
        self._optimizers = {
            "heads": Adam(_parameters(actor.head, critics.head, *auxiliary.values()), config.lr),
            "encoders": Adam(_parameters(actor.encoder, critics.encoder), encoder_lr),
            "features": Adam(_parameters(actor.features), config.features_lr or config.lr / 3),
            "temperature": Adam([self.log_alpha], config.temperature_lr),
        }
        self._rng = stream(seed, "updates")
        self._updates = 0
        self._latest: dict[str, Tensor] = {}

    def update(self, batch: Batch) -> None:
        with_actor = self._updates % self._config.actor_every == 0
        with self._training_mode():
            terms = self.losses(batch, with_actor)
            # Each loss reaches only its own parameters, so one backward pass serves all.
            total = functools.reduce(torch.add, terms.values())
            total.backward()
        sides = [self._critics_side, self._actors_side] if with_actor else [self._critics_side]
        norms = [clip_gradients(side, self._config.max_grad_norm) for side in sides]
        # A finite loss can still have a gradient that would fill the weights, and the next checkpoint, with NaN.
        if not math.isfinite(sum(norms, total.item())):
            name = next((name for name, term in terms.items() if not term.isfinite()), "loss's gradient")
            raise RunError(f"The {name.replace('_', ' ')} is not finite. Try a lower agent.lr.")
        decay = self._config.lr_decay_updates
        lr_share = max(_LEAST_LR_SHARE, decay / (decay + self._updates)) if decay else 1.0
        self._updates += 1
        with torch.no_grad():
            for name, optimizer in self._optimizers.items():
                optimizer.step(1.0 if name == "temperature" else lr_share)
            if self.actor.discrete and self._config.learn_temperature and with_actor:
                self._floor_temperature()
            if self._config.unit_weights and with_actor:
                self.actor.head.project()
                self.critics.head.project()
            for target, source in zip(*self._tracked, strict=True):
                target.lerp_(source, self._config.tau_for(self.actor.discrete))

    def _floor_temperature(self) -> None:
        floor = self._config.min_temperature
        if floor is None:
            # Not by |Q|: where every step costs, more randomness would lower the values and so raise the floor again.
            floor = max(_LEAST_TEMPERATURE, _VALUE_ERROR_SHARE * self._latest["q"].mean().item())
        if floor:
            self.log_alpha.clamp_(min=math.log(floor))

    @contextmanager
    def _training_mode(self) -> Iterator[None]:
        """For dropout, noise and batch norm. The built-in modules have none, and are spared the cost."""
        if not self._config.user_code:
            yield
            return
        self.actor.train()
        self.critics.train()
        with seeded_torch(self._device, self._seed, "update", self._updates):
            yield
        self.actor.eval()
        self.critics.eval()
        for target, source in zip(self.targets.encoder.buffers(), self.critics.encoder.buffers(), strict=True):
            target.copy_(source.detach())

    def losses(self, batch: Batch, with_actor: bool = True) -> dict[str, Tensor]:
        config, actor, critics, tensor = self._config, self.actor, self.critics, self._tensor
        reward_scale, alpha = actor.scaling.reward_scale.item(), math.exp(self.log_alpha.item())
        steps = Steps.of(batch, config.gamma, reward_scale, with_actor, tensor)
        limit = self._limit(self._returns.largest * reward_scale, alpha)

        input_bti, state_bm = self._features(batch), tensor(batch.state_btm[:, 0].copy())
        if actor.is_recurrent:
            input_bti = actor.join(input_bti, tensor(batch.previous_action_bta), tensor(batch.previous_reward_bt))
        if config.shares_encoder:
            input_bti = actor.encoder.unroll(input_bti, state_bm)
        seen_bti = input_bti.detach()
        with torch.set_grad_enabled(with_actor):
            actor_btf = seen_bti if config.shares_encoder else actor.encoder.unroll(seen_bti, state_bm)
            actor_df = _pick(actor_btf, steps.decision_d)
            proposal_da, entropy_d = actor.propose(actor_df, self._noise(len(actor_df)), steps.legal_da)
        # The stored state is the actor's, so critics with an encoder of their own start from zeros.
        critic_jf = _pick(critics.encoder.unroll(input_bti), steps.start_j)

        with torch.no_grad():
            if isinstance(config, RnnSac):
                state_jm = tensor(batch.state_btm[:, 1:][batch.mask_bt[:, :-1]])
                ahead_jf, _ = actor.encoder.forward(_pick(seen_bti, steps.end_j), state_jm)
                legal_ja = None if steps.legal_da is None else steps.at_end(steps.legal_da)
                next_proposal_ja, next_entropy_j = actor.propose(ahead_jf, self._noise(len(ahead_jf)), legal_ja)
            else:
                next_proposal_ja, next_entropy_j = steps.at_end(proposal_da), steps.at_end(entropy_d)
            target_btf = self.targets.encoder.unroll(seen_bti)
            next_jf = _pick(target_btf, steps.end_j)
            target = self._target(steps, next_jf, next_proposal_ja, next_entropy_j, alpha, limit)

        if actor.discrete:
            each_cjak = critics.predict_each(critic_jf)
            taken_cjk = (each_cjak * steps.action_ja[..., None]).sum(dim=2)
        else:
            taken_cjk = critics.predict(critic_jf, steps.action_ja)
        if critics.atoms > 1:
            terms = {"critic_loss": losses.categorical_loss(taken_cjk, target)}
        else:
            terms = {"critic_loss": losses.critic_loss(taken_cjk.squeeze(-1), target)}
        if self._predictor is not None:
            terms["prediction_loss"] = self._prediction_loss(steps, critic_jf, next_jf)
        if not with_actor:
            return terms

        proposal_ja, entropy_j = steps.at_start(proposal_da), steps.at_start(entropy_d)
        legal_ja = None if steps.legal_da is None else steps.at_start(steps.legal_da)
        if actor.discrete and config.imitate:
            # The critics' own values jitter from one update to the next by more than the gaps between actions.
            q_ja = critics.value(self.targets.predict_each(_pick(target_btf, steps.start_j)), limit).mean(dim=0)
            terms["actor_loss"] = losses.imitation_loss(proposal_ja, mask_logits(legal_ja, q_ja), alpha)
        elif actor.discrete:
            q_ja = critics.value(each_cjak.detach(), limit).mean(dim=0)
            terms["actor_loss"] = losses.actor_loss((q_ja * proposal_ja.exp()).sum(dim=-1), entropy_j, alpha)
        else:
            q_cj = critics.value(critics.predict(critic_jf.detach(), proposal_ja, frozen=True), limit)
            terms["actor_loss"] = losses.actor_loss(
                q_cj.amin(dim=0) if self._takes_lower else q_cj.mean(dim=0), entropy_j, alpha
            )
        if config.learn_temperature:
            wanted = self.target_entropy
            if legal_ja is not None:
                # A state with k legal actions has at most log k.
                wanted = config.entropy_fraction * legal_ja.sum(dim=-1).log().mean().item()
            terms["temperature_loss"] = losses.temperature_loss(self.log_alpha, entropy_j, wanted)
        if isinstance(config, RnnSac):
            state_jm = tensor(batch.state_btm[batch.mask_bt])
            terms |= self._penalties(config, steps.at_start(actor_df), _pick(seen_bti, steps.start_j), state_jm)
        self._latest = terms | {"entropy": entropy_j, "q": critics.value(taken_cjk.detach(), limit)}
        return terms

    @property
    def _takes_lower(self) -> bool:
        return self._returns.any_terminated if self._config.lower_twin is None else self._config.lower_twin

    def _limit(self, largest_return: float, alpha: float) -> float:
        """The outermost atom's value, in scaled rewards."""
        config = self._config
        if largest_return > _LARGEST_RETURN and self.critics.atoms > 1:
            # The loss would stay finite for long enough to carry such a reward into the next checkpoint.
            raise RunError(f"A return of {self._returns.largest:.3g} is too large to learn from. Check the rewards.")
        # Uncentred, entropy adds to the return. It is seldom more than 1 for each entry of an action.
        entropy = math.log(self.actor.action_size) if self.actor.discrete else self.actor.action_size
        bonus = 0.0 if config.center_entropy else alpha * entropy / max(1 - config.gamma, 1e-3)
        return _ROOM * largest_return + bonus or 1.0

    def _target(
        self, steps: Steps, next_jf: Tensor, proposal_ja: Tensor, entropy_j: Tensor, alpha: float, limit: float
    ) -> Tensor:
        """For each step, from the actor's proposal at its end: a value, or with several atoms a distribution."""
        config = self._config
        if config.center_entropy:
            entropy_j = entropy_j - entropy_j.mean()
        next_q_j, next_probability_jk = self.targets.judge(next_jf, proposal_ja, limit, self._takes_lower)
        target_j = losses.soft_target(steps.reward_j, steps.discount_j, next_q_j, entropy_j, alpha)
        if lmbda := config.lmbda_for(self.actor.discrete):
            target_j = losses.lambda_target(target_j, next_q_j, steps.mask_bt, config.gamma * lmbda)
        if self.critics.atoms == 1:
            return target_j
        shift_j = torch.addcmul(target_j, steps.discount_j, next_q_j, value=-1) / limit
        return losses.categorical_target(next_probability_jk, shift_j, steps.discount_j, self.critics.places)

    def _prediction_loss(self, steps: Steps, encoded_jf: Tensor, next_jf: Tensor) -> Tensor:
        config = self._config
        assert isinstance(config, RecurrentSac) and self._predictor is not None
        predicted_jf = self._predictor.forward(torch.cat([encoded_jf[:, : config.hidden], steps.action_ja], dim=1))[0]
        change_jf = (next_jf - encoded_jf.detach())[:, config.hidden :]
        actual_jf = torch.cat([change_jf, steps.reward_j[:, None]], dim=1)
        return config.prediction_weight * losses.prediction_loss(predicted_jf, actual_jf)

    def _features(self, batch: Batch) -> Tensor:
        """Shaped (b, t, f). If they learn they are most of the cost, so only rows that need a gradient get one."""
        shape = batch.mask_bt.shape
        if not self._features_learn:
            parts = [self._tensor(np.ascontiguousarray(part)).flatten(0, 1) for part in batch.observation]
            return self.actor.perceive(parts).reshape(*shape, -1)
        reaches_a_loss_bt = np.logical_or.accumulate(batch.mask_bt[:, ::-1], axis=1)[:, ::-1]
        learned = np.nonzero(reaches_a_loss_bt)
        last = np.arange(shape[0]), reaches_a_loss_bt.sum(axis=1)
        feature_btf = torch.zeros(*shape, self.actor.encoder.feature_size, device=self._device)
        for rows in (last, learned):
            with torch.set_grad_enabled(rows is learned):
                feature_btf[tuple(map(self._tensor, rows))] = self._perceive(batch.observation, rows)
        return feature_btf

    def _perceive(self, observation: Observation, rows: tuple[Array, ...]) -> Tensor:
        """Large pictures go a few at a time. A user's module may keep batch statistics, so it gets all at once."""
        count = 1
        if self._is_on_cpu and self._config.has_built_in_features:
            numbers = len(rows[0]) * sum(part[0, 0].size for part in observation)
            count = min(len(rows[0]), math.ceil(numbers / _NUMBERS_AT_ONCE))
        pieces = zip(*(np.array_split(axis, count) for axis in rows), strict=True)
        return torch.cat([self.actor.perceive([self._tensor(part[at]) for part in observation]) for at in pieces])

    def _penalties(self, config: RnnSac, actor_jf: Tensor, input_ji: Tensor, state_jm: Tensor) -> dict[str, Tensor]:
        encoder, terms = self.actor.encoder, {}
        assert isinstance(encoder, RecurrentEncoder)
        if config.activity_penalty:
            activity = losses.activity_penalty(actor_jf[:, : config.hidden])
            terms["activity_penalty"] = config.activity_penalty * activity
        if config.weight_penalty:
            terms["weight_penalty"] = config.weight_penalty * losses.weight_penalty([encoder, self.actor.head])
        if config.jacobian_penalty:
            jacobian = losses.jacobian_penalty(encoder.cell, input_ji, state_jm, self._noise(*state_jm.shape))
            terms["jacobian_penalty"] = config.jacobian_penalty * jacobian
        return terms

    def _tensor(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._is_on_cpu else tensor.to(self._device)

    def _noise(self, rows: int, columns: int | None = None) -> Tensor:
        # Drawn by NumPy, so that the stream means the same on every device.
        return self._tensor(self._rng.standard_normal((rows, columns or self.actor.action_size), np.float32))

    def diagnostics(self) -> Metrics:
        latest = self._latest | {"temperature": self.log_alpha.exp()} if self._latest else {}
        return {name: value.detach().mean().item() for name, value in latest.items()}

    def state(self) -> State:
        return {
            **{name: save_weights(network) for name, network in self._networks.items()},
            "log_alpha": self.log_alpha.detach().cpu().numpy(),
            "optimizers": {name: optimizer.state() for name, optimizer in self._optimizers.items()},
            "updates": self._updates,
            "rng": self._rng.bit_generator.state,
        }

    def adopt(self, state: State) -> None:
        for name, network in self._networks.items():
            if name in state or network is not self._predictor:
                load_weights(network, state[name])
        if self._config.learn_temperature and np.isfinite(state["log_alpha"]):
            self.log_alpha.data.fill_(state["log_alpha"].item())

    def restore_optimizers(self, state: State) -> None:
        for name, optimizer in self._optimizers.items():
            optimizer.restore(state["optimizers"][name])
        self._updates = state["updates"]
        self._rng.bit_generator.state = state["rng"]
