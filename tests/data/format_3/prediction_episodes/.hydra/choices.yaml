agent: true_online_td
env: random_walk
buffer: none
