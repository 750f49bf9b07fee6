agent: qmix
env: pursuit_small
buffer: episode_replay
