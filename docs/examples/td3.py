"""TD3 (Fujimoto, van Hoof and Meger 2018), as an algorithm of your own."""

import torch

import rlrun


class Twins(torch.nn.Module):
    """Two critics, which give values of shape (2, steps)."""

    def __init__(self, first, second):
        super().__init__()
        self.first = first
        self.second = second

    def forward(self, encoded, action):
        pair = torch.cat([encoded, action], dim=1)
        return torch.stack([self.first(pair), self.second(pair)]).squeeze(-1)


class TD3(rlrun.Algorithm):
    # Each becomes a config key, such as agent.delay.
    exploration: float = 0.1
    smoothing: float = 0.2
    smoothing_limit: float = 0.5
    delay: int = 2
    tau: float = 0.005

    # New defaults for keys that every off-policy algorithm has.
    update_every = 1
    noise_hold = 1

    def build(self):
        if self.discrete:
            raise ValueError("TD3 needs continuous actions")
        self.actor = torch.nn.Sequential(self.mlp(self.encoded_size, self.action_size), torch.nn.Tanh())
        inputs = self.encoded_size + self.action_size
        self.critics = Twins(self.mlp(inputs, 1), self.mlp(inputs, 1))
        self.target_actor = self.target_of(self.actor, self.tau, every=self.delay)
        self.target_critics = self.target_of(self.critics, self.tau, every=self.delay)
        # The encoder is the features module and any recurrent cell. The critics train it.
        self.minimize(self.critic_loss, over=[self.critics, self.encoder])
        self.minimize(self.actor_loss, over=[self.actor], every=self.delay)

    def act(self, encoded, noise):
        action = self.actor(encoded)
        if noise is None:
            return action
        return (action + self.exploration * noise).clamp(-1, 1)

    @torch.no_grad()
    def target(self, batch):
        """y = r + γ min Q′(s′, π′(s′) + ε), where ε is clipped noise."""
        noise = self.smoothing * torch.randn_like(batch.action)
        noise = noise.clamp(-self.smoothing_limit, self.smoothing_limit)
        next_action = (self.target_actor(batch.next_encoded) + noise).clamp(-1, 1)
        next_q = self.target_critics(batch.next_encoded, next_action).amin(dim=0)
        return batch.reward + batch.discount * next_q

    def critic_loss(self, batch):
        q = self.critics(batch.encoded, batch.action)
        self.log(q=q)
        return (q - self.target(batch)).square().mean()

    def actor_loss(self, batch):
        """The gradient passes through the first critic, but reaches only the actor."""
        q = self.critics(batch.encoded, self.actor(batch.encoded))
        return -q[0].mean()
