# Soft actor-critic; the actor and the critics share the memory of one LSTM.
defaults: [/schema/agent/recurrent_sac@_here_, _self_]
cell: lstm
