# Single transitions.
defaults: [/schema/buffer/transition_replay@_here_]
