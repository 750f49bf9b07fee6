# Two pursuers catch five evaders by both landing on them.
defaults: [/schema/env/pursuit@_here_, _self_]
x_size: 10
y_size: 10
n_pursuers: 2
n_evaders: 5
obs_range: 3
surround: false
n_catch: 2
