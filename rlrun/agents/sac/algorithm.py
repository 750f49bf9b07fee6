"""Soft actor-critic (Haarnoja et al. 2018; Christodoulou 2019 for discrete actions).

With discrete actions, a proposal is the probability of each, and its value their expected Q.
docs/sac-update.md walks through an update.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlrun.agents import losses
from rlrun.agents.algorithm import Algorithm, Loss
from rlrun.agents.batch import Batch, once_a_batch
from rlrun.agents.config import AlgorithmConfig
from rlrun.agents.sac.config import PlainSacConfig, RecurrentSacConfig, RnnSacConfig, SacConfig
from rlrun.networks.critics import Critics
from rlrun.networks.distributions import categorical, gaussian, mask_logits, squashed_gaussian
from rlrun.networks.encoder import Memory, NoMemory
from rlrun.networks.heads import Heads

_LEAST_TEMPERATURE = 0.005
_VALUE_ERROR_SHARE = 0.003


class _Ahead(NamedTuple):
    """What the target critics make of the actor's proposal at a step's end."""

    q: Tensor
    probabilities: Tensor
    entropy: Tensor


class Sac(Algorithm):
    config: SacConfig
    actor: Heads

    @classmethod
    def schema(cls, has_cell: bool, named: type[AlgorithmConfig]) -> type[AlgorithmConfig]:
        if not has_cell:
            return PlainSacConfig
        return named if issubclass(named, RecurrentSacConfig) else RecurrentSacConfig

    def build(self) -> None:
        config = self.config
        outputs = self.action_size if self.discrete else 2 * self.action_size
        widths = config.actor_widths(self.encoded_size, outputs)
        self.actor = Heads(1, widths, config.actor_layer_norm, reads_first=widths[0] < self.encoded_size)
        self.critics = self._new_critics()
        self._project()
        critics_losses: list[Loss] = [self.critic_loss]
        critics_side: list[nn.Module] = [self.critics, self.encoder.features]
        actors_side: list[nn.Module] = [self.actor]
        (critics_side if config.shares_encoder else actors_side).append(self.encoder.memory)
        if isinstance(config, RecurrentSacConfig) and config.prediction_weight:
            self.predictor = Heads(1, [config.hidden + self.action_size, self.encoder.feature_size + 1], False)
            critics_losses.append(self.prediction_loss)
            critics_side.append(self.predictor)
        self.targets = self.target_of(self.critics, config.tau_for(self.discrete), twin=self._new_critics())
        penalties = [getattr(self, name) for name in config.penalties]
        self.minimize(*critics_losses, over=critics_side)
        self.minimize(self.actor_loss, *penalties, over=actors_side, every=config.actor_every)
        if config.learn_temperature:
            self.log_alpha = nn.Parameter(torch.tensor(config.temperature).log())
            self.minimize(
                self.temperature_loss, over=[self.log_alpha], every=config.actor_every, lr=config.temperature_lr
            )

    def _new_critics(self) -> Critics:
        config, features = self.config, self.encoder.feature_size
        memory = NoMemory(self.encoded_size if config.shares_encoder else features)
        if isinstance(config, RecurrentSacConfig) and config.critics_have_own_memory:
            memory = Memory(config, features, self.action_size)
        return Critics(
            memory,
            config.layers,
            config.layer_norm,
            actions=self.action_size,
            discrete=self.discrete,
            atoms=config.atoms_for(self.discrete),
            dueling=config.dueling,
        )

    def act(self, encoded: Tensor, noise: Tensor | None) -> Tensor:
        output = self.actor.forward(encoded)[0]
        if self.discrete:
            return output if noise is None else output + noise
        if noise is None:
            return output[:, : self.action_size].tanh()
        return gaussian(output, noise)[0].tanh()

    # The losses

    def critic_loss(self, batch: Batch) -> Tensor:
        """E (Q − y)², or with several atoms the cross-entropy to the distribution of y + γ (Z′ − Q′)."""
        prediction_cjk = self._predict_taken(batch)
        target_j = self.target(batch)
        if self.critics.atoms == 1:
            loss_j = losses.squared_error(prediction_cjk.squeeze(-1), target_j)
        else:
            ahead = self._ahead(batch)
            shift_j = torch.addcmul(target_j, batch.discount, ahead.q, value=-1) / self._limit(batch)
            target_jk = losses.categorical_target(ahead.probabilities, shift_j, batch.discount, self.critics.places)
            loss_j = losses.categorical_loss(prediction_cjk, target_jk)
        if not batch.is_prioritized:
            return loss_j.mean()
        return batch.average(
            loss_j, self.critics.value(prediction_cjk.detach(), self._limit(batch)).mean(dim=0) - target_j
        )

    def actor_loss(self, batch: Batch) -> Tensor:
        """−E (Q + α H)."""
        if self.discrete and self.config.imitate:
            return self._imitation_loss(batch)
        action_ja, entropy_j = self.propose(batch)
        q_cj = self.q(batch, action_ja)
        q_j = q_cj.amin(dim=0) if self._takes_lower else q_cj.mean(dim=0)
        return -q_j.add(entropy_j, alpha=self.alpha).mean()

    def temperature_loss(self, batch: Batch) -> Tensor:
        """log α (E H − H*): the temperature rises while the entropy is below its target."""
        _, entropy_j = self.propose(batch)
        return self.log_alpha * (entropy_j.detach().mean() - self.target_entropy(batch))

    def _imitation_loss(self, batch: Batch) -> Tensor:
        # The critics' own values jitter from one update to the next by more than the gaps between actions.
        prediction_cjak = self.targets.predict_each(batch.at_start(self._seen_by_targets(batch)))
        q_ja = self.critics.value(prediction_cjak, self._limit(batch)).mean(dim=0)
        log_probability_ja = mask_logits(self._actors_output(batch), batch.legal).log_softmax(dim=-1)
        return losses.imitation_loss(log_probability_ja, mask_logits(q_ja, batch.legal), self.alpha)

    def prediction_loss(self, batch: Batch) -> Tensor:
        """The critics' memory must tell each step's reward, and the change in the features."""
        assert isinstance(self.config, RecurrentSacConfig)
        activity_jh = self.encoder.activity(self._seen_by_critics(batch))
        predicted_jf = self.predictor.forward(torch.cat([activity_jh, batch.action], dim=1))[0]
        feature_btf = batch.input_bti.detach()[..., : self.encoder.feature_size]
        change_jf = batch.at_end(feature_btf) - batch.at_start(feature_btf)
        actual_jf = torch.cat([change_jf, batch.reward[:, None]], dim=1)
        return self.config.prediction_weight * losses.prediction_loss(predicted_jf, actual_jf)

    def activity_penalty(self, batch: Batch) -> Tensor:
        """E ‖h‖²."""
        activity_jh = self.encoder.activity(batch.encoded)
        return self.config.penalties["activity_penalty"] * activity_jh.square().sum(dim=-1).mean()

    def weight_penalty(self, batch: Batch) -> Tensor:
        return self.config.penalties["weight_penalty"] * losses.weight_penalty([self.encoder.memory, self.actor])

    def jacobian_penalty(self, batch: Batch) -> Tensor:
        memory = self.encoder.memory
        assert isinstance(memory, Memory)
        state_jm = batch.tensor(batch.sequences.state_btm[batch.sequences.mask_bt])
        probe_jm = batch.noise(memory.state_size)
        penalty = losses.jacobian_penalty(memory.cell, batch.at_start(batch.input_bti), state_jm, probe_jm)
        return self.config.penalties["jacobian_penalty"] * penalty

    # What the losses are made of

    @property
    def alpha(self) -> float:
        """The temperature."""
        return math.exp(self.log_alpha.item()) if self.config.learn_temperature else self.config.temperature

    @once_a_batch
    def propose(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The actor's proposal at each step, and its entropy."""
        return self._proposal(batch, self._actors_output(batch), batch.legal)

    def q(self, batch: Batch, action: Tensor) -> Tensor:
        """Each critic's value of an action at each step, shaped (2, steps)."""
        seen_jf, limit = self._seen_by_critics(batch), self._limit(batch)
        if self.discrete:
            return (self.critics.value(self.critics.predict_each(seen_jf), limit) * action).sum(dim=-1)
        return self.critics.value(self.critics.predict(seen_jf, action), limit)

    @torch.no_grad()
    def target(self, batch: Batch) -> Tensor:
        """y = r + γ (Q′ + α H′) for each step, or with `agent.lmbda` its λ-return."""
        ahead = self._ahead(batch)
        entropy_j = ahead.entropy - ahead.entropy.mean() if self.config.center_entropy else ahead.entropy
        target_j = torch.addcmul(batch.reward, batch.discount, ahead.q.add(entropy_j, alpha=self.alpha))
        lmbda = self.config.lmbda_for(self.discrete)
        return batch.lambda_return(target_j, ahead.q, lmbda) if lmbda else target_j

    def target_entropy(self, batch: Batch) -> float:
        if not self.discrete:
            return self.config.entropy_for() * self.action_size
        # A state with k legal actions has at most log k.
        most = math.log(self.action_size) if batch.legal is None else batch.legal.sum(dim=-1).log().mean().item()
        return self.config.entropy_fraction * most

    def _proposal(self, batch: Batch, output: Tensor, legal_ja: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.discrete:
            return categorical(output, legal_ja)
        return squashed_gaussian(output, batch.noise(self.action_size))

    @once_a_batch
    def _actors_output(self, batch: Batch) -> Tensor:
        return self.actor.forward(batch.encoded).squeeze(0)

    @once_a_batch
    def _seen_by_critics(self, batch: Batch) -> Tensor:
        if self.config.shares_encoder:
            return batch.encoded
        # The stored state is the actor's, so critics with a memory of their own start from zeros.
        return batch.at_start(self.critics.memory.unroll(batch.input_bti))

    @once_a_batch
    def _seen_by_targets(self, batch: Batch) -> Tensor:
        if self.config.shares_encoder:
            return batch.encoded_btf.detach()
        return self.targets.memory.unroll(batch.input_bti.detach())

    @once_a_batch
    def _predict_taken(self, batch: Batch) -> Tensor:
        return self.critics.predict(self._seen_by_critics(batch), batch.action)

    @once_a_batch
    @torch.no_grad()
    def _ahead(self, batch: Batch) -> _Ahead:
        if isinstance(self.config, RnnSacConfig) and batch.sequences.has_states:
            # Its critics learn from single steps, so the actor takes one step from the state that it had there.
            state_jm = batch.tensor(batch.sequences.state_btm[:, 1:][batch.sequences.mask_bt[:, :-1]])
            encoded_jf, _ = self.encoder.memory.forward(batch.at_end(batch.input_bti), state_jm)
        else:
            encoded_jf = batch.next_encoded
        action_ja, entropy_j = self._proposal(batch, self.actor.forward(encoded_jf)[0], batch.next_legal)
        seen_jf = batch.next_encoded if self.config.shares_encoder else batch.at_end(self._seen_by_targets(batch))
        return _Ahead(*self.targets.judge(seen_jf, action_ja, self._limit(batch), self._takes_lower), entropy_j)

    @property
    def _takes_lower(self) -> bool:
        return not self.discrete and self.config.lower_twin is not False

    @once_a_batch
    def _limit(self, batch: Batch) -> float:
        """The outermost atom's value, in scaled rewards."""
        if self.critics.atoms == 1:
            return 1.0
        limit = batch.return_limit()
        if not self.config.center_entropy:
            # Entropy then adds to the return. It is seldom more than 1 for each entry of an action.
            entropy = math.log(self.action_size) if self.discrete else self.action_size
            limit += self.alpha * entropy / max(1 - batch.context.returns.gamma, 1e-3)
        return limit or 1.0

    # After the step

    def constrain(self, batch: Batch) -> None:
        if self.update_count % self.config.actor_every:
            return
        q_cj = self.critics.value(self._predict_taken(batch), self._limit(batch))
        if self.discrete and self.config.learn_temperature:
            self._floor_temperature(q_cj)
        self._project()
        self.log(q=q_cj, entropy=self.propose(batch)[1].detach(), temperature=self.alpha)

    def _floor_temperature(self, q_cj: Tensor) -> None:
        floor = self.config.min_temperature
        if floor is None:
            # Not by |Q|: where every step costs, more randomness would lower the values and so raise the floor again.
            floor = max(_LEAST_TEMPERATURE, _VALUE_ERROR_SHARE * q_cj.mean().item())
        if floor:
            self.log_alpha.clamp_(min=math.log(floor))

    def _project(self) -> None:
        if self.config.unit_weights:
            self.actor.project()
            self.critics.head.project()
