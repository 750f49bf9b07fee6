# @package _global_
steps: 9_000_000
buffer: {envs: 256, length: 16}
agent: {gamma: 0.95, lmbda: 0.85, lr: 3e-3, entropy: 0.01, team_reward: 0.0}
# For training only. Each pursuer is paid for its own catches, and the more for each teammate in them.
env: {shared_reward: false, catch_reward: -2.5, company_reward: 1.15}
