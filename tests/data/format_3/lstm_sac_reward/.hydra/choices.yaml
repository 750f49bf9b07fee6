agent: lstm_sac
env: pendulum
buffer: lstm_replay
