"""Advantage actor-critic with λ-returns, as an on-policy algorithm of your own. For discrete actions."""

import torch

import rlrun


class A2C(rlrun.Algorithm):
    on_policy = True
    lmbda: float = 0.95
    entropy_weight: float = 0.01
    epochs = 1

    def build(self):
        if not self.discrete:
            raise ValueError("this A2C needs discrete actions")
        self.actor = self.mlp(self.encoded_size, self.action_size)
        self.critic = self.mlp(self.encoded_size, 1)
        self.minimize(self.actor_loss, over=[self.actor])
        self.minimize(self.critic_loss, over=[self.critic, self.encoder])

    def act(self, encoded, noise):
        logits = self.actor(encoded)
        return logits if noise is None else logits + noise

    def prepare(self, rollout):
        next_value = self.critic(rollout.next_encoded).squeeze(1)
        returns = rollout.lambda_return(rollout.reward + rollout.discount * next_value, next_value, self.lmbda)
        advantage = returns - self.critic(rollout.encoded).squeeze(1)
        return {"returns": returns, "advantage": (advantage - advantage.mean()) / (advantage.std() + 1e-8)}

    def actor_loss(self, batch):
        policy = torch.distributions.Categorical(logits=self.output(batch.encoded, batch.legal))
        gain = batch.prepared["advantage"] * policy.log_prob(batch.action.argmax(dim=1))
        return -(gain + self.entropy_weight * policy.entropy()).mean()

    def critic_loss(self, batch):
        return (self.critic(batch.encoded).squeeze(1) - batch.prepared["returns"]).square().mean()
