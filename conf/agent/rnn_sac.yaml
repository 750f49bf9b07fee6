# Soft actor-critic with a plain RNN actor and feed-forward critics.
defaults: [/schema/agent/rnn_sac@_here_, _self_]
cell: rnn
