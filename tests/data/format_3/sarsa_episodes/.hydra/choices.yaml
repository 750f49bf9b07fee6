agent: sarsa
env: mountain_car
buffer: none
