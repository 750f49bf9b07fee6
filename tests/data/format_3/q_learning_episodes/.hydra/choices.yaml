agent: q_learning
env: cliff
buffer: none
