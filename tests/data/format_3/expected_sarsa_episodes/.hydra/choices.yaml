agent: expected_sarsa
env: gym
buffer: none
