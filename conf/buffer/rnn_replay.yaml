# Sequences for the actor, and their transitions for the critics.
defaults: [/schema/buffer/rnn_replay@_here_]
