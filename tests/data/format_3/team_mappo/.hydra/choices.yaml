agent: mappo
env: pettingzoo
buffer: rollout
