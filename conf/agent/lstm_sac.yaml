# Soft actor-critic; the actor and the critics each have an LSTM.
defaults: [/schema/agent/recurrent_sac@_here_, _self_]
cell: lstm
