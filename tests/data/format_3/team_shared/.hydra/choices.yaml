agent: pursuit
env: pursuit_small
buffer: rollout
