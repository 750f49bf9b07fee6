agent: td
env: collision
buffer: none
