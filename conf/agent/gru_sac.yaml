# Soft actor-critic; the actor and the critics each have a GRU.
defaults: [/schema/agent/recurrent_sac@_here_, _self_]
cell: gru
