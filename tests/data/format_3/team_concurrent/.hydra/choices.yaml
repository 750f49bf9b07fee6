agent: pursuit
env: pettingzoo
buffer: rollout
