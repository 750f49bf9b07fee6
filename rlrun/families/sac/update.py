"""One gradient step of soft actor-critic. docs/sac-update.md walks through it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.core.errors import InputError, RunError
from rlrun.core.seeding import stream
from rlrun.core.types import Array, Metrics, State
from rlrun.envs.spaces import ActionCodec, ObservationCodec
from rlrun.families.sac import losses
from rlrun.families.sac.config import RecurrentSac, RnnSac, Sac
from rlrun.families.sac.networks import Actor, Critics, RecurrentEncoder
from rlrun.families.sac.optimizer import Adam, clip_gradients
from rlrun.families.sac.randomness import seeded_for_building, seeded_torch
from rlrun.families.sac.replay import Batch
from rlrun.families.sac.weights import load_weights, save_weights

_LEAST_LR_SHARE = 0.1


def _pick(values_btf: Tensor, rows: Tensor) -> Tensor:
    return values_btf.flatten(0, 1).index_select(0, rows)


def _parameters(*modules: nn.Module) -> list[Tensor]:
    """Those that could have a gradient, frozen or not."""
    return [p for module in modules for p in module.parameters() if p.is_floating_point() or p.is_complex()]


def _build(config: Sac, observations: ObservationCodec, actions: ActionCodec, seed: int) -> tuple[Actor, Critics]:
    with seeded_for_building(seed):
        actor = Actor(config, observations, actions)
        return actor.eval(), Critics(config, actor).eval()


class SoftActorCritic:
    """The networks, the temperature and their optimisers."""

    def __init__(
        self, config: Sac, observations: ObservationCodec, actions: ActionCodec, seed: int, device: torch.device
    ) -> None:
        self._config, self._seed, self._device = config, seed, device
        self.actor, self.critics = actor, critics = _build(config, observations, actions, seed)
        # Built again, since not every module can be copied.
        self.targets = _build(config, observations, actions, seed)[1].requires_grad_(False)
        self.targets.load_state_dict(critics.state_dict())
        self._networks = {"actor": actor, "critics": critics, "targets": self.targets}
        for network in self._networks.values():
            network.to(device)
        self._features_learn = any(parameter.requires_grad for parameter in actor.features.parameters())
        if config.features_lr and not self._features_learn:
            raise InputError(f"agent.features_lr has no effect: agent.features={config.features} has nothing to learn.")
        self._tracked = _parameters(self.targets), _parameters(critics)
        self._clipped = _parameters(actor.encoder, actor.head), _parameters(critics, actor.features)
        self.log_alpha = torch.tensor(config.temperature, device=device).log().requires_grad_(config.learn_temperature)
        if actions.discrete:
            self.target_entropy = config.entropy_fraction * math.log(actions.size)
        else:
            self.target_entropy = config.entropy_per_dimension * actions.size
        encoder_lr = config.encoder_lr if isinstance(config, RecurrentSac) else config.lr
        self._optimizers = {
            "heads": Adam(_parameters(actor.head, critics.head), config.lr),
            "encoders": Adam(_parameters(actor.encoder, critics.encoder), encoder_lr),
            "features": Adam(_parameters(actor.features), config.features_lr or config.lr / 3),
            "temperature": Adam([self.log_alpha], config.temperature_lr),
        }
        self._rng = stream(seed, "updates")
        self._updates = 0
        self._latest: dict[str, Tensor] = {}

    def update(self, batch: Batch) -> None:
        with self._training_mode():
            terms = self.losses(batch)
            # Each loss reaches only its own parameters, so one backward pass serves all.
            total = torch.stack(list(terms.values())).sum()
            total.backward()
        norms = [clip_gradients(group, self._config.max_grad_norm) for group in self._clipped]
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
            if self.actor.discrete and self._config.learn_temperature and self._config.min_temperature:
                self.log_alpha.clamp_(min=math.log(self._config.min_temperature))
            torch._foreach_lerp_(*self._tracked, self._config.tau)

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

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config, actor, tensor = self._config, self.actor, self._tensor
        # A step leads from its start row to the next. The actor decides at both, so one pass serves both.
        start_j = np.flatnonzero(batch.mask_bt)
        decides = batch.mask_bt.flatten()
        decides[start_j + 1] = True
        decision_d = np.flatnonzero(decides)
        place_j = np.searchsorted(decision_d, start_j)
        start, end, first, second = map(tensor, (start_j, start_j + 1, place_j, place_j + 1))
        after = np.unravel_index(start_j + 1, batch.mask_bt.shape)
        action_ja = tensor(batch.previous_action_bta[after])
        reward_j = tensor(batch.previous_reward_bt[after]) * actor.scaling.reward_scale
        discount_j = tensor(np.float32(config.gamma) * ~batch.terminated_bt[after])
        alpha = self.log_alpha.detach().exp()

        input_bti = actor.join(
            self._features(batch), tensor(batch.previous_action_bta), tensor(batch.previous_reward_bt)
        )
        seen_bti = input_bti.detach()
        actor_df = _pick(actor.encoder.unroll(seen_bti, tensor(batch.state_btm[:, 0].copy())), tensor(decision_d))
        legal_da = None if batch.legal_bta is None else tensor(batch.legal_bta[decides.reshape(batch.mask_bt.shape)])
        proposal_da, entropy_d = actor.propose(actor_df, self._noise(len(decision_d), actor.action_size), legal_da)
        proposal_ja, entropy_j = proposal_da.index_select(0, first), entropy_d.index_select(0, first)
        # The stored state is the actor's, so the critics start from zeros.
        critic_jf = _pick(self.critics.encoder.unroll(input_bti), start)

        with torch.no_grad():
            if isinstance(config, RnnSac):
                next_jf, _ = actor.encoder.forward(_pick(seen_bti, end), tensor(batch.state_btm[after]))
                next_proposal_ja, next_entropy_j = actor.propose(
                    next_jf, self._noise(*action_ja.shape), None if legal_da is None else legal_da[second]
                )
            else:
                next_proposal_ja, next_entropy_j = proposal_da.index_select(0, second), entropy_d[second]
            next_q_j = self.targets.judge(_pick(self.targets.encoder.unroll(seen_bti), end), next_proposal_ja)
            target_j = losses.soft_target(reward_j, discount_j, next_q_j, next_entropy_j, alpha)
            if isinstance(config, RecurrentSac) and config.lmbda:
                target_j = losses.lambda_target(target_j, next_q_j, tensor(batch.mask_bt), config.gamma * config.lmbda)

        q_cj = self.critics.q(critic_jf, action_ja)
        terms = {
            "critic_loss": losses.critic_loss(q_cj, target_j),
            "actor_loss": losses.actor_loss(self.critics.judge(critic_jf, proposal_ja), entropy_j, alpha),
        }
        if config.learn_temperature:
            target = self.target_entropy
            if legal_da is not None:
                # A state with k legal actions has at most log k.
                target = config.entropy_fraction * legal_da[first].sum(dim=-1).log().mean().item()
            terms["temperature_loss"] = losses.temperature_loss(self.log_alpha, entropy_j, target)
        if isinstance(config, RnnSac):
            state_jm = tensor(batch.state_btm[batch.mask_bt])
            terms |= self._penalties(config, actor_df[first], _pick(seen_bti, start), state_jm)
        self._latest = terms | {"temperature": alpha, "entropy": entropy_j, "q": q_cj}
        return terms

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
                parts = [self._tensor(part[rows]) for part in batch.observation]
                feature_btf[tuple(map(self._tensor, rows))] = self.actor.perceive(parts)
        return feature_btf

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
        return torch.from_numpy(array).to(self._device)

    def _noise(self, *shape: int) -> Tensor:
        # Drawn by NumPy, so that the stream means the same on every device.
        return self._tensor(self._rng.standard_normal(shape, np.float32))

    def diagnostics(self) -> Metrics:
        return {name: value.detach().mean().item() for name, value in self._latest.items()}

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
            load_weights(network, state[name])
        if self._config.learn_temperature and np.isfinite(state["log_alpha"]):
            self.log_alpha.data.fill_(state["log_alpha"].item())

    def restore_optimizers(self, state: State) -> None:
        for name, optimizer in self._optimizers.items():
            optimizer.restore(state["optimizers"][name])
        self._updates = state["updates"]
        self._rng.bit_generator.state = state["rng"]
