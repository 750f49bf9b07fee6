agent: rnn_sac
env: gym
buffer: rnn_replay
