# Soft actor-critic without memory.
defaults: [/schema/agent/sac@_here_]
