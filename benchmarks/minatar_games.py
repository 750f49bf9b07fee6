"""MinAtar's games (Young and Tian 2019), which its package does not register when it is imported."""

import gymnasium

gymnasium.register(
    "Breakout-v0",
    "minatar.gym:BaseEnv",
    max_episode_steps=2000,
    kwargs={"game": "breakout", "use_minimal_action_set": True},
)
