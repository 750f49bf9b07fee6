# The eight-state Collision task.
defaults: [/schema/env/collision@_here_]
