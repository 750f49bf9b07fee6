agent: ippo
env: pettingzoo
buffer: rollout
