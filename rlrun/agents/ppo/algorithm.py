"""Proximal policy optimisation (Schulman et al. 2017), with generalised advantage estimation (Schulman et al. 2016).

The actor gives a mean for each continuous entry of an action, and a logit for each value of each choice.
"""

import math

import torch
from torch import Tensor, nn

from rlrun.agents import losses
from rlrun.agents.algorithm import Algorithm
from rlrun.agents.batch import Batch
from rlrun.agents.config import AlgorithmConfig
from rlrun.agents.ppo.config import PpoConfig
from rlrun.networks.distributions import mean_of_clipped
from rlrun.networks.heads import Heads

_TIMESCALES = (10.0, 100.0, 1000.0)
_LEAST_NEW_SHARE = 0.05
"""Of each rollout's returns, in their running mean and deviation."""
_SETTLING_RATE = 0.2
"""The peak is of a running mean, so that one freak rollout does not set it."""
_LEAST_LR_SHARE = 0.1
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Ppo(Algorithm):
    on_policy = True
    config: PpoConfig
    actor: Heads

    @classmethod
    def schema(cls, has_cell: bool, named: type[AlgorithmConfig]) -> type[AlgorithmConfig]:
        return PpoConfig

    def build(self) -> None:
        config = self.config
        times = len(_TIMESCALES) if config.critic_reads_time else 0
        # Small outputs make the first policy all but uniform.
        widths = config.actor_widths(self.encoded_size, self.action_size)
        self.actor = self._head(widths, gain=0.01, reads_first=not config.bypass)
        self.critic = self._head([self.encoded_size + times, *config.layers, 1], gain=0.1 if config.layer_norm else 1.0)
        self.timescales = nn.Buffer(torch.tensor(_TIMESCALES[:times]), persistent=False)
        self.return_mean = 0.0
        self.return_deviation = 1.0
        self.rollout_count = 0
        self.advantage_deviation = 0.0
        self.advantage_peak = 0.0
        self.has_signal = not config.wait_for_reward
        trained: list[nn.Module | Tensor] = [self.actor, self.critic, self.encoder]
        if self.entries.continuous:
            self.log_spread = nn.Parameter(torch.full((self.entries.continuous,), math.log(config.initial_spread)))
            trained.append(self.log_spread)
        self.minimize(self.actor_loss, self.critic_loss, over=trained)

    def _head(self, widths: list[int], gain: float, reads_first: bool = False) -> Heads:
        config = self.config
        head = Heads(1, widths, config.layer_norm, config.activation, reads_first)
        if not config.layer_norm:
            head.make_orthogonal()
        head.rescale_output(gain)
        return head

    def act(self, encoded: Tensor, noise: Tensor | None) -> Tensor:
        """A continuous sample may lie past its bounds. The env gets it clipped, and learning as it was drawn."""
        output = self.actor.forward(encoded)[0]
        if self.discrete:
            return output if noise is None else output + noise
        continuous = self.entries.continuous
        if noise is not None:
            return output + noise * nn.functional.pad(self.log_spread, (0, self.action_size - continuous)).exp()
        if not self.config.mean_after_clip:
            return output
        mean = mean_of_clipped(output[:, :continuous], self.log_spread.detach().exp())
        return torch.cat([mean, output[:, continuous:]], dim=1)

    # The losses

    def actor_loss(self, batch: Batch) -> Tensor:
        """−E min(ρ A, clip(ρ) A), less the weighted entropies."""
        config = self.config
        log_probability_j, entropy_j = self.log_probability(batch)
        log_ratio_j = log_probability_j - batch.prepared["log_probability"]
        loss = losses.clipped_loss(log_ratio_j, batch.prepared["advantage"], config.clip)
        self.log(kl=log_ratio_j.detach().square() / 2)
        if self.entries.counts:
            self.log(entropy=entropy_j.detach())
            loss = loss - config.entropy_weight * entropy_j.mean()
        if self.entries.continuous:
            self.log(spread=self.log_spread.detach().exp())
            loss = loss - config.spread_weight * self.log_spread.sum()
        return loss

    def critic_loss(self, batch: Batch) -> Tensor:
        """E (V − G)², in standard deviations of the returns."""
        error_j = self._standard_value(batch.encoded, batch.time) - batch.prepared["standard_return"]
        return self.config.value_weight * error_j.square().mean()

    # What the losses are made of

    def log_probability(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Of each step's action, and the entropy of its discrete entries."""
        output_ja = self.actor.forward(batch.encoded)[0]
        continuous = self.entries.continuous
        total_j = entropy_j = output_ja.new_zeros(len(batch))
        if continuous:
            deviation_ja = (batch.action[:, :continuous] - output_ja[:, :continuous]) * (-self.log_spread).exp()
            total_j = -0.5 * deviation_ja.square().sum(dim=1) - (self.log_spread.sum() + continuous * _LOG_ROOT_TWO_PI)
        if self.entries.counts:
            each_ja = self.entries.log_probabilities(output_ja, batch.legal)
            total_j = total_j + (each_ja * batch.action[:, continuous:]).sum(dim=1)
            entropy_j = -(each_ja.exp() * each_ja).sum(dim=1)
        return total_j, entropy_j

    def _standard_value(self, encoded: Tensor, time: Tensor) -> Tensor:
        # An episode of fixed length ends when nothing in the observation says that it will.
        age_jf = 2 * torch.exp(-time[:, None] / self.timescales) - 1
        return self.critic.forward(torch.cat([encoded, age_jf], dim=1))[0, :, 0]

    def value(self, encoded: Tensor, time: Tensor) -> Tensor:
        """V, in the env's own units."""
        return self._standard_value(encoded, time) * self.return_deviation + self.return_mean

    def prepare(self, rollout: Batch) -> dict[str, Tensor]:
        """Aₜ = δₜ + γλ Aₜ₊₁ within an episode. At a time limit, δ has the value of the true last observation."""
        has_scale = self.rollout_count > 0 or bool(rollout.reward.any())
        if self.config.normalize_rewards and not self.rollout_count:
            # Else the untrained critic's values would dwarf small rewards.
            self.return_deviation = 1 / rollout.reward_scale
        value_j = self.value(rollout.encoded, rollout.time)
        next_value_j = self.value(rollout.next_encoded, rollout.time + 1)
        target_j = rollout.reward / rollout.reward_scale + rollout.discount * next_value_j
        return_j = rollout.lambda_return(target_j, next_value_j, self.config.lmbda)
        if self.config.normalize_rewards and has_scale:
            self._follow_returns(return_j)
        advantage_j = return_j - value_j
        if self.config.center_by_time:
            advantage_j = losses.centered_by_age(advantage_j, rollout.time)
        # Until a reward tells actions apart, advantages are the critic's noise, and following them ends exploration.
        is_paid_ending_j = (rollout.discount == 0) & (rollout.reward != 0)
        self.has_signal |= bool(((rollout.reward != rollout.reward[0]) | is_paid_ending_j).any())
        if self.has_signal:
            self._settle(advantage_j)
        self.log(value=value_j, lr_share=self.lr_share)
        return {
            "advantage": losses.standardized(advantage_j) * self.has_signal,
            "standard_return": (return_j - self.return_mean) / self.return_deviation,
            "log_probability": self.log_probability(rollout)[0],
        }

    def _settle(self, advantage_j: Tensor) -> None:
        """Once a task is solved its advantages are noise, and steps of full size would wander off."""
        deviation = float(advantage_j.numpy(force=True).std(dtype=float))
        self.advantage_deviation += _SETTLING_RATE * (deviation - self.advantage_deviation)
        self.advantage_peak = max(self.advantage_peak, self.advantage_deviation)
        if threshold := self.config.settle_below * self.advantage_peak:
            self.lr_share = min(max(deviation / threshold, _LEAST_LR_SHARE), 1.0)

    def _follow_returns(self, return_j: Tensor) -> None:
        """The critic's outputs change so that its values do not (PopArt; van Hasselt et al. 2016)."""
        self.rollout_count += 1
        share = max(1 / self.rollout_count, _LEAST_NEW_SHARE)
        returns = return_j.numpy(force=True).astype(float)
        mean = self.return_mean + share * (float(returns.mean()) - self.return_mean)
        variance = (1 - share) * (self.return_deviation**2 + (self.return_mean - mean) ** 2)
        variance += share * float(((returns - mean) ** 2).mean())
        deviation = max(math.sqrt(variance), 1e-4 * abs(mean)) or 1.0
        # The untrained critic's values are not worth keeping.
        if self.rollout_count > 1:
            self.critic.rescale_output(self.return_deviation / deviation, (self.return_mean - mean) / deviation)
        self.return_mean = mean
        self.return_deviation = deviation
