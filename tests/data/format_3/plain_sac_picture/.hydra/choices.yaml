agent: sac
env: gym
buffer: transition_replay
