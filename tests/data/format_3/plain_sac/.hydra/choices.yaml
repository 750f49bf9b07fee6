agent: sac
env: cartpole
buffer: transition_replay
