agent: gtd
env: collision
buffer: none
