agent: dqn
env: cartpole
buffer: transition_replay
