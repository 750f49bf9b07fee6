agent: gru_sac
env: gym
buffer: lstm_replay
