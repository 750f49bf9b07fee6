# The latest steps of a batch of envs.
defaults: [/schema/buffer/rollout@_here_]
