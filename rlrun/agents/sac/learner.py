"""One gradient step of soft actor-critic. Axes are as in `networks`; m is either end of a step."""

import copy
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import clip_grads_with_norm_, get_total_norm

from rlrun.agents.sac import losses
from rlrun.agents.sac.inputs import Inputs
from rlrun.agents.sac.networks import Actor, Critics, RecurrentEncoder, Sizes
from rlrun.agents.sac.optimizer import Adam
from rlrun.agents.sac.weights import load_weights, save_weights
from rlrun.buffers.replay import Batch
from rlrun.config.sac import RecurrentSac, RnnSac, Sac
from rlrun.core.errors import RunError
from rlrun.core.seeding import derive_seed, stream
from rlrun.core.types import Array, Metrics, State

_LEAST_LR_SHARE = 0.1


def _pick(values_btf: Tensor, position_n: Tensor) -> Tensor:
    return values_btf.flatten(0, 1).index_select(0, position_n)


class Learner:
    def __init__(self, config: Sac, sizes: Sizes, inputs: Inputs, seed: int, device: torch.device) -> None:
        self._config, self._inputs, self._device = config, inputs, device
        # Layers draw their first weights from the global generator; it is put back as it was.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, "weights"))
            self.actor, self.critics = Actor(config, sizes), Critics(config, sizes)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self._networks = {"actor": self.actor, "critics": self.critics, "targets": self.targets}
        for network in self._networks.values():
            network.to(device)
        self._tracked: tuple[list[Tensor], list[Tensor]] = (
            list(self.targets.parameters()),
            list(self.critics.parameters()),
        )
        self._clipped = list(self.actor.parameters()), list(self.critics.parameters())
        first = torch.tensor(config.temperature, device=device)
        self.log_alpha = first.log().requires_grad_(config.learn_temperature)
        if sizes.discrete:
            self.target_entropy = config.entropy_fraction * math.log(sizes.action)
        else:
            self.target_entropy = config.entropy_per_dimension * sizes.action
        encoder_lr = config.encoder_lr if isinstance(config, RecurrentSac) else config.lr
        self._optimizers = {
            "heads": Adam([*self.actor.head.parameters(), *self.critics.head.parameters()], config.lr),
            "encoders": Adam([*self.actor.encoder.parameters(), *self.critics.encoder.parameters()], encoder_lr),
            "temperature": Adam([self.log_alpha], config.temperature_lr),
        }
        self._rng = stream(seed, "updates")
        self._updates = 0
        self._latest: dict[str, Tensor] = {}

    def update(self, batch: Batch) -> None:
        terms = self.losses(batch)
        # Each loss reaches only its own parameters, so one backward pass serves all.
        total = torch.stack(list(terms.values())).sum()
        total.backward()
        norms = [get_total_norm([p.grad for p in group if p.grad is not None], foreach=True) for group in self._clipped]
        # A finite loss can still have a gradient that would fill the weights, and the next checkpoint, with NaN.
        if not math.isfinite(sum(norms, total.detach()).item()):
            name = next((name for name, term in terms.items() if not term.isfinite()), "loss's gradient")
            raise RunError(f"The {name.replace('_', ' ')} is not finite. Try a lower agent.lr.")
        if self._config.max_grad_norm is not None:
            for group, norm in zip(self._clipped, norms, strict=True):
                clip_grads_with_norm_(group, self._config.max_grad_norm, norm, foreach=True)
        decay = self._config.lr_decay_updates
        lr_share = max(_LEAST_LR_SHARE, decay / (decay + self._updates)) if decay else 1.0
        self._optimizers["heads"].step(lr_share)
        self._optimizers["encoders"].step(lr_share)
        self._optimizers["temperature"].step()
        self._updates += 1
        with torch.no_grad():
            if self.actor.discrete and self._config.learn_temperature and self._config.min_temperature:
                self.log_alpha.clamp_(min=math.log(self._config.min_temperature))
            torch._foreach_lerp_(*self._tracked, self._config.tau)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config, tensor = self._config, self._tensor
        input_bti = tensor(
            self._inputs.join(batch.observation_bto, batch.previous_action_bta, batch.previous_reward_bt)
        )
        action_na = tensor(batch.previous_action_bta[:, 1:][batch.mask_bt])
        reward_n = tensor(batch.previous_reward_bt[:, 1:][batch.mask_bt] * self._inputs.reward_scale)
        discount_n = tensor(config.gamma * (1 - batch.terminated_bt[batch.mask_bt]))
        alpha = self.log_alpha.detach().exp()
        # One unroll, and one pass of the actor's head, serves both ends of every step.
        start_bt = np.concatenate([batch.mask_bt, np.zeros_like(batch.mask_bt[:, :1])], axis=1)
        start_n = np.flatnonzero(start_bt)
        either_m = np.union1d(start_n, start_n + 1)
        start_in_either_n = np.searchsorted(either_m, start_n)
        start, end, first, second = map(tensor, (start_n, start_n + 1, start_in_either_n, start_in_either_n + 1))

        actor_mf = _pick(self.actor.encoder.unroll(input_bti, tensor(batch.state_bs)), tensor(either_m))
        proposal_ma, entropy_m = self.actor.propose(actor_mf, self._noise(len(either_m), action_na.shape[1]))
        proposal_na, entropy_n = proposal_ma.index_select(0, first), entropy_m.index_select(0, first)
        # The stored state is the actor's, so the critics start from zeros.
        critic_nf = _pick(self.critics.encoder.unroll(input_bti), start)

        with torch.no_grad():
            if (steps := batch.transitions) is None:
                next_proposal_na, next_entropy_n = proposal_ma.index_select(0, second), entropy_m[second]
            else:
                next_input_ni = self._inputs.join(steps.next_observation_no, steps.action_na, steps.reward_n)
                next_nf, _ = self.actor.encoder.step(tensor(next_input_ni), tensor(steps.next_state_ns))
                next_proposal_na, next_entropy_n = self.actor.propose(next_nf, self._noise(*action_na.shape))
            next_q_n = self.targets.judge(_pick(self.targets.encoder.unroll(input_bti), end), next_proposal_na)
            target_n = losses.soft_target(reward_n, discount_n, next_q_n, next_entropy_n, alpha)
            if isinstance(config, RecurrentSac) and config.lmbda:
                decay = config.gamma * config.lmbda
                target_n = losses.lambda_target(target_n, next_q_n, tensor(batch.mask_bt), decay)

        q_kn = self.critics.q(critic_nf, action_na)
        entropy = entropy_n.detach().mean()
        terms = {
            "critic_loss": losses.critic_loss(q_kn, target_n),
            "actor_loss": losses.actor_loss(self.critics.judge(critic_nf, proposal_na), entropy_n, alpha),
        }
        if config.learn_temperature:
            terms["temperature_loss"] = losses.temperature_loss(self.log_alpha, entropy, self.target_entropy)
        if isinstance(config, RnnSac) and steps is not None:
            terms |= self._penalties(config, actor_mf[first], _pick(input_bti, start), tensor(steps.state_ns))
        self._latest = terms | {"temperature": alpha, "entropy": entropy, "q": q_kn}
        return terms

    def _penalties(self, config: RnnSac, actor_nf: Tensor, input_ni: Tensor, state_ns: Tensor) -> dict[str, Tensor]:
        encoder, terms = self.actor.encoder, {}
        assert isinstance(encoder, RecurrentEncoder)
        if config.activity_penalty:
            activity = losses.activity_penalty(actor_nf[:, : encoder.hidden])
            terms["activity_penalty"] = config.activity_penalty * activity
        if config.weight_penalty:
            terms["weight_penalty"] = config.weight_penalty * losses.weight_penalty(self.actor)
        if config.jacobian_penalty:
            jacobian = losses.jacobian_penalty(encoder, input_ni, state_ns, self._noise(*state_ns.shape))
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
