agent: rnn_sac
env: pendulum
buffer: rnn_replay
