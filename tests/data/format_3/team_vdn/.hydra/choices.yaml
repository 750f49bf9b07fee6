agent: vdn
env: pettingzoo
buffer: episode_replay
