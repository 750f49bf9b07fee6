agent: td
env: stream
buffer: none
