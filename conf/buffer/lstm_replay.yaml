# Sequences, with the actor's stored state.
defaults: [/schema/buffer/lstm_replay@_here_]
