agent: greedy_gq
env: cliff
buffer: none
