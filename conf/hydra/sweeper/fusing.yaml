# The default sweeper: a grid, whose numeric prediction axes advance together in one kernel.

# Axes, as on the command line, which overrides them.
params: {}
# Axes that move together and are not crossed: a list of keys, or several such lists.
zip: []
# Limits an axis to the agents listed.
only: {}
# Prediction: the best setting for each value of these keys is run again on fresh trajectories.
rerun_best: []
# Poor settings stop early: true, or the shares of the budget at which they are judged, such as [0.25, 0.5].
halving: false
# Each agent's best setting on each task is run again on this many fresh seeds.
confirm: 0
