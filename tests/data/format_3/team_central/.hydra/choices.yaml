agent: pursuit_central
env: pursuit_small
buffer: rollout
