agent: true_online_sarsa
env: gym_table
buffer: none
