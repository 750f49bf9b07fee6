agent: rule
env: collision
buffer: none
